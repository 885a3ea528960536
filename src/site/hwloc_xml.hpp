// A topology as hwloc exports it. The XML is read directly, since the hwloc on this machine may be
// older than the one that wrote it, and would refuse it.
#pragma once

#include "site/discover.hpp"
#include "site/host_layout.hpp"

namespace hetq {

struct HwlocTopology {
  std::string host;
  HostLayout layout;
  std::vector<Device> devices;
  bool lists_devices = false;  ///< It was taken with I/O objects.
  bool has_nvswitch = false;
};

/// Of versions 1 to 3. `file` names it in errors.
Result<HwlocTopology> read_hwloc_xml(std::string_view text, const std::string& file,
                                     const GpuCatalogue& catalogue);

}  // namespace hetq
