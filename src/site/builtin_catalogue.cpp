#include "site/builtin_catalogue.hpp"

#include "model/catalogue_image.hpp"
#include "site/embedded_data.hpp"

namespace hetq {

const std::shared_ptr<const GpuCatalogue>& builtin_catalogue() {
  static const auto catalogue =
      std::make_shared<const GpuCatalogue>(catalogue_from_image(embedded_catalogue_image()));
  return catalogue;
}

}  // namespace hetq
