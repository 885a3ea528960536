#include "match/settle.hpp"

#include <fmt/format.h>

#include <functional>
#include <map>

#include "model/hostlist.hpp"
#include "model/identify.hpp"

namespace hetq {
namespace {

using Routes = std::vector<Route>;

/// Narrows the routes to those that pass, unless none does. Returns whether any did.
template <typename Test>
bool prefer(Routes& routes, Test test) {
  if (std::ranges::none_of(routes, test)) return false;
  std::erase_if(routes, std::not_fn(test));
  return true;
}

std::string vendor_of(const Route& route) {
  return route.model != nullptr ? route.model->shared(&GpuSpec::vendor) : "";
}

/// One line for each distinct choice: what to write, and what it gives.
Failure choices(std::string cause, const Routes& routes, const Cluster& cluster,
                const std::function<Strings(const Route&)>& flags_for) {
  std::map<std::string, std::pair<Strings, Strings>> offers;
  for (const Route& route : routes) {
    for (const std::string& flags : flags_for(route)) {
      auto& [models, nodes] = offers[flags];
      if (route.model != nullptr) add_unique(models, route.model->name);
      for (const Place place : route.places) nodes.push_back(cluster.nodes[place.node].name);
    }
  }
  Strings lines = {"Nothing was submitted. Choose one:"};
  for (const auto& [flags, offer] : offers) {
    lines.push_back(fmt::format("  {:<24} {}{}{}", flags, join(offer.first, ", "),
                                offer.first.empty() ? "" : " on ", fold_hosts(offer.second)));
  }
  return bad_input(std::move(cause), join(lines, "\n"));
}

std::string with_need(const Query& query, std::string_view need) {
  Constraint constraint = query.constraint;
  const auto bracket = std::ranges::find_if(
      constraint.clauses, [](const Clause& c) { return c.kind != Clause::Kind::kEveryNode; });
  constraint.clauses.insert(bracket, {.groups = {{.terms = {{.text = std::string(need)}}}}});
  return "-C " + shell_quote(constraint.text());
}

Duration time_granted(const Request& request, const Partition& partition) {
  return std::min(partition.max_time,
                  request.time_limit.value_or(partition.default_time.value_or(kForever)));
}

bool has_gpus(const std::vector<size_t>& nodes, const Cluster& cluster) {
  return std::ranges::any_of(
      nodes, [&](size_t node) { return cluster.nodes[node].hardware->gpu_count() > 0; });
}

Status settle_partitions(const Query& query, const Cluster& cluster, Routes& routes) {
  const Partition* usual = cluster.default_partition();
  const auto by_name = [](const Route& route) { return Strings{"-p " + route.partition->name}; };
  const auto granted = [&](const Route& route) {
    return time_granted(query.request, *route.partition);
  };
  prefer(routes, [](const Route& route) { return route.partition->up; });
  if (!query.request.partitions.empty()) return {};

  if (!query.request.wants_gpus()) {
    prefer(routes, [&](const Route& route) { return route.partition == usual; });
    prefer(routes, [&](const Route& route) { return !has_gpus(route.partition->nodes, cluster); });
  }
  const auto alike = [&](const Route& route) {
    return route.partition->billing == routes[0].partition->billing;
  };
  const auto is_safe = [&](const Route& route) {
    return !route.partition->preemptible || (usual != nullptr && usual->preemptible);
  };
  if (!prefer(routes, is_safe)) {
    return choices("the job fits only in partitions where it can be preempted", routes, cluster,
                   by_name);
  }
  // The default partition sets the terms. One with no GPUs sets none for a job that needs them.
  const bool usual_binds =
      usual != nullptr && (!query.request.wants_gpus() || has_gpus(usual->nodes, cluster));
  const bool usual_billing = usual != nullptr && prefer(routes, [&](const Route& route) {
                               return route.partition->billing == usual->billing;
                             });
  if (!usual_billing && (usual_binds || !std::ranges::all_of(routes, alike))) {
    return choices("the partitions that fit are billed differently", routes, cluster, by_name);
  }
  const Duration longest = granted(std::ranges::max(routes, {}, granted));
  Duration due = longest;
  if (usual != nullptr && !query.request.time_limit) due = time_granted(query.request, *usual);
  if (usual_binds && longest < due) {
    return choices(
        fmt::format(
            "with no -t, the partitions that fit end the job after {}, sooner than the default one",
            duration_words(longest)),
        routes, cluster, by_name);
  }
  prefer(routes, [&](const Route& route) { return granted(route) >= std::min(due, longest); });
  return {};
}

/// Whether some term that the user wrote picks this route's hardware out by name.
bool named(const Query& query, const Route& route, const Cluster& cluster,
           bool (Need::*chooses)() const) {
  const Subject subject = subject_at(cluster, route.places.front());
  return std::ranges::any_of(query.constraint.terms(), [&](const Term* term) {
    if (term->judge(subject) != Truth::kTrue) return false;
    if (term->need) return std::invoke(chooses, *term->need);
    const auto hint = cluster.catalogue->read_tag(term->text);
    return (hint && hint->names_model) ||
           (chooses == &Need::chooses_arch && !host_facts_in(term->text).arch.empty());
  });
}

Status settle_vendor(const Query& query, const Cluster& cluster, const Routes& routes) {
  Strings vendors;
  bool all_named = true;
  for (const Route& route : routes) {
    if (vendor_of(route).empty()) continue;
    add_unique(vendors, vendor_of(route));
    all_named &= named(query, route, cluster, &Need::chooses_vendor);
  }
  if (vendors.size() < 2 || all_named) return {};
  return choices(
      fmt::format("GPUs from {} fit, and a program is built for one vendor", in_words(vendors)),
      routes, cluster, [&](const Route& route) {
        if (vendor_of(route).empty()) return Strings();
        return Strings{with_need(query, "vendor=" + vendor_of(route))};
      });
}

Status settle_arch(const Query& query, const Cluster& cluster, const Routes& routes,
                   std::string_view host_arch) {
  const Request& request = query.request;
  const bool located =
      !request.partitions.empty() || !request.nodelist.empty() || !request.gpu_types().empty();
  for (const Route& route : routes) {
    if (route.arch.empty() || route.arch == host_arch) continue;
    const auto alike = [&](const Route& other) { return other.arch == route.arch; };
    if (located && std::ranges::all_of(routes, alike)) continue;
    if (named(query, route, cluster, &Need::chooses_arch)) continue;
    return choices(fmt::format("{} nodes fit, and programs built on this {} host do not run there",
                               route.arch, host_arch),
                   routes, cluster, [&](const Route& each) {
                     if (each.arch.empty()) return Strings();
                     return Strings{with_need(query, "arch=" + each.arch)};
                   });
  }
  return {};
}

}  // namespace

Result<Settled> settle(const Query& query, const Match& found, const Cluster& cluster,
                       std::string_view host_arch) {
  Routes routes = found.routes;
  if (!prefer(routes, [](const Route& route) { return route.partition != nullptr; })) {
    Strings hosts;
    for (const Route& route : routes) hosts.push_back(cluster.nodes[route.places[0].node].name);
    return answer_no(fmt::format("only nodes outside the queue fit: {}", fold_hosts(hosts)),
                     fmt::format("Log in with `ssh {}` and run the job there.", hosts.front()));
  }
  // Where nobody knows the default account, a partition that is open to all is the safe one.
  const bool accounts_known = cluster.user && !cluster.user->accounts.empty();
  if (!accounts_known) {
    prefer(routes, [](const Route& route) { return route.partition->accounts.allowed.empty(); });
  }
  const auto own_account = [&](const Route& route) { return !route.needs_other_account; };
  if (!prefer(routes, own_account)) {
    return choices("the job needs an account other than your default", routes, cluster,
                   [](const Route& route) {
                     Strings flags;
                     for (const std::string& account : route.accounts)
                       flags.push_back("-A " + account);
                     return flags;
                   });
  }
  const Routes before = routes;
  HETQ_TRY(settle_partitions(query, cluster, routes));
  HETQ_TRY(settle_vendor(query, cluster, routes));
  HETQ_TRY(settle_arch(query, cluster, routes, host_arch));

  Strings left_out;
  for (const Route& route : before) {
    const auto same_model = [&](const Route& kept) { return kept.model == route.model; };
    if (route.model == nullptr || std::ranges::any_of(routes, same_model)) continue;
    add_unique(left_out, fmt::format("{} (-p {})", route.model->name, route.partition->name));
  }
  Settled settled{std::move(routes)};
  const Route& first = settled.routes.front();
  if (!accounts_known && query.request.account.empty() && !first.accounts.empty()) {
    settled.notes.push_back(fmt::format("{} is for account {}: add -A, unless that is your default",
                                        first.partition->name,
                                        in_words(abridged(first.accounts), "or")));
  }
  if (!left_out.empty()) {
    settled.notes.push_back(
        fmt::format("left out {}: down, or with a shorter limit, preemption or other billing",
                    in_words(left_out)));
  }
  return settled;
}

}  // namespace hetq
