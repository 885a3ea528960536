#include "sys/users.hpp"

#include <unistd.h>

#include "sys/host.hpp"
#include "sys/process.hpp"

namespace hetq {
namespace {

/// What the program prints, cut at `separator`; nothing if it fails.
Strings ask(Strings argv, char separator) {
  constexpr Duration kTimeout{10};
  const auto output = run_command({std::move(argv), current_environment(), "", kTimeout});
  if (!output || output->out.empty()) return {};
  const auto fields =
      split(std::string_view(output->out).substr(0, output->out.size() - 1), separator);
  return {fields.begin(), fields.end()};
}

Strings entry(const char* database, uint32_t id) {
  return ask({"/usr/bin/getent", database, std::to_string(id)}, ':');
}

std::string name_in(const char* database, uint32_t id) {
  const Strings fields = entry(database, id);
  return fields.empty() ? std::to_string(id) : fields.front();
}

}  // namespace

std::string user_name(uid_t uid) { return name_in("passwd", uid); }

std::string group_name(gid_t gid) { return name_in("group", gid); }

std::vector<gid_t> groups_of(const std::string& user, gid_t primary) {
  std::vector<gid_t> ids = {primary};
  for (const std::string& text : ask({"/usr/bin/id", "-G", "--", user}, ' ')) {
    if (const auto id = to_integer(text)) add_unique(ids, static_cast<gid_t>(*id));
  }
  return ids;
}

Strings group_names_of(const std::string& user) {
  return ask({"/usr/bin/id", "-Gnz", "--", user}, '\0');
}

const std::string& user_name() {
  static const std::string name = user_name(getuid());
  return name;
}

Strings group_names() { return ask({"/usr/bin/id", "-Gnz"}, '\0'); }

std::string home_folder() {
  constexpr size_t kHomeField = 5;
  if (std::string home = env_value("HOME"); !home.empty()) return home;
  const Strings fields = entry("passwd", getuid());
  return fields.size() > kHomeField ? fields[kHomeField] : "";
}

}  // namespace hetq
