// A catalogue as bytes that load quickly. Only the build that wrote them reads them.
#pragma once

#include "model/catalogue.hpp"

namespace hetq {

std::string image_of(const GpuCatalogue& catalogue);
GpuCatalogue catalogue_from_image(std::string_view image);

}  // namespace hetq
