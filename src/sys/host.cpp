#include "sys/host.hpp"

#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <ctime>

#include "sys/file.hpp"
#include "sys/users.hpp"

namespace hetq {
namespace {

utsname system_names() {
  utsname names{};
  uname(&names);
  return names;
}

std::string own_folder(const char* xdg_variable, std::string_view below_home) {
  if (const std::string home = env_value("HETQ_HOME"); !home.empty())
    return home.starts_with('/') ? home : real_path(home);
  if (const std::string base = env_value(xdg_variable); !base.empty()) return base + "/hetq";
  return home_folder().append(below_home).append("/hetq");
}

}  // namespace

std::string env_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Strings current_environment() {
  Strings entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

void set_variable(Strings& environment, std::string_view name, std::string_view value) {
  std::erase_if(environment,
                [&](const std::string& entry) { return cut(entry, '=').first == name; });
  environment.push_back(std::string(name).append("=").append(value));
}

std::string host_name() { return std::string(cut(system_names().nodename, '.').first); }

std::string host_arch() { return system_names().machine; }

std::string boot_id() { return first_line_of("/proc/sys/kernel/random/boot_id"); }

Time clock_now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

std::string format_time(Time time, const char* format) {
  const time_t seconds = time.time_since_epoch().count();
  tm local{};
  localtime_r(&seconds, &local);
  std::array<char, 64> text{};
  return {text.data(), strftime(text.data(), text.size(), format, &local)};
}

std::string iso_time(Time time) {
  std::string text = format_time(time, "%FT%T%z");
  return text.insert(text.size() - 2, ":");
}

std::string random_word() {
  std::string word(24, ' ');
  getentropy(word.data(), word.size());
  for (char& letter : word) letter = static_cast<char>('a' + static_cast<uint8_t>(letter) % 26);
  return word;
}

std::optional<size_t> terminal_width(int fd) {
  winsize size{};
  if (ioctl(fd, TIOCGWINSZ, &size) != 0) return std::nullopt;
  return size.ws_col > 0 ? size.ws_col : 80;
}

std::string installed_part(const Strings& paths) {
  std::string own = parent_folder(real_path("/proc/self/exe")) + "/";
  if (own.ends_with("/libexec/hetq/"))
    own = parent_folder(parent_folder(parent_folder(own))) + "/bin/";
  for (const std::string& path : paths) {
    if (const std::string whole = own + path; path_exists(whole)) return real_path(whole);
  }
  return "";
}

std::string state_folder() { return own_folder("XDG_STATE_HOME", "/.local/state"); }

std::string config_folder() { return own_folder("XDG_CONFIG_HOME", "/.config"); }

}  // namespace hetq
