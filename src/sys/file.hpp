// Files and descriptors.
#pragma once

#include <string>
#include <utility>

#include "model/error.hpp"
#include "model/text.hpp"

namespace hetq {

/// Owns a file descriptor; -1 for none.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    const Fd old(std::exchange(fd_, other.release()));
    return *this;
  }
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd();

  [[nodiscard]] int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// open(2), closed on exec. On failure the Fd is empty and errno says why.
Fd open_file(const std::string& path, int flags, int mode = 0600);

/// The ends for reading and for writing, closed on exec.
Result<std::pair<Fd, Fd>> make_pipe();

/// What errno means.
std::string os_error();
/// An engine failure: "cannot <action>: <errno>".
Failure os_failure(std::string_view action);

inline constexpr size_t kMaxTextBytes = size_t{16} << 20;

/// Refuses, without reading on, anything longer than `limit`.
Result<std::string> read_all(int fd, const std::string& name, size_t limit);
Result<std::string> read_file(const std::string& path, size_t limit = kMaxTextBytes);
/// Trimmed; empty if the file cannot be read.
std::string first_line_of(const std::string& path);
/// False, with errno set, if not everything was written.
bool write_all(int fd, std::string_view bytes);
/// Readers see the old content or the new, never a part.
Status replace_file(const std::string& path, std::string_view bytes, int mode = 0600);

/// The same for files that all may read and that must outlast a crash. None is replaced until all
/// are on disk. A file keeps its mode, a link stays one, and missing folders are made.
Status publish_files(const std::vector<std::pair<std::string, std::string_view>>& files);

/// A private folder that goes when this does, unless it has been renamed.
class TemporaryFolder {
 public:
  /// In TMPDIR.
  static Result<TemporaryFolder> make();
  static Result<TemporaryFolder> beside(const std::string& path);
  TemporaryFolder(TemporaryFolder&& other) noexcept : path_(std::exchange(other.path_, "")) {}
  ~TemporaryFolder();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  explicit TemporaryFolder(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

bool path_exists(const std::string& path);
bool is_folder(const std::string& path);
bool is_regular_file(const std::string& path);
/// Makes the folder and its parents. A new last folder is private to the user.
Status make_private_folder(const std::string& path);
void remove_tree(const std::string& path);
/// The names in a folder, sorted; none if it cannot be read.
Strings list_folder(const std::string& path);
/// Absolute, with links resolved as far as the path exists.
std::string real_path(const std::string& path);
std::string parent_folder(const std::string& path);
std::string base_name(const std::string& path);

}  // namespace hetq
