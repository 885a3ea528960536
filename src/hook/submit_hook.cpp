#include "hook/submit_hook.hpp"

#include <fmt/format.h>

#include <bit>
#include <span>

#include "advise/explain.hpp"
#include "match/compile.hpp"
#include "match/diagnose.hpp"
#include "match/policy.hpp"
#include "match/settle.hpp"
#include "model/hostlist.hpp"
#include "model/pools.hpp"

namespace hetq {
namespace {

/// Seating counted groups takes time that grows with the square of the nodes.
constexpr size_t kMostCountedNodes = 256;
/// Nodes and terms looked at, in all of one explanation's trials.
constexpr int64_t kExplanationEffort = 200'000;

Cluster with_pools_open(Cluster site) {
  open_pools(site, WhichPools::kDriven);
  return site;
}

/// Slurm counts a pool's placeholders, of which there is at most one for each host.
size_t size_in_slurm(const Partition& partition, const Cluster& site) {
  std::vector<const Pool*> pools;
  for (const size_t node : site.pools.empty() ? std::vector<size_t>() : partition.nodes) {
    if (const Pool* pool = dynamic_pool_of(site.nodes[node], site)) add_unique(pools, pool);
  }
  size_t size = partition.nodes.size();
  for (const Pool* pool : pools) size += pool->hosts.size();
  return size;
}

Cluster without_limits(Cluster site) {
  for (Partition& partition : site.partitions)
    partition = {
        .name = partition.name, .nodes = partition.nodes, .is_default = partition.is_default};
  return site;
}

/// No job takes more nodes than it has tasks or GPUs, or than it names.
size_t most_nodes(const Query& query, const Cluster& cluster) {
  const Shape shape(query.request);
  int64_t most = std::max({int64_t{shape.min_nodes}, shape.gpus, shape.tasks});
  for (const Clause& clause : query.constraint.clauses) {
    for (const Group& group : clause.groups) most += group.count;
  }
  for (const Partition& partition : cluster.partitions)
    most = std::max<int64_t>(most, partition.min_nodes);
  return static_cast<size_t>(most);
}

/// What a call's list of partitions says of one, or "".
std::string_view shown(std::string_view name, std::string_view partitions) {
  for (std::string_view rest = partitions; !rest.empty(); rest = cut(rest, ',').second) {
    const auto [each, nodes] = cut(cut(rest, ',').first, '=');
    if (each == name) return nodes;
  }
  return "";
}

HookVerdict refusal(Error error) {
  error.place.clear();
  return {false, "hetq: " + describe(error)};
}

void add_line(std::string& message, std::string_view line) {
  if (!line.empty()) message += fmt::format("{}hetq: {}", message.empty() ? "" : "\n", line);
}

void add_note(HookVerdict& verdict, const JobNote& note, std::string_view comment) {
  if (std::string noted = note.added_to(comment); verdict.accepted && noted != comment)
    verdict.changes.emplace_back("admin_comment", std::move(noted));
}

std::string changed_to(const HookVerdict& verdict, std::string_view field) {
  const auto change = std::ranges::find(verdict.changes, field, &FieldChanges::value_type::first);
  return change != verdict.changes.end() ? change->second : "";
}

}  // namespace

/// One request, on miniatures that grow until the answer is that of the whole cluster.
struct SubmitHook::Trial {
  Strings excluded;
  Strings closed;  ///< Partitions that are not to be added unasked.
  bool default_is_closed = false;
  Query query;
  size_t each = 0;
  Cluster* cluster = nullptr;
  Cluster own;

  Status start(Miniatures& source, const Request& request, std::string_view exclusions) {
    excluded = HETQ_TRY(expand_hosts(exclusions));
    query.request = request;
    resize(source, 1);
    query = HETQ_TRY(make_query(request, *cluster));
    return {};
  }

  void resize(Miniatures& source, size_t count) {
    each = count;
    const bool usual = excluded.empty() && closed.empty() && query.request.nodelist.empty();
    if (!usual) own = source.with(each, query.request.nodelist, excluded);
    cluster = usual ? &source.with(each) : &own;
    for (Partition& partition : usual ? std::span<Partition>() : own.partitions) {
      partition.by_request_only |= contains(closed, partition.name);
      partition.is_default &= !default_is_closed;
    }
  }

  /// Returns false where more nodes would change nothing.
  bool grow(Miniatures& source, size_t most) {
    if (each >= std::min(most, source.largest_kind())) return false;
    resize(source, std::max(2 * each, std::bit_ceil(std::min<size_t>(
                                          static_cast<size_t>(Shape(query.request).min_nodes),
                                          source.largest_kind()))));
    return true;
  }

  /// For a verdict, not an explanation, which may drop the limit on nodes.
  [[nodiscard]] size_t most_useful() const {
    return std::min(most_nodes(query, *cluster),
                    static_cast<size_t>(Shape(query.request).max_nodes));
  }
};

SubmitHook::SubmitHook(const Cluster& site, std::string host_arch, std::string gres_prefix)
    : help_(site.help),
      host_arch_(std::move(host_arch)),
      gres_prefix_(std::move(gres_prefix)),
      stated_(with_pools_open(site)),
      unlimited_(without_limits(with_pools_open(site))),
      memory_(site) {
  for (const Partition& partition : site.partitions)
    partition_sizes_[partition.name] = size_in_slurm(partition, site);
  for (const Node& node : site.nodes) {
    const std::string& arch = node.hardware->host.arch;
    if (!arch.empty() && arch != host_arch_) other_archs_[node.name] = arch;
  }
}

const HookVerdict& SubmitHook::decide(const HookCall& call) {
  return memory_.recall(call, arch_of(call.job.text("alloc_node")),
                        [&] { return call.old ? on_update(call) : on_submission(call); });
}

HookVerdict SubmitHook::on_submission(const HookCall& call) {
  const JobDescription& job = call.job;
  const Result<Request> request = request_in(job);
  if (!request) return {};  // Slurm has its own words for what is malformed.
  const Result<std::string> warning = apply_gpu_policy(*request, stated_.with(1));
  if (!warning) return refusal(warning.error());
  const bool needs = has_needs(*request);
  HookVerdict verdict =
      needs ? placed(job, *request, call.partitions) : check_plain(job, *request, call.partitions);
  if (verdict.accepted && !warning->empty()) add_line(verdict.message, "warning: " + *warning);
  add_note(verdict,
           {needs ? request->constraint : "", request->prefer, std::string(job.text("exc_nodes")),
            changed_to(verdict, "features")},
           job.text("admin_comment"));
  return verdict;
}

HookVerdict SubmitHook::on_update(const HookCall& call) {
  constexpr int64_t kStateBits = 0xff;
  const JobDescription& update = call.job;
  const auto changes_any = [&](std::initializer_list<HookField> fields) {
    return std::ranges::any_of(fields, [&](HookField field) { return update.has(field); });
  };
  const bool changes_gpus = changes_any(
      {"features", "tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task"});
  const bool is_pending = (call.old->number("job_state").value_or(0) & kStateBits) == 0;
  if (!is_pending || !(changes_gpus ||
                       changes_any({"prefer", "partition", "exc_nodes", "req_nodes", "min_nodes"})))
    return {};
  const JobNote note = JobNote::read(call.old->text("admin_comment"));
  JobDescription before = *call.old;
  // Only root's updates can change the note, so it is out of date if the constraint has changed.
  if (!note.constraint.empty() && note.given == before.text("features"))
    before.set("features", note.constraint);
  before.set("prefer", note.prefer);
  before.set("exc_nodes", note.exclude);
  const JobDescription job = after_update(before, update);
  const Result<Request> request = request_in(job);
  if (!request) return {};
  const Result<std::string> warning =
      changes_gpus ? apply_gpu_policy(*request, stated_.with(1)) : "";
  if (!warning) return refusal(warning.error());
  const bool needs = has_needs(*request);
  HookVerdict verdict = needs ? placed(job, *request, call.partitions) : HookVerdict();
  // The job's preference holds the old constraint, and Slurm would try it first.
  if (!needs && !note.constraint.empty() && !note.prefer.empty() && update.has("features") &&
      !update.has("prefer"))
    verdict.changes.emplace_back("prefer", request->constraint);
  if (verdict.accepted && !warning->empty()) add_line(verdict.message, "warning: " + *warning);
  if (call.by_root) {
    add_note(verdict,
             {needs ? request->constraint : "", request->prefer, std::string(job.text("exc_nodes")),
              changed_to(verdict, "features")},
             (update.has("admin_comment") ? update : *call.old).text("admin_comment"));
  }
  return verdict;
}

/// Refuses only what no node could ever run. Limits, accounts and unknown names are Slurm's to
/// judge.
HookVerdict SubmitHook::check_plain(const JobDescription& job, Request request,
                                    std::string_view partitions) {
  const Partition* usual = unlimited_.with(1).default_partition();
  Strings names = request.partitions;
  if (names.empty() && usual != nullptr && !job.has("reservation") &&
      shown(usual->name, partitions).ends_with('*'))
    names = {usual->name};
  if (names.empty()) return {};
  for (const std::string& name : names) {
    if (standing_of(name, partitions) != Standing::kOpen) return {};
  }
  if (std::ssize(request.nodelist) > request.max_nodes.value_or(INT_MAX)) return {};
  request.prefer = request.account = request.qos = "";
  request.time_limit = request.min_time = std::nullopt;
  Trial trial;
  if (const Status started = trial.start(unlimited_, request, job.text("exc_nodes")); !started)
    return {.message =
                started.error().place == "constraint" ? refusal(started.error()).message : ""};
  if (trial.query.constraint.has_counts()) return {};
  do {
    if (feasible(trial.query, *trial.cluster)) return {};
  } while (trial.grow(unlimited_, trial.most_useful()));
  return refusal(why_not(unlimited_, trial));
}

Result<HookVerdict> SubmitHook::place(const JobDescription& job, const Request& request,
                                      std::string_view partitions) {
  Trial trial;
  for (const auto& [name, size] : partition_sizes_) {
    if (standing_of(name, partitions) != Standing::kOpen) trial.closed.push_back(name);
  }
  const Partition* usual = stated_.with(1).default_partition();
  trial.default_is_closed =
      usual != nullptr && standing_of(usual->name, partitions) == Standing::kClosed;
  for (const std::string& name : request.partitions) HETQ_TRY(check_known(name, partitions));
  Request asked = request;
  // Slurm also admits an account by its parents, which the inventory does not know.
  if (!asked.partitions.empty()) asked.account = asked.qos = "";
  HETQ_TRY(trial.start(stated_, asked, job.text("exc_nodes")));
  if (trial.query.constraint.has_counts() &&
      most_nodes(trial.query, *trial.cluster) > kMostCountedNodes)
    return bad_input(
        fmt::format("needs can be counted here only in a job of up to {} nodes, tasks or GPUs",
                    kMostCountedNodes),
        "Submit it with `hetq submit`.");
  Match found;
  const auto may_improve = [&](const Route& route) { return route.witness.size() > trial.each; };
  do {
    found = match(trial.query, *trial.cluster);
  } while ((found.too_few_nodes || std::ranges::any_of(found.routes, may_improve)) &&
           trial.grow(stated_, trial.most_useful()));
  if (!found.feasible()) return Failure(why_not(stated_, trial));
  Settled settled =
      HETQ_TRY(settle(trial.query, found, *trial.cluster, arch_of(job.text("alloc_node"))));
  for (const Route& route : settled.routes)
    HETQ_TRY(check_known(route.partition->name, partitions));
  const std::string first_partition = settled.routes.front().partition->name;
  Compiled compiled = HETQ_TRY(compile(trial.query, std::move(settled.routes), *trial.cluster));
  // Slurm's default may not be the inventory's.
  if (compiled.request.partitions.empty() && !job.has("reservation"))
    compiled.request.partitions = {first_partition};
  HookVerdict verdict{.changes = changed_fields(job, asked, compiled.request, gres_prefix_)};
  if (!compiled.request.exclude.empty()) {
    const std::string_view written = job.text("exc_nodes");
    verdict.changes.emplace_back("exc_nodes",
                                 fmt::format("{}{}{}", written, written.empty() ? "" : ",",
                                             stated_.all_like(compiled.request.exclude)));
  }
  for (const std::string& note : compiled.notes) add_line(verdict.message, note);
  return verdict;
}

HookVerdict SubmitHook::placed(const JobDescription& job, const Request& request,
                               std::string_view partitions) {
  Result<HookVerdict> verdict = place(job, request, partitions);
  return verdict ? std::move(*verdict) : refusal(verdict.error());
}

Error SubmitHook::why_not(Miniatures& source, Trial& trial) const {
  const size_t each =
      std::bit_ceil(std::min(most_nodes(trial.query, *trial.cluster), source.largest_kind()));
  if (each > trial.each) trial.resize(source, each);
  const Cluster& cluster = *trial.cluster;
  Query& query = trial.query;
  const auto size = std::ssize(cluster.nodes) + std::ssize(cluster.hardware_classes()) *
                                                    (4 + std::ssize(query.constraint.terms()));
  int64_t trials = kExplanationEffort / std::max<int64_t>(1, size * std::ssize(cluster.partitions));
  query.trials_left = &trials;
  Strings lines;
  Error error{ErrorKind::kNo, "Nothing here can run this job."};
  constexpr int64_t kFewestUsefulTrials = 40;
  const RequestTerms conflict =
      trials < kFewestUsefulTrials ? RequestTerms() : find_conflict(query, cluster);
  if (!conflict.empty() && !query.out_of_trials())
    error.cause = conflict_words(conflict, query, cluster);
  for (const Request& fix : find_fixes(query, conflict, cluster)) {
    Strings models;
    for (const Route& route : match(make_query(fix, cluster).value_or(query), cluster).routes) {
      if (route.model != nullptr) add_unique(models, route.model->name);
    }
    lines.push_back(fmt::format("Try {}{}{}", fix_words(query, fix, cluster),
                                models.empty() ? "" : ", for ", in_words(models, "or")));
  }
  if (!missing_facts(query, cluster).empty())
    lines.emplace_back(
        "Some nodes are ruled out only because the inventory lacks a fact about them.");
  if (lines.empty()) lines.emplace_back("`hetq fit` with the same options says more.");
  if (!help_.empty()) lines.push_back("Help: " + help_);
  error.remedy = join(lines, "\n");
  query.trials_left = nullptr;
  return error;
}

bool SubmitHook::has_needs(const Request& request) {
  const Cluster& cluster = stated_.with(1);
  return mentions_needs(request.constraint, cluster) || mentions_needs(request.prefer, cluster);
}

SubmitHook::Standing SubmitHook::standing_of(std::string_view name,
                                             std::string_view partitions) const {
  const std::string_view nodes = shown(name, partitions);
  if (nodes.empty()) return Standing::kClosed;
  const auto known = partition_sizes_.find(name);
  const bool grown = known == partition_sizes_.end() ||
                     to_number(cut(nodes, '*').first) > static_cast<double>(known->second);
  return grown ? Standing::kGrown : Standing::kOpen;
}

Status SubmitHook::check_known(std::string_view name, std::string_view partitions) const {
  if (standing_of(name, partitions) != Standing::kGrown) return {};
  return bad_input(
      fmt::format(
          "partition {} has nodes that hetq's inventory lacks, so needs cannot be met there", name),
      "Use the site's tags, and ask its operators to run `hetq site check`.");
}

std::string_view SubmitHook::arch_of(std::string_view host) const {
  const auto other = other_archs_.find(cut(host, '.').first);
  return other != other_archs_.end() ? other->second : host_arch_;
}

}  // namespace hetq
