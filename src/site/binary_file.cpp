#include "site/binary_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys/file.hpp"

namespace hetq {
namespace {

using ElfHandle = std::unique_ptr<Elf, decltype(&elf_end)>;

Failure damaged(std::string_view what) {
  return bad_input(fmt::format("the file is cut short or corrupt: {}", what),
                   "Build or copy it again.");
}

Status read_into(int fd, uint64_t offset, std::string& bytes) {
  const ssize_t count = pread(fd, bytes.data(), bytes.size(), static_cast<off_t>(offset));
  if (count < 0) return bad_input("cannot read it: " + os_error(), "Check the file.");
  if (static_cast<size_t>(count) < bytes.size()) return damaged("it ends too soon");
  return {};
}

Result<std::string> read_piece(int fd, uint64_t offset, size_t length) {
  std::string bytes(length, '\0');
  HETQ_TRY(read_into(fd, offset, bytes));
  return bytes;
}

/// Most reads are of small headers. Where they come close together, one call fetches many.
class SectionReader {
 public:
  SectionReader(int fd, uint64_t start, uint64_t size) : fd_(fd), start_(start), size_(size) {}

  Result<std::string> read(uint64_t offset, size_t length) {
    constexpr uint64_t kNear = 8192;  // Copying this much costs about as much as a call.
    constexpr uint64_t kMostAhead = 128 << 10;
    if (offset < held_at_ || offset + length > held_at_ + held_.size()) {
      const uint64_t ahead = std::min({close_reads_ * kNear / 8, kMostAhead, size_ - offset});
      held_.resize(std::max<uint64_t>(length, ahead));
      held_at_ = offset;
      HETQ_TRY(read_into(fd_, start_ + offset, held_));
    }
    close_reads_ = offset - std::exchange(last_, offset) < kNear ? close_reads_ + 1 : 0;
    return held_.substr(offset - held_at_, length);
  }

 private:
  int fd_;
  uint64_t start_;
  uint64_t size_;
  std::string held_;
  uint64_t held_at_ = 0;
  uint64_t last_ = 0;
  uint64_t close_reads_ = 0;  ///< In a row.
};

Result<std::string> arch_of(const GElf_Ehdr& header) {
  constexpr int kAmdGpu = 224;
  switch (header.e_machine) {
    case EM_386:
    case EM_X86_64: return "x86_64";
    case EM_AARCH64: return "aarch64";
    case EM_PPC64: return header.e_ident[EI_DATA] == ELFDATA2LSB ? "ppc64le" : "";
    case EM_CUDA:
    case kAmdGpu:
      return bad_input("it is bare GPU code, not a program", "Name the program that loads it.");
    default: return "";
  }
}

/// `elf` starts at its base in the file, and has `size` bytes.
Status add_object(Elf* elf, int fd, uint64_t size, Binary& binary) {
  const auto inside = [&](uint64_t offset, uint64_t length) {
    return offset <= size && length <= size - offset;
  };
  GElf_Ehdr header;
  if (gelf_getehdr(elf, &header) == nullptr) return damaged("it has no whole ELF header");
  binary.arch = HETQ_TRY(arch_of(header));
  if (!inside(header.e_shoff, uint64_t{header.e_shnum} * header.e_shentsize))
    return damaged("its table of sections lies past its end");
  for (int i = 0; i < header.e_phnum; ++i) {
    GElf_Phdr segment;
    if (gelf_getphdr(elf, i, &segment) == nullptr ||
        (segment.p_filesz > 0 && !inside(segment.p_offset, segment.p_filesz)))
      return damaged("a segment lies past its end");
  }
  size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return damaged(elf_errmsg(-1));
  Strings seen;
  GpuCode linked;
  GpuCode relocatable;
  for (Elf_Scn* each = elf_nextscn(elf, nullptr); each != nullptr; each = elf_nextscn(elf, each)) {
    GElf_Shdr section;
    if (gelf_getshdr(each, &section) == nullptr) return damaged(elf_errmsg(-1));
    const char* text = elf_strptr(elf, names, section.sh_name);
    if (text == nullptr) return damaged("a section has no name");
    const std::string name = text;
    if (section.sh_type == SHT_NOBITS || contains(seen, name) ||
        !contains(Strings{".nv_fatbin", "__nv_relfatbin", ".hip_fatbin"}, name))
      continue;
    seen.push_back(name);
    if (!inside(section.sh_offset, section.sh_size)) return damaged(name + " lies past its end");
    const uint64_t start = static_cast<uint64_t>(elf_getbase(elf)) + section.sh_offset;
    SectionReader reader(fd, start, section.sh_size);
    const SectionBytes bytes{section.sh_size, [&](uint64_t offset, size_t length) {
                               return reader.read(offset, length);
                             }};
    HETQ_TRY((name == ".hip_fatbin" ? add_hip_code : add_cuda_code)(
        bytes, name[0] == '.' ? linked : relocatable));
  }
  // The device linker's input stays in a program, but only its output is loaded.
  GpuCode& code = linked.units.empty() ? relocatable : linked;
  binary.code.units.merge(code.units);
  binary.code.newest_ptx = std::max(binary.code.newest_ptx, code.newest_ptx);
  return {};
}

Status add_archive(Elf* archive, int fd, uint64_t size, Binary& binary) {
  uint64_t end = 0;
  for (Elf_Cmd next = ELF_C_READ; next != ELF_C_NULL;) {
    const ElfHandle member(elf_begin(fd, next, archive), elf_end);
    const Elf_Arhdr* header = member ? elf_getarhdr(member.get()) : nullptr;
    if (header == nullptr || header->ar_size < 0) return damaged("a member cannot be read");
    const auto start = static_cast<uint64_t>(elf_getbase(member.get()));
    if (start < end) return damaged("its members overlap");
    // libelf shortens a member that is cut, so its stated size is read here.
    const auto stated = to_integer(trim(HETQ_TRY(read_piece(fd, start - 12, 10))));
    if (stated != header->ar_size) return damaged("it ends within a member");
    end = start + static_cast<uint64_t>(header->ar_size);
    if (elf_kind(member.get()) == ELF_K_ELF)
      HETQ_TRY(add_object(member.get(), fd, static_cast<uint64_t>(header->ar_size), binary));
    next = elf_next(member.get());
  }
  if (end + end % 2 != size && end != size) return damaged("it ends within a member");
  return {};
}

Result<Binary> read_open_binary(int fd, const std::string& path) {
  struct stat status{};
  if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
    return bad_input("it is not a regular file", "Name an executable or a library.");
  const auto size = static_cast<uint64_t>(status.st_size);
  const std::string start = HETQ_TRY(read_piece(fd, 0, std::min<size_t>(size, 8)));
  Binary binary{path, without_bom(start).starts_with("#!")};
  if (binary.is_script) return binary;
  if (!start.starts_with(ELFMAG) && start != "!<arch>\n")
    return bad_input("it is not an ELF binary, an archive or a script",
                     "Name a Linux executable or library.");
  elf_version(EV_CURRENT);
  const ElfHandle elf(elf_begin(fd, ELF_C_READ, nullptr), elf_end);
  HETQ_TRY(
      (elf_kind(elf.get()) == ELF_K_AR ? add_archive : add_object)(elf.get(), fd, size, binary));
  return binary;
}

}  // namespace

bool is_elf_file(const std::string& path) {
  const Fd file = is_regular_file(path) ? open_file(path, O_RDONLY) : Fd();
  return file && read_piece(file.get(), 0, SELFMAG) == ELFMAG;
}

Result<Binary> read_binary(const std::string& path) {
  const Fd file = open_file(path, O_RDONLY | O_NONBLOCK);
  if (!file) return at(path, bad_input("cannot open it: " + os_error(), "Check the path."));
  return at(path, read_open_binary(file.get(), path));
}

}  // namespace hetq
