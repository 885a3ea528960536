#include "model/catalogue_image.hpp"

#include "model/codec.hpp"

namespace hetq {

// clang-format off
HETQ_MEMBERS(GpuSpec, r.id, r.like, r.name, r.family, r.aliases, r.vendor, r.generation, r.form,
             r.vram_gb, r.usable, r.bandwidth_gbs, r.fp64_tflops, r.fp32_tflops,
             r.fp16_tensor_tflops, r.fp8_tensor_tflops, r.fp64_tensor_tflops, r.cores,
             r.tensor_cores, r.rt_cores, r.cc, r.target, r.link, r.link_gbs, r.abilities,
             r.host_arch, r.mig_profiles, r.is_slice, r.pci_ids, r.source, r.sku)
// clang-format on

std::string image_of(const GpuCatalogue& catalogue) {
  codec::Writer writer;
  writer.put(catalogue.specs());
  return writer.take();
}

GpuCatalogue catalogue_from_image(std::string_view image) {
  std::vector<GpuSpec> specs;
  codec::Reader(image).get(specs);
  return GpuCatalogue(std::move(specs));
}

}  // namespace hetq
