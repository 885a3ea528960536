#include "engine/local/daemon/admission.hpp"

#include <fmt/format.h>

#include "match/policy.hpp"
#include "match/settle.hpp"
#include "match/warnings.hpp"
#include "slurmtext/control_text.hpp"
#include "slurmtext/request_text.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

Terms make_terms(const Spec& spec, JobOptions options, std::shared_ptr<const Demand> demand) {
  Control& control = options.control;
  return {spec.family,
          spec.owner.user,
          std::move(control.name),
          std::move(demand),
          options.request.time_limit,
          control.nice,
          control.throttle,
          control.begin,
          std::move(control.after),
          control.cancel_if_doomed};
}

/// The option that Slurm would blame where nothing fits; empty for the request as a whole.
std::string option_at_fault(const Request& request, const Cluster& cluster) {
  const Shape shape(request);
  for (const Partition& partition : cluster.partitions) {
    if (request.partitions.empty() ? !partition.is_default
                                   : !contains(request.partitions, partition.name))
      continue;
    int64_t cpus = 0;
    for (const size_t node : partition.nodes) cpus += cluster.nodes[node].hardware->cpus;
    if (!partition.accounts.admits(request.account.empty() ? cluster.user->default_account
                                                           : request.account))
      return "account";
    if ((request.min_time ? request.min_time : request.time_limit) > partition.max_time)
      return "time";
    if (request.min_nodes >
        std::min<int64_t>(std::ssize(partition.nodes), partition.max_nodes.value_or(INT_MAX)))
      return "nodes";
    if (std::max<int64_t>(1, shape.tasks) * request.cpus_per_task.value_or(1) > cpus)
      return "cpus-per-task";
  }
  return "";
}

Status check_limit(const UserLimit& limit, const Size& size) {
  const auto over = [](std::string_view unit, int most) {
    return at("limit", bad_input(fmt::format("you may use {} at once, and the job asks for more",
                                             counted(most, unit)),
                                 "Ask for fewer, or ask an operator to raise your limit."));
  };
  if (size.gpus > limit.gpus.value_or(INT_MAX)) return over("GPU", *limit.gpus);
  if (size.cpus > limit.cpus.value_or(INT_MAX)) return over("CPU", *limit.cpus);
  return {};
}

}  // namespace

Status check_flags(const Strings& flags) {
  constexpr size_t kMostFlags = 200;
  constexpr size_t kMostBytes = size_t{256} << 10;
  size_t bytes = 0;
  for (const std::string& flag : flags) bytes += flag.size();
  if (flags.size() <= kMostFlags && bytes <= kMostBytes) return {};
  return bad_input(
      fmt::format("the job's options exceed {} in number, or {} KiB", kMostFlags, kMostBytes >> 10),
      "Shorten its comment, dependencies or node lists.");
}

void set_flag(Strings& flags, std::string_view name, std::string_view value) {
  const std::string flag = fmt::format("--{}", name);
  std::erase_if(flags, [&](const std::string& other) { return cut(other, '=').first == flag; });
  if (!value.empty()) flags.push_back(fmt::format("{}={}", flag, value));
}

Admission::Admission(Inventory& inventory, JobTable& table, bool rehearsal)
    : cluster_(inventory.cluster),
      table_(table),
      rehearsal_(rehearsal),
      idle_(inventory.cluster, inventory.layouts),
      experience_(inventory, table) {}

Result<Admitted> Admission::admit(Spec& spec, const Principal& caller) {
  JobOptions options = HETQ_TRY(read_job_options(spec.flags));
  Request& request = options.request;
  if (options.control.nice < 0 && !caller.is_operator)
    return at("nice", bad_input("only an operator may move a job ahead",
                                "Give a nice value of 0 or more."));
  HETQ_TRY(check_access(request, spec.owner.user));
  const std::string rule = HETQ_TRY(apply_gpu_policy(request, cluster_));
  const auto found = HETQ_TRY(matched(request, spec.owner.user));
  HETQ_TRY(at("dependency", resolve(options.control.after, spec)));
  HETQ_TRY(check_limit(cluster_.limit_for(spec.owner.user), found->size));
  set_flag(spec.flags, "dependency", dependency_text(options.control.after));
  if (request.account.empty()) set_flag(spec.flags, "account", cluster_.user->default_account);
  Strings partitions;
  for (const Demand::Option& option : found->demand.options)
    add_unique(partitions, option.partition->name);
  spec.partitions = join(partitions, ",");
  spec.limit = limit_in(*found->partition, request.time_limit);
  spec.size = found->size;
  Terms terms = make_terms(spec, std::move(options), {found, &found->demand});
  Strings warnings = experience_.add_expectations(terms, spec);
  warnings.insert(warnings.end(), found->warnings.begin(), found->warnings.end());
  if (!rule.empty()) warnings.push_back(rule);
  return Admitted{std::make_shared<const Terms>(std::move(terms)), std::move(warnings),
                  found->notes};
}

std::shared_ptr<const Terms> Admission::terms_of(const Spec& spec) {
  if (last_terms_.second && last_terms_.first == spec.id) return last_terms_.second;
  Result<JobOptions> options = read_job_options(spec.flags);
  const auto found =
      options ? matched(options->request, spec.owner.user).value_or(nullptr) : nullptr;
  const auto demand = found ? std::shared_ptr<const Demand>(found, &found->demand) : nullptr;
  Terms terms = make_terms(spec, options.value_or(JobOptions()), demand);
  experience_.add_expectations(terms, spec);
  last_terms_ = {spec.id, std::make_shared<const Terms>(std::move(terms))};
  return last_terms_.second;
}

Status Admission::check_access(const Request& request, const std::string& user) const {
  const User holder = cluster_.user_named(user);
  Strings held;
  for (const Account& account : holder.accounts) held.push_back(account.name);
  if (!cluster_.accounts.empty() &&
      (request.account.empty() ? held.empty() : !contains(held, request.account))) {
    return at("account",
              bad_input(held.empty() ? "you have no account here"
                                     : fmt::format("you have no account '{}'", request.account),
                        held.empty() ? "Ask an operator for one."
                                     : fmt::format("Use {}.", in_words(held, "or"))));
  }
  if (request.reservation.empty()) return {};
  const auto found =
      std::ranges::find(cluster_.reservations, request.reservation, &Reservation::name);
  if (found == cluster_.reservations.end() || found->end <= clock_now()) {
    return at("reservation",
              bad_input(fmt::format("there is no reservation '{}'", request.reservation),
                        "`hetq reserve` lists them."));
  }
  const std::string& account = request.account.empty() ? holder.default_account : request.account;
  // Where the site keeps no accounts, anyone can name any.
  if (contains(found->users, user) || contains(found->accounts, account)) return {};
  return at("reservation-access",
            bad_input(fmt::format("the reservation '{}' is not for you", found->name),
                      "`hetq reserve` shows whom it is for."));
}

Result<std::shared_ptr<const Admission::Matched>> Admission::matched(const Request& request,
                                                                     const std::string& user) {
  cluster_.user = cluster_.user_named(user);
  // Jobs that differ only in their time limits share a demand, where the same partitions allow
  // both.
  Request plain = request;
  plain.time_limit = plain.min_time = std::nullopt;
  if (plain.account.empty()) plain.account = cluster_.user->default_account;
  std::string key = join(request_flags(plain), std::string(1, '\0')) + '\0' + user + '\0';
  for (const Partition& partition : cluster_.partitions) {
    for (const auto& time : {request.time_limit, request.min_time})
      key += !time ? '-' : (time <= partition.max_time ? 'y' : 'n');
  }
  // A reservation may have been replaced by another of its name.
  const auto known = request.reservation.empty() ? known_.find(key) : known_.end();
  if (auto alive = known != known_.end() ? known->second.lock() : nullptr) return alive;
  if (known_.size() >= sweep_at_) {
    std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * known_.size() + 1000;
  }
  latest_ = std::make_shared<const Matched>(HETQ_TRY(match_anew(request)));
  known_[key] = latest_;
  return latest_;
}

Result<Admission::Matched> Admission::match_anew(const Request& request) {
  Query query = HETQ_TRY(make_query(request, cluster_));
  query.mix_models = rehearsal_ && !query.has_needs;
  if (query.any_partition && !query.has_needs) {
    return at("no-partition", bad_input("this site has no default partition",
                                        "Name one with -p; `hetq nodes` lists them."));
  }
  Match found = match(query, cluster_);
  Strings notes;
  if (query.has_needs && found.feasible()) {
    Settled settled = HETQ_TRY(settle(query, found, cluster_, host_arch()));
    found.routes = std::move(settled.routes);
    notes = std::move(settled.notes);
  }
  if (found.feasible() && std::ranges::all_of(found.routes, &Route::needs_other_account)) {
    return at("account",
              bad_input("the job needs an account other than your default",
                        fmt::format("Add -A {}.", in_words(found.routes.front().accounts, "or"))));
  }
  std::erase_if(found.routes, [](const Route& route) { return route.needs_other_account; });
  if (!found.feasible())
    return at(option_at_fault(request, cluster_),
              answer_no("nothing here can run the job", "`hetq fit` says why."));
  // Only the client knows whether its environment goes with the job.
  Strings warnings = likely_mistakes(query, found.routes, cluster_, "");
  Demand demand = make_demand(query, std::move(found.routes), cluster_);
  // A partition that is down still takes jobs.
  Demand trial = demand;
  Partition open = *demand.options.front().partition;
  open.up = true;
  trial.options.front().partition = &open;
  const std::optional<Allocation> room = place({trial, request.time_limit}, idle_, Time(), true);
  if (!room) {
    return answer_no(demand.must_link ? "no GPUs here are linked in a group of that size"
                                      : "the job's tasks and GPUs cannot be laid out on any nodes",
                     "Ask for fewer.");
  }
  Size size{static_cast<int>(room->shares.size()), 0, room->cpus(), room->gpus()};
  for (const Share& share : room->shares) {
    size.tasks += share.tasks;
    size.memory += share.memory;
  }
  const Partition* partition =
      room->partition == &open ? demand.options.front().partition : room->partition;
  return Matched{std::move(demand), partition, size, std::move(warnings), std::move(notes)};
}

Status Admission::resolve(Dependencies& after, const Spec& spec) {
  constexpr size_t kMostEdges = 1'000'000;
  if (after.items.size() * static_cast<size_t>(std::max(1, spec.array.count)) > kMostEdges) {
    return bad_input(fmt::format("tasks times dependencies exceed {}", kMostEdges),
                     "Put one small job between the two groups.");
  }
  for (Dependency& item : after.items) {
    const JobId id = id_of({.family = item.job, .task = item.task});
    const std::optional<Family> family = HETQ_TRY(table_.store().family_of(item.job));
    const bool whole = family && family->first == item.job && item.task == kNoTask;
    const std::vector<JobKey> keys = whole ? std::vector{item.job} : HETQ_TRY(table_.keys_of(id));
    if (keys.empty())
      return bad_input(fmt::format("there is no job {}", id.text()),
                       "`hetq jobs --all` lists recent jobs.");
    if (whole && item.job == spec.family)
      return bad_input("a job cannot depend on itself", "Name another.");
    if (whole) continue;
    const JobRecord task = HETQ_TRY(table_.get(keys.front()));
    item.job = task.family;
    item.task = task.task;
  }
  return {};
}

}  // namespace hetq
