#include "site/workload_file.hpp"

#include <fmt/format.h>

#include "advise/workloads.hpp"
#include "match/constraint.hpp"
#include "site/embedded_data.hpp"
#include "site/toml_table.hpp"

namespace hetq {
namespace {

constexpr int64_t kWorkloadsVersion = 1;

Result<Workload> read_workload(TomlTable& entry, const std::vector<Workload>& earlier) {
  Workload named;
  entry.require("name", named.name);
  entry.read("like", named.like);
  named.name = lower(named.name);
  if (!named.like.empty()) {
    named.like = HETQ_TRY(at(entry.place("like"), find_workload(named.like, earlier))).name;
  }
  Workload workload = workload_base(named, earlier);
  workload.place = entry.place();
  entry.read("title", workload.title);
  entry.read("aliases", workload.aliases);
  entry.read_choice("precision", workload.precision, {"fp64", "fp32", "mixed"});
  entry.read_choices("backends", workload.backends, {"cuda", "hip", "sycl"});
  entry.read_choice("link", workload.link, {"little", "some", "much"});
  entry.read_choices("bound", workload.bound, {"bandwidth", "fp32", "fp64", "tensor", "host"});
  if (workload.bound.empty())
    entry.fail("bound", "the list is empty", "Name what bounds its speed.");
  for (const auto& [key, text] :
       {std::pair("needs", &workload.needs), {"wants", &workload.wants}}) {
    entry.read(key, *text);
    if (text->find_first_of("()[]*") != std::string::npos)
      entry.fail(key, "a profile's needs take no brackets or counts", "Join them with & and |.");
  }
  entry.read("memory_percent", workload.memory_percent);
  if (workload.memory_percent < 1 || workload.memory_percent > 100)
    entry.fail("memory_percent", "that is not a share", "Write a number from 1 to 100.");
  entry.read("notes", workload.notes);
  HETQ_TRY(entry.finish());
  return workload;
}

void put_workload(Workload workload, std::vector<Workload>& profiles) {
  const auto known = std::ranges::find(profiles, workload.name, &Workload::name);
  (known != profiles.end() ? *known : profiles.emplace_back()) = std::move(workload);
}

Result<std::vector<Workload>> read_builtin_workloads() {
  const EmbeddedFile file = embedded_workload_files().front();
  const toml::table table =
      HETQ_TRY(parse_versioned_toml(file.text, std::string(file.name), kWorkloadsVersion));
  std::vector<Workload> profiles;
  for (const toml::table* each : TomlTable(table).tables("workload")) {
    TomlTable entry(*each);
    put_workload(HETQ_TRY(read_workload(entry, profiles)), profiles);
  }
  return profiles;
}

}  // namespace

Result<std::vector<Workload>> workloads_of(const Cluster& site) {
  static const auto builtin = read_builtin_workloads();
  std::vector<Workload> profiles = HETQ_TRY(builtin);
  for (const Workload& own : site.workloads) put_workload(own, profiles);
  return profiles;
}

Status add_workload_entry(TomlTable entry, Cluster& site) {
  Workload workload = HETQ_TRY(read_workload(entry, HETQ_TRY(workloads_of(site))));
  HETQ_TRY(at(entry.place("needs"), parse_constraint(workload.needs, site)));
  HETQ_TRY(at(entry.place("wants"), parse_constraint(workload.wants, site)));
  put_workload(std::move(workload), site.workloads);
  return {};
}

Workload workload_base(const Workload& entry, const std::vector<Workload>& earlier) {
  const auto base =
      std::ranges::find(earlier, entry.like.empty() ? entry.name : entry.like, &Workload::name);
  if (base != earlier.end() && entry.like.empty()) return *base;
  Workload workload = base != earlier.end() ? *base : Workload();
  workload.name = workload.title = entry.name;
  workload.like = entry.like;
  workload.aliases.clear();
  return workload;
}

}  // namespace hetq
