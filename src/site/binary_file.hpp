// Reads an executable, a library, an object file or an archive of them, without running it.
#pragma once

#include "advise/binary.hpp"

namespace hetq {

/// Whether it is a regular file that starts as an ELF file does.
bool is_elf_file(const std::string& path);

/// It reads only headers, so a large library takes no longer than its number of source files asks.
Result<Binary> read_binary(const std::string& path);

}  // namespace hetq
