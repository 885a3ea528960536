#include "app/target.hpp"

#include <fmt/format.h>

#include "engine/files.hpp"
#include "engine/local/client/local_engine.hpp"
#include "engine/local/environment.hpp"
#include "engine/slurm/commands.hpp"
#include "engine/slurm/slurm_engine.hpp"
#include "engine/ssh_engine.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

std::string chosen(const Settings& settings, std::string_view option, const char* variable) {
  const Setting* setting = find_setting(settings, option);
  const bool flag = setting != nullptr && setting->source == Source::kFlag;
  return flag || env_value(variable).empty() ? value_of(settings, option) : env_value(variable);
}

std::string site_path(const Settings& settings, const Strings& usual_places) {
  if (std::string named = chosen(settings, "site", "HETQ_SITE"); !named.empty())
    return or_example(named);
  const auto found = std::ranges::find_if(usual_places, path_exists);
  return found != usual_places.end() ? *found : "";
}

Strings installed_site_files() {
  Strings places = {config_folder() + "/site.toml"};
  if (env_value("HETQ_HOME").empty()) places.emplace_back("/etc/hetq/site.toml");
  return places;
}

Strings site_files_for(const std::string& target) {
  if (target != "slurm")
    return target != "local" && path_exists(target) ? Strings{target + "/site.toml"}
                                                    : installed_site_files();
  Strings places = installed_site_files();
  if (const std::string conf = slurm_conf_path(); !conf.empty())
    places.push_back(parent_folder(conf) + "/hetq.toml");
  return places;
}

Result<std::unique_ptr<Engine>> open_engine(const std::string& name, std::string site) {
  if (name == "local") return open_local(site);
  if (name == "slurm") return open_slurm(std::move(site));
  if (name.starts_with("ssh://")) return open_ssh(name, std::move(site));
  if (const std::string path = or_example(name); path_exists(path))
    return open_files(path, std::move(site));
  return bad_input(
      fmt::format("'{}' is not a target", name),
      suggest(name, {"local", "slurm"},
              "--on takes local, slurm, ssh://HOST, or the path of a site file, a slurm.conf or a "
              "snapshot folder. examples/vacc.toml works from anywhere."));
}

}  // namespace

Result<std::vector<Target>> open_targets(const Settings& settings) {
  const std::string list = named_targets(settings);
  Strings names = path_exists(list) ? Strings{list} : split_list(list);
  if (names.empty() && find_setting(settings, "on") != nullptr) {
    return bad_input("--on is empty", "Name a target, or leave the option out.");
  }
  // A real srun would take a local job's number for one of its own cluster's.
  const bool in_local_job = !env_value(kKeeperVariable).empty();
  if (names.empty()) names = {!in_local_job && slurm_is_configured() ? "slurm" : "local"};
  std::vector<Target> targets;
  for (const std::string& name : names) {
    auto engine = HETQ_TRY(open_engine(name, site_path(settings, site_files_for(name))));
    targets.push_back({name, std::move(engine)});
  }
  return targets;
}

Result<Target> open_one_target(const Settings& settings) {
  std::vector<Target> targets = HETQ_TRY(open_targets(settings));
  if (targets.size() > 1)
    return bad_input("this command takes one target", "Name only one with --on.");
  return std::move(targets.front());
}

std::string or_example(const std::string& path) {
  if (!path.starts_with("examples/") || path_exists(path)) return path;
  const std::string installed = installed_part({"../share/hetq/" + path, path});
  return installed.empty() ? path : installed;
}

Result<Duration> read_interval(const Settings& settings, Duration usual) {
  if (find_setting(settings, "interval") == nullptr) return usual;
  const auto seconds = to_integer(value_of(settings, "interval"));
  if (seconds >= 1 && seconds <= 86'400) return Duration(*seconds);
  return at("--interval",
            bad_input("that is not a number of seconds", "Write it like --interval 30."));
}

std::string named_targets(const Settings& settings) { return chosen(settings, "on", "HETQ_ON"); }

Result<std::unique_ptr<Engine>> open_without_site(const std::string& name) {
  return open_engine(name, "");
}

std::string own_site_path(const Settings& settings) {
  return site_path(settings, site_files_for("slurm"));
}

std::string local_site_path(const Settings& settings) {
  return site_path(settings, installed_site_files());
}

}  // namespace hetq
