// Run by the build: reads the TOML files that it is given, and writes the C++ source of
// embedded_catalogue_image(). Parsing them would otherwise take most of a short command's time.
#include <fmt/format.h>
#include <unistd.h>

#include "model/catalogue_image.hpp"
#include "site/catalogue_file.hpp"
#include "sys/file.hpp"

namespace hetq {
namespace {

Status compile_catalogue(const std::string& output, const Strings& files) {
  GpuCatalogue catalogue;
  for (const std::string& file : files)
    HETQ_TRY(add_catalogue_file(HETQ_TRY(read_file(file)), file, catalogue));
  const std::string image = image_of(catalogue);
  std::string escaped;
  for (const char byte : image) escaped += fmt::format("\\{:o}", static_cast<unsigned char>(byte));
  return replace_file(
      output,
      fmt::format(
          "#include \"site/embedded_data.hpp\"\n"
          "std::string_view hetq::embedded_catalogue_image() {{ return {{\"{}\", {}}}; }}\n",
          escaped, image.size()),
      0644);
}

}  // namespace
}  // namespace hetq

int main(int count, char** words) {
  using namespace hetq;
  const Status status = count < 3 ? bad_input("too few arguments", "Give OUTPUT and then FILES.")
                                  : compile_catalogue(words[1], {words + 2, words + count});
  if (status) return 0;
  write_all(STDERR_FILENO, describe(status.error()) + "\n");
  return static_cast<int>(status.error().kind);
}
