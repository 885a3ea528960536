// Stands in for libFuzzer: runs a fuzzer once on each file of a folder.
#include <cstdio>

#include "sys/file.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size);

int main(int count, char** words) {
  if (count != 2) return 2;
  const std::string folder = std::string(words[1]) + "/";
  const hetq::Strings names = hetq::list_folder(folder);
  for (const std::string& name : names) {
    std::puts(name.c_str());
    std::fflush(stdout);
    const auto input = hetq::read_file(folder + name);
    if (!input || LLVMFuzzerTestOneInput(input->data(), input->size()) != 0) return 1;
  }
  return names.empty() ? 1 : 0;
}
