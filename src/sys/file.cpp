#include "sys/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>

namespace hetq {

namespace fs = std::filesystem;

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

Fd open_file(const std::string& path, int flags, int mode) {
  return Fd(open(path.c_str(), flags | O_CLOEXEC, mode));
}

Result<std::pair<Fd, Fd>> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return os_failure("make a pipe");
  return std::pair(Fd(ends[0]), Fd(ends[1]));
}

std::string os_error() { return std::generic_category().message(errno); }

Failure os_failure(std::string_view action) {
  return engine_failure(fmt::format("cannot {}: {}", action, os_error()), "");
}

Result<std::string> read_all(int fd, const std::string& name, size_t limit) {
  std::string bytes;
  if (struct stat facts{}; fstat(fd, &facts) == 0 && facts.st_size > 1 << 20)
    bytes.reserve(std::min(limit, static_cast<size_t>(facts.st_size)));
  std::array<char, 65536> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
    if (count == 0) return bytes;
    if (count < 0) {
      return bad_input(fmt::format("cannot read {}: {}", name, os_error()), "Check the path.");
    }
    bytes.append(buffer.data(), static_cast<size_t>(count));
    if (bytes.size() > limit) {
      return bad_input(fmt::format("{} is larger than the limit of {} MiB", name, limit >> 20),
                       "Check that it is the right file.");
    }
  }
}

Result<std::string> read_file(const std::string& path, size_t limit) {
  const Fd file = open_file(path, O_RDONLY);
  if (!file)
    return bad_input(fmt::format("cannot read {}: {}", path, os_error()), "Check the path.");
  return read_all(file.get(), path, limit);
}

std::string first_line_of(const std::string& path) {
  return std::string(trim(cut(read_file(path).value_or(""), '\n').first));
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (count < 0) return false;
    bytes.remove_prefix(static_cast<size_t>(count));
  }
  return true;
}

Status replace_file(const std::string& path, std::string_view bytes, int mode) {
  const std::string draft = fmt::format("{}.{}.new", path, getpid());
  {
    const Fd file = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC, mode);
    if (!file || !write_all(file.get(), bytes)) return os_failure("write " + path);
  }
  if (rename(draft.c_str(), path.c_str()) != 0) return os_failure("write " + path);
  return {};
}

Status publish_files(const std::vector<std::pair<std::string, std::string_view>>& files) {
  std::vector<TemporaryFolder> drafts;
  for (const auto& [path, text] : files) {
    const std::string target = real_path(path);
    drafts.push_back(HETQ_TRY(TemporaryFolder::beside(target)));
    struct stat old{.st_mode = 0644};
    const bool exists = stat(target.c_str(), &old) == 0;
    const Fd file = open_file(drafts.back().path() + "/draft", O_WRONLY | O_CREAT);
    if (!file || !write_all(file.get(), text) || fchmod(file.get(), old.st_mode & 0777) != 0 ||
        fsync(file.get()) != 0)
      return os_failure("write " + path);
    if (exists && getuid() == 0 && fchown(file.get(), old.st_uid, old.st_gid) != 0)
      return os_failure("write " + path);
  }
  for (size_t i = 0; i < files.size(); ++i) {
    if (rename((drafts[i].path() + "/draft").c_str(), real_path(files[i].first).c_str()) != 0)
      return os_failure("write " + files[i].first);
  }
  return {};
}

Result<TemporaryFolder> TemporaryFolder::make() {
  std::error_code failed;
  const fs::path folder = fs::temp_directory_path(failed);
  return beside((failed ? "/tmp" : folder) / "hetq");
}

Result<TemporaryFolder> TemporaryFolder::beside(const std::string& path) {
  std::error_code ignored;
  fs::create_directories(parent_folder(path), ignored);
  std::string name = fmt::format("{}/.{}-XXXXXX", parent_folder(path), base_name(path));
  if (mkdtemp(name.data()) == nullptr) return os_failure("write in " + parent_folder(path));
  return TemporaryFolder(std::move(name));
}

TemporaryFolder::~TemporaryFolder() {
  if (!path_.empty()) remove_tree(path_);
}

bool path_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_regular_file(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

Status make_private_folder(const std::string& path) {
  std::error_code ignored;
  fs::create_directories(parent_folder(path), ignored);
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) return os_failure("create " + path);
  return {};
}

void remove_tree(const std::string& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

Strings list_folder(const std::string& path) {
  Strings names;
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::string real_path(const std::string& path) {
  std::error_code error;
  if (path == ".") return fs::current_path(error);
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : resolved.string();
}

std::string parent_folder(const std::string& path) {
  const std::string parent = fs::path(path).parent_path();
  return parent.empty() ? "." : parent;
}

std::string base_name(const std::string& path) { return fs::path(path).filename(); }

}  // namespace hetq
