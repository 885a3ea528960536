#include "app/snapshot.hpp"

#include <fmt/format.h>

#include "site/site_file.hpp"
#include "site/site_writer.hpp"
#include "slurmtext/kept_settings.hpp"
#include "slurmtext/slurm_conf.hpp"
#include "sys/file.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

/// With the files that it includes, and without comments.
Result<std::string> flattened(const std::string& path) {
  std::string text;
  for (const ConfLine& line :
       HETQ_TRY(read_conf_lines(path, [](auto& name) { return read_file(name); })))
    text += settings_text(line.settings) + "\n";
  return text;
}

/// Only its facts about hardware.
Result<std::string> without_people(const std::string& text, const std::string& path) {
  Cluster site = HETQ_TRY(parse_site(text, path));
  Cluster bare{.name = site.name,
               .catalogue = site.catalogue,
               .nodes = std::move(site.nodes),
               .pools = site.pools};
  for (Pool& pool : bare.pools) {
    pool.redfish = pool.credentials = pool.ca_file = pool.zone = "";
    pool.command = pool.host_command = {};
  }
  bare.unconstrained = site.unconstrained;
  for (Node& node : bare.nodes) {
    node.notes = node.reason = "";
    node.accounts.clear();
  }
  return site_text(bare, {});
}

Status add_own_files(const Engine& engine, bool anonymous, Snapshot& snapshot, Strings& warnings) {
  for (const char* name : {saved::kGres, saved::kTopology}) {
    const std::string path = engine.conf_folder() + "/" + name;
    if (engine.conf_folder().empty() || !path_exists(path)) continue;
    const Result<std::string> text = flattened(path);
    if (text) snapshot[name] = *text;
    if (!text) warnings.push_back(fmt::format("{} is left out: {}", name, text.error().cause));
  }
  if (const std::string site = engine.site_path(); !site.empty()) {
    const std::string text = HETQ_TRY(read_file(site));
    snapshot[saved::kSite] = anonymous ? HETQ_TRY(without_people(text, site)) : text;
  }
  if (path_exists(engine.speeds_path()))
    snapshot[saved::kSpeeds] = HETQ_TRY(read_file(engine.speeds_path()));
  return {};
}

}  // namespace

Result<Strings> save_snapshot(Engine& engine, const std::string& folder, bool anonymous,
                              Strings& warnings) {
  if (path_exists(folder) && (!is_folder(folder) || !list_folder(folder).empty()))
    return at(folder,
              bad_input("it is there already, and not an empty folder", "Name a new folder."));
  Snapshot snapshot = HETQ_TRY(engine.save(warnings));
  HETQ_TRY(add_own_files(engine, anonymous, snapshot, warnings));
  if (anonymous) HETQ_TRY(anonymise(snapshot));
  snapshot[saved::kVersion] = kSnapshotVersion;
  std::string target = real_path(folder);
  if (target.ends_with('/')) target.pop_back();
  const TemporaryFolder draft = HETQ_TRY(TemporaryFolder::beside(target));
  Strings names;
  for (const auto& [name, text] : snapshot) {
    HETQ_TRY(replace_file(draft.path() + "/" + name, text, 0666));
    names.push_back(name);
  }
  if (rename(draft.path().c_str(), target.c_str()) != 0) return os_failure("write " + folder);
  return names;
}

}  // namespace hetq
