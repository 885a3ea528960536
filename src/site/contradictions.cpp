#include "site/contradictions.hpp"

#include <fmt/format.h>

#include <cmath>

#include "advise/toolkits.hpp"
#include "model/gpu_tags.hpp"
#include "model/hostlist.hpp"
#include "model/identify.hpp"
#include "site/node_groups.hpp"
#include "site/published.hpp"
#include "site/requests.hpp"

namespace hetq {
namespace {

using Findings = std::vector<Finding>;

bool may_describe(const GpuHint& hint, const GpuSpec& spec, const GpuCatalogue& catalogue) {
  constexpr double kSizeTolerance = 0.08;
  const GpuSpec* whole = catalogue.find(
      spec.is_slice && spec.like.empty() ? spec.id.substr(0, spec.id.rfind('-')) : spec.like);
  if (!hint.variants.empty())
    return spec.id.empty() || hint.admits(spec) ||
           (whole != nullptr && contains(hint.variants, whole));
  const auto near = [&](std::optional<double> size) {
    return !size || !hint.vram_gb || std::abs(*size - *hint.vram_gb) <= kSizeTolerance * *size;
  };
  return near(spec.vram_gb) || (spec.is_slice && whole != nullptr && near(whole->vram_gb));
}

void check_tags(const NodeRange& group, const Cluster& site, Findings& found) {
  const Node& node = group.first();
  for (const std::string& tag : node.hardware->tags) {
    if (!is_stale(tag, *node.hardware, *site.catalogue)) continue;
    const bool of_host = !host_facts_in(tag).arch.empty();
    found.push_back({"tag",
                     fmt::format("the tag {} does not fit {}", tag, group.names),
                     {node.place, "tags has " + tag},
                     {node.place, of_host ? "arch is " + node.hardware->host.arch
                                          : "gpus has " + gpu_words(node.hardware->gpus)},
                     "Remove the tag, or correct the hardware."});
  }
}

void check_layout(const NodeRange& group, Findings& found) {
  const Node& node = group.first();
  const Hardware& hardware = *node.hardware;
  const int64_t per_core = int64_t{std::max(1, hardware.sockets)} * hardware.threads_per_core;
  if (hardware.cpus % per_core != 0 && node.settings.empty()) {
    found.push_back(
        {"cpus",
         fmt::format("the CPUs of {} do not divide into sockets and cores", group.names),
         {node.place, counted(hardware.cpus, "CPU")},
         {node.place,
          fmt::format("{}, and {} on each core", counted(std::max(1, hardware.sockets), "socket"),
                      counted(hardware.threads_per_core, "thread"))},
         "Correct cpus, sockets or threads_per_core."});
  }
  for (const GpuSet& set : hardware.gpus) {
    const std::string arch = set.model->shared(&GpuSpec::host_arch);
    if (!arch.empty() && arch != hardware.host.arch) {
      found.push_back(
          {"arch",
           fmt::format("{} cannot have that CPU architecture", group.names),
           {node.place, "arch is " + hardware.host.arch},
           {"the catalogue", fmt::format("the {} is part of an {} host", set.model->name, arch)},
           "Correct arch, or the GPU model."});
    }
    if (set.model->shared(&GpuSpec::form) == "superchip" && !set.model->has("unified") &&
        safe_memory(hardware) < hardware.memory) {
      found.push_back(
          {"memory",
           fmt::format("the memory of {} counts its GPUs' too", group.names),
           {node.place, memory_words(hardware.memory)},
           {"the catalogue", fmt::format("beside {} there is at most {}", gpu_words({set}),
                                         memory_words(safe_memory(hardware)))},
           "State only the CPUs' memory."});
    }
  }
}

void check_types(const NodeRange& group, const Cluster& site, Findings& found) {
  const Node& node = group.first();
  for (const GpuSet& set : node.hardware->gpus) {
    const auto hint = site.catalogue->read_name(set.type);
    const auto fits = [&](const GpuSpec& spec) {
      return may_describe(*hint, spec, *site.catalogue);
    };
    if (!hint || !hint->names_model || std::ranges::any_of(set.model->variants, fits)) continue;
    found.push_back({"gpu-model",
                     fmt::format("{} has two models for one GPU", group.names),
                     {node.place, "model is " + set.model->name},
                     {node.place, fmt::format("type {} stands for the {}", set.type,
                                              site.catalogue->identify(set.type, {}, true).name)},
                     "Correct one of them."});
  }
}

void check_compilers(const NodeRange& group, const Cluster& site, Findings& found) {
  const Node& node = group.first();
  if (site.compilers.empty() || node.state == NodeState::kDead) return;
  for (const GpuSet& set : node.hardware->gpus) {
    Strings places;
    Strings reasons;
    bool served = false;
    for (const Compiler& compiler : site.compilers) {
      const std::string reason = why_cannot_target(compiler, *set.model, node.hardware->host.arch);
      served |= reason.empty();
      const bool for_other_host =
          !compiler.arch.empty() && compiler.arch != node.hardware->host.arch;
      if (compiler.backend != backend_of(*set.model) || (for_other_host && !reasons.empty()))
        continue;
      places.push_back(compiler.place);
      add_unique(reasons, reason);
    }
    if (served) continue;
    found.push_back(
        {"compiler",
         fmt::format("no listed compiler can target the {} of {}", set.model->name, group.names),
         {node.place,
          fmt::format("{} ({})", gpu_words({set}), set.model->shared(&GpuSpec::target))},
         places.empty() ? Statement{site.compilers[0].place,
                                    fmt::format("none is for {}", upper(backend_of(*set.model)))}
                        : Statement{join(places, ", "), join(reasons, "; ")},
         "Install one that can, and add it as a [[compiler]]."});
  }
}

void check_pool(const Pool& pool, const Cluster& site, Findings& found) {
  int held = 0;
  Strings places;
  for (const Node& node : site.nodes) {
    for (const GpuSet& set : node.hardware->gpus) {
      if (set.pool != pool.name) continue;
      held += set.count;
      add_unique(places, node.place);
    }
  }
  if (held == pool.gpus || pool.gpus == 0) return;
  found.push_back({"pool",
                   fmt::format("pool {} does not add up", pool.name),
                   {pool.place, "it has " + counted(pool.gpus, "GPU")},
                   {places.empty() ? pool.place : join(places, ", "),
                    pool.hosts.empty() ? "no node draws on it"
                                       : fmt::format("{} hold {}", fold_hosts(pool.hosts), held)},
                   "Correct the pool's gpus, or the count on its hosts."});
}

void check_statements(const Cluster& published, Findings& found) {
  for (const Claim& claim : published.claims) {
    const Result<int> count = count_gpus(claim.needs, published);
    if (count == claim.gpus) continue;
    const std::string kind = claim.needs.empty() ? "GPUs" : "GPUs with " + claim.needs;
    found.push_back({"claim",
                     fmt::format("the number of {} is not as claimed", kind),
                     {claim.place, fmt::format("there are {}", claim.gpus)},
                     {"the [[node]] entries",
                      count ? fmt::format("they add up to {}", *count) : count.error().cause},
                     "Correct the claim, and wherever it is published."});
  }
  for (const Example& example : published.examples) {
    const Status runs = check_request(example.request, published);
    if (runs) continue;
    found.push_back({"example",
                     fmt::format("the example \"{}\" cannot run", example.purpose),
                     {example.place, example.request},
                     {"the nodes and partitions", runs.error().cause},
                     "Correct it; `hetq fit` lists the nearest requests that can."});
  }
}

}  // namespace

bool is_stale(const std::string& tag, const Hardware& hardware, const GpuCatalogue& catalogue) {
  const std::string arch = host_facts_in(tag).arch;
  if (!arch.empty()) return !hardware.host.arch.empty() && arch != hardware.host.arch;
  // On such a node, a name like "a10" is more likely a rack's.
  if (hardware.gpus.empty()) return is_in_tag_scheme(tag);
  const auto hint = bare_size_gb(tag) ? std::nullopt : catalogue.read_tag(tag);
  const auto fits = [&](const GpuSpec& spec) {
    if (tag == "GPU_FP:FP64") return spec.has_fast_fp64() != false;
    return !hint || may_describe(*hint, spec, catalogue);
  };
  return std::ranges::none_of(hardware.gpus, [&](const GpuSet& set) {
    return contains(gpu_tags_of(*set.model), tag) || std::ranges::any_of(set.model->variants, fits);
  });
}

std::string why_closed(const Partition& partition, const Strings& known) {
  const AccessList& list = partition.accounts;
  if (!partition.up) return "";
  if (list.allowed.empty()) {
    const auto admitted = [&](const std::string& name) { return list.admits(name); };
    const bool denies_all =
        contains(list.denied, "ALL") || (!known.empty() && std::ranges::none_of(known, admitted));
    return denies_all ? "it denies every account" : "";
  }
  const auto exists = [&](const std::string& name) { return contains(known, lower(name)); };
  if (known.empty() || std::ranges::any_of(list.allowed, exists)) return "";
  return "there is no account " + in_words(list.allowed, "or");
}

Findings find_contradictions(const Cluster& site) {
  Findings found;
  for (const NodeRange& group : group_nodes(site, [](const Node& node) { return node.place; })) {
    check_tags(group, site, found);
    check_types(group, site, found);
    check_layout(group, found);
    check_compilers(group, site, found);
  }
  for (const Pool& pool : site.pools) check_pool(pool, site, found);
  for (const Partition& partition : site.partitions) {
    if (const std::string why = why_closed(partition, {}); !why.empty()) {
      found.push_back({"account",
                       fmt::format("no account may use partition {}", partition.name),
                       {partition.place, "it is up"},
                       {partition.place, why},
                       "Allow an account, or set its state to down."});
    }
    if (partition.default_time > partition.max_time) {
      found.push_back(
          {"partition",
           fmt::format("partition {} gives jobs more time than it allows", partition.name),
           {partition.place, "default_time is " + duration_flag(*partition.default_time)},
           {partition.place, "max_time is " + duration_flag(partition.max_time)},
           "Correct one of them."});
    }
  }
  if (!site.claims.empty() || !site.examples.empty()) check_statements(as_published(site), found);
  return found;
}

}  // namespace hetq
