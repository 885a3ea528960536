// From the devices that drivers show to the GPU sets of a site file.
#pragma once

#include "site/discover.hpp"
#include "site/host_layout.hpp"

namespace hetq {

struct GpuWiring {
  std::vector<Device> devices;
  Strings links_known;  ///< The vendors for whose devices no peers means no links.
  bool has_nvswitch = false;
};

/// Each model is one that the catalogue has afterwards, unless nothing but its vendor is known.
void add_gpu_sets(const GpuWiring& wiring, const HostLayout& layout, Hardware& hardware,
                  GpuCatalogue& catalogue);

}  // namespace hetq
