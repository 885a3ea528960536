#include "app/json.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "sys/host.hpp"

namespace hetq {
namespace {

using Json = nlohmann::ordered_json;

std::string print(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json known(const std::string& text) { return text.empty() ? Json() : Json(text); }

/// Whole numbers have no decimal point.
Json known(std::optional<double> number) {
  if (!number) return {};
  return *number == std::floor(*number) ? Json(static_cast<int64_t>(*number)) : Json(*number);
}

Json known(std::optional<Time> time) { return time ? Json(iso_time(*time)) : Json(); }

/// A time that is certain is a range of no width.
Json range(std::optional<Time> time) {
  if (!time) return {};
  const std::string text = iso_time(*time);
  return {{"p10", text}, {"p50", text}, {"p90", text}};
}

Json range(const std::optional<Range<Time>>& times) {
  if (!times) return {};
  return {{"p10", iso_time(times->p10)}, {"p50", iso_time(times->p50)}, {"p90", known(times->p90)}};
}

Json seconds(std::optional<Duration> length) { return length ? Json(length->count()) : Json(); }

Json range(const std::optional<Range<Duration>>& lengths) {
  if (!lengths) return {};
  return {
      {"p10", lengths->p10.count()}, {"p50", lengths->p50.count()}, {"p90", seconds(lengths->p90)}};
}

void add_facts(Json& out, const GpuModel& model) {
  out["vendor"] = known(model.shared(&GpuSpec::vendor));
  out["generation"] = known(model.shared(&GpuSpec::generation));
  out["vram_gb"] = known(model.shared(&GpuSpec::vram_gb));
  const auto usable = model.shared(&GpuSpec::usable);
  out["usable_bytes"] = usable ? Json(usable->count()) : Json();
  out["bandwidth_gbs"] = known(model.shared(&GpuSpec::bandwidth_gbs));
  out["fp64_tflops"] = known(model.shared(&GpuSpec::fp64_tflops));
  out["fp32_tflops"] = known(model.shared(&GpuSpec::fp32_tflops));
  out["fp16_tensor_tflops"] = known(model.shared(&GpuSpec::fp16_tensor_tflops));
  out["target"] = known(model.shared(&GpuSpec::target));
  out["link"] = known(model.shared(&GpuSpec::link));
  out["link_gbs"] = known(model.shared(&GpuSpec::link_gbs));
}

Json option_json(const FitOption& option, const FitReport& report) {
  constexpr auto kVerdicts = std::to_array<const char*>({"", "later", "overruns"});
  return {{"cluster", report.cluster},
          {"gpu", known(option.gpu)},
          {"vram_gb", option.model ? known(option.model->shared(&GpuSpec::vram_gb)) : Json()},
          {"arch", known(option.arch)},
          {"account", option.accounts.empty() ? Json() : Json(option.accounts.front())},
          {"accounts", option.accounts},
          {"partitions", option.partitions},
          {"ssh_nodes", option.ssh_nodes},
          {"nodes", option.nodes},
          {"node_count", option.node_count},
          {"gpus_needed", option.gpus_taken},
          {"count", option.gpus},
          {"free", option.free_gpus},
          {"start", range(option.outlook.start)},
          {"finish", range(option.outlook.finish)},
          {"run_time_s", range(option.outlook.length)},
          {"soonest", option.soonest},
          {"left_out", known(std::string(kVerdicts[static_cast<size_t>(option.verdict)]))},
          {"why_no_start", known(option.why_no_start)}};
}

Json model_json(const ModelTask& use, int gpus) {
  const MemoryBill alone = memory_bill(use, 1);
  Json parts = Json::array();
  for (const MemoryPart& part : alone.parts)
    parts.push_back(
        {{"name", part.name}, {"bytes", part.size.count()}, {"arithmetic", part.arithmetic}});
  return {{"name", use.model.name},
          {"architecture", known(use.model.architecture)},
          {"parameters", std::llround(use.model.parameters)},
          {"active_parameters", std::llround(use.model.active)},
          {"dtype", use.dtype},
          {"context", std::llround(use.context)},
          {"batch", std::llround(use.batch)},
          {"weights_bytes", alone.part("weights").count()},
          {"kv_cache_bytes", alone.part("KV cache").count()},
          {"total_bytes", alone.total.count()},
          {"least_bytes", alone.least.count()},
          {"most_bytes", alone.most.count()},
          {"parts", parts},
          {"gpus", gpus},
          {"bytes_per_gpu", memory_bill(use, gpus).total.count()}};
}

Json node_json(const Node& node, const std::vector<const Partition*>& partitions,
               const std::string& cluster) {
  const Hardware& hardware = *node.hardware;
  Json out = {{"name", node.name},
              {"cluster", cluster},
              {"state", node.state_word()},
              {"reason", known(node.reason)},
              {"cpus", hardware.cpus > 0 ? Json(hardware.cpus) : Json()},
              {"cpus_used", node.used.cpus},
              {"memory_mib", hardware.memory > Bytes() ? Json(hardware.memory.in_mib()) : Json()},
              {"memory_used_mib", node.used.memory.in_mib()},
              {"arch", known(hardware.host.arch)},
              {"cpu", known(hardware.host.cpu)},
              {"uarch", known(hardware.host.uarch)},
              {"login", node.login},
              {"ssh", node.ssh},
              {"notes", known(node.notes)},
              {"partitions", Json::array()},
              {"features", hardware.tags},
              {"gpus", Json::array()}};
  for (const Partition* partition : partitions) out["partitions"].push_back(partition->name);
  for (size_t i = 0; i < hardware.gpus.size(); ++i) {
    const GpuSet& set = hardware.gpus[i];
    out["gpus"].push_back({{"model", set.model->name},
                           {"type", known(set.type)},
                           {"vram_gb", known(set.model->shared(&GpuSpec::vram_gb))},
                           {"count", node.gpus_in(i)},
                           {"most", set.count},
                           {"free", node.gpu_use_unknown ? Json() : Json(node.free_gpus(i))},
                           {"pool", known(set.pool)},
                           {"stand_in", set.stand_in}});
  }
  out["gpu_notes"] = Json::array();
  for (const GpuNote& note : node.gpu_notes)
    out["gpu_notes"].push_back(
        {{"gpu", note.number}, {"drained", note.drained}, {"reason", note.reason}});
  return out;
}

/// Only where few nodes are asked for: it would double the size of a large listing.
Json with_topology(Json out, const Hardware& hardware) {
  const HostFacts& host = hardware.host;
  out["sockets"] = hardware.sockets > 0 ? Json(hardware.sockets) : Json();
  out["threads_per_core"] = hardware.threads_per_core;
  out["ghz"] = known(host.ghz);
  out["caches"] = host.caches;
  out["numa"] = host.numa;
  out["infiniband_rails"] = host.infiniband_rails ? Json(*host.infiniband_rails) : Json();
  out["confidential"] = host.confidential ? Json(*host.confidential) : Json();
  for (size_t i = 0; i < hardware.gpus.size(); ++i) {
    const GpuSet& set = hardware.gpus[i];
    Json& entry = out["gpus"][i];
    add_facts(entry, *set.model);
    entry.update({{"driver", known(set.driver)},
                  {"mode", known(set.mode)},
                  {"cores", set.cores},
                  {"links", set.links},
                  {"device_files", set.device_files}});
  }
  return out;
}

Json job_json(const Job& job, const Outlook& outlook, const std::string& cluster) {
  return {{"id", job.id.text()},
          {"cluster", cluster},
          {"name", job.name},
          {"user", job.user},
          {"account", known(job.account)},
          {"partition", known(job.partition)},
          {"state", job.state},
          {"reason", known(job.reason)},
          {"submitted", known(job.submitted)},
          {"start", job.started ? range(job.started) : range(outlook.start)},
          {"finish", job.ended ? range(job.ended) : range(outlook.finish)},
          {"time_limit_s",
           job.time_limit && job.time_limit != kForever ? Json(job.time_limit->count()) : Json()},
          {"nodelist", known(job.nodes)},
          {"cpus", job.cpus},
          {"gpus", job.gpus},
          {"gpu", known(job.gpu)},
          {"constraint", known(job.constraint)},
          {"exit_code", job.exit_code ? Json(*job.exit_code) : Json()},
          {"output", job.started && !job.output.empty() ? Json(expand_file_pattern(job.output, job))
                                                        : Json()}};
}

Json scenario_json(const Scenario& scenario) {
  const Replay& run = scenario.replay;
  const auto percentile = [&](size_t percent) {
    return run.jobs > 0 ? Json(run.wait_percentiles[percent].count()) : Json();
  };
  const auto mean = [&](double value) { return run.jobs > 0 ? Json(value) : Json(); };
  Json out = {{"name", scenario.name},
              {"choose", strategy_word(scenario.strategy)},
              {"jobs", run.jobs},
              {"mean_wait_s", mean(run.mean_wait)},
              {"median_wait_s", percentile(50)},
              {"p90_wait_s", percentile(90)},
              {"mean_turnaround_s", mean(run.mean_turnaround)},
              {"mean_lost_s", mean(run.mean_lost)},
              {"span_s", run.span.count()},
              {"gpu_utilisation", known(run.gpu_utilisation)},
              {"cpu_utilisation", run.cpu_utilisation},
              {"gpus", Json::array()},
              {"never_run", scenario.never_run}};
  for (const ModelUse& use : run.models) {
    out["gpus"].push_back({{"model", use.gpu},
                           {"count", use.count},
                           {"jobs", use.jobs},
                           {"gpu_hours", use.gpu_hours},
                           {"utilisation", use.utilisation}});
  }
  return out;
}

/// Prints {"key": [...]} one item at a time, so that a long list is never held as a tree.
class ListPrinter {
 public:
  explicit ListPrinter(const std::string& key) : text_("{\"" + key + "\":[") {}

  void add(const Json& item) {
    if (!text_.ends_with('[')) text_.back() = ',';
    text_ += print(item);
  }
  /// `more` are further keys.
  std::string finish(const Json& more = {}) {
    if (text_.ends_with('\n')) text_.pop_back();
    return std::move(text_) + (more.empty() ? "]}\n" : "]," + print(more).substr(1));
  }

 private:
  std::string text_;
};

}  // namespace

std::string fit_json(const std::vector<FitReport>& reports) {
  const bool feasible = std::ranges::any_of(reports, &FitReport::feasible);
  Json out = {{"feasible", feasible},      {"request", reports.front().request},
              {"options", Json::array()},  {"ruled_out", Json::array()},
              {"conflict", Json::array()}, {"explanation", nullptr},
              {"fixes", Json::array()},    {"warnings", Json::array()},
              {"model", nullptr},          {"basis", Json::array()},
              {"added", Json::array()}};
  if (const Derivation& derivation = reports.front().derivation; !derivation.variants.empty()) {
    if (derivation.model) out["model"] = model_json(*derivation.model, derivation.variants[0].gpus);
    for (const AddedNeed& need : derivation.variants[0].added)
      out["added"].push_back({{"source", need.source}, {"need", need.term}, {"why", need.why}});
  }
  for (const FitReport& report : reports) {
    for (const FitOption& option : report.options)
      out["options"].push_back(option_json(option, report));
    for (const RuledOut& each : report.ruled_out) {
      out["ruled_out"].push_back({{"cluster", report.cluster},
                                  {"gpu", each.gpu},
                                  {"reason", each.reason},
                                  {"unknown", each.unknown}});
    }
    for (const std::string& warning : report.warnings) out["warnings"].push_back(warning);
    for (const std::string& line : report.basis) out["basis"].push_back(line);
    if (feasible) continue;
    if (out["conflict"].empty()) {
      out["conflict"] = report.conflict;
      out["explanation"] = report.explanation;
    }
    for (const Fix& fix : report.fixes) {
      out["fixes"].push_back({{"cluster", report.cluster},
                              {"args", fix.args},
                              {"change", fix.change},
                              {"gives", fix.gives}});
    }
  }
  return print(out);
}

std::string pools_json(const std::vector<PoolView>& views) {
  constexpr auto kAims = std::to_array({"", "jobs", "asked", "return"});
  Json pools = Json::array();
  for (const PoolView& view : views) {
    Json hosts = Json::array();
    for (size_t i = 0; i < view.hosts.size(); ++i) {
      const PoolHost& host = view.state.hosts[i];
      hosts.push_back({{"name", view.hosts[i]},
                       {"gpus", host.attached},
                       {"at_rest", host.home},
                       {"planned", view.plan.layout[i]},
                       {"jobs", host.runs.size()},
                       {"remark", known(view.remarks[i])}});
    }
    Strings ids;
    for (const JobId& id : view.served()) ids.push_back(id.text());
    pools.push_back({{"name", view.name},
                     {"gpu", known(view.gpu)},
                     {"loose", view.state.loose},
                     {"hosts", hosts},
                     {"moves", view.plan.moves},
                     {"aim", known(std::string(kAims.at(static_cast<size_t>(view.aim))))},
                     {"jobs", ids},
                     {"due", known(view.due)}});
  }
  return print({{"pools", pools}});
}

std::string study_json(const Study& study) {
  Json out = {{"jobs", Json::array()}, {"skipped", Json::array()}};
  for (const StudyRun& run : study.runs) {
    out["jobs"].push_back({{"id", run.id ? Json(run.id->text()) : Json()},
                           {"gpu", run.gpu},
                           {"gpus", run.gpus},
                           {"arch", known(run.arch)},
                           {"partitions", run.partitions},
                           {"account", known(run.account)},
                           {"command", known(run.command)},
                           {"error", known(run.failure)}});
  }
  for (const RuledOut& each : study.skipped)
    out["skipped"].push_back({{"gpu", each.gpu}, {"reason", each.reason}});
  return print(out);
}

std::string binary_json(const BinaryReport& report) {
  constexpr auto kAnswers = std::to_array({"yes", "unknown", "no"});
  Json out = {{"path", report.binary.path},
              {"arch", known(report.binary.arch)},
              {"targets", report.binary.code.targets()},
              {"runs_on", report.runs_on},
              {"verdicts", Json::array()}};
  for (const BinaryVerdict& each : report.verdicts) {
    out["verdicts"].push_back({{"runs", kAnswers.at(static_cast<size_t>(each.runs))},
                               {"gpu", known(each.gpu)},
                               {"arch", known(each.arch)},
                               {"nodes", each.nodes},
                               {"why", known(each.why)}});
  }
  return print(out);
}

std::string build_json(const BuildReport& report) {
  Json builds = Json::array();
  const Compiler none;
  for (const Recipe& each : report.recipes) {
    const Compiler& compiler = each.compiler != nullptr ? *each.compiler : none;
    builds.push_back({{"gpus", each.gpus},
                      {"arch", known(each.arch)},
                      {"backend", known(each.backend)},
                      {"targets", each.targets},
                      {"toolkit", known(each.toolkit)},
                      {"compiler", known(each.command)},
                      {"version", known(compiler.version)},
                      {"module", known(compiler.module)},
                      {"flags", each.flags},
                      {"cmake", each.cmake},
                      {"build_on", known(each.build_on)},
                      {"notes", known(compiler.notes)},
                      {"problems", each.problems}});
  }
  return print({{"builds", builds}, {"warnings", report.notes}});
}

std::string gpus_json(const std::vector<Survey>& surveys) {
  ListPrinter list("gpus");
  for (const Survey& survey : surveys) {
    for (const GpuSummary& gpu : summarise_gpus(survey)) {
      Json out = {{"model", gpu.model->name},
                  {"cluster", survey.cluster.name},
                  {"count", gpu.count},
                  {"free", gpu.free},
                  {"out_of_service", gpu.out_of_service},
                  {"dead", gpu.dead},
                  {"stand_in", gpu.stand_in},
                  {"usable", gpu.usable},
                  {"accounts", gpu.accounts},
                  {"partitions", gpu.partitions},
                  {"ssh_nodes", gpu.ssh_nodes},
                  {"pools", gpu.pools},
                  {"nodes", gpu.nodes}};
      add_facts(out, *gpu.model);
      list.add(out);
    }
  }
  return list.finish();
}

std::string catalogue_json(const GpuCatalogue& catalogue) {
  ListPrinter list("gpus");
  for (const GpuSpec& spec : catalogue.specs()) {
    Json out = {{"id", spec.id}, {"model", spec.name}};
    add_facts(out, {spec.name, {spec}});
    out["fp8_tensor_tflops"] = known(spec.fp8_tensor_tflops);
    out["fp64_tensor_tflops"] = known(spec.fp64_tensor_tflops);
    out["cores"] = known(spec.cores);
    out["tensor_cores"] = known(spec.tensor_cores);
    out["rt_cores"] = known(spec.rt_cores);
    out["abilities"] = spec.abilities ? Json(*spec.abilities) : Json();
    out["mig"] = spec.mig_profiles;
    out["source"] = known(spec.source);
    list.add(out);
  }
  return list.finish();
}

std::string nodes_json(const std::vector<Survey>& surveys) {
  ListPrinter list("nodes");
  for (const Survey& survey : surveys) {
    const auto partitions = survey.cluster.partitions_by_node();
    for (const auto& entry : survey.nodes) {
      const Node& node = survey.cluster.nodes[entry.first];
      Json shown = node_json(node, partitions[entry.first], survey.cluster.name);
      if (survey.in_full) shown = with_topology(std::move(shown), *node.hardware);
      list.add(shown);
    }
  }
  return list.finish();
}

std::string discovery_json(const Cluster& found, const Strings& problems) {
  ListPrinter list("nodes");
  for (const Node& node : found.nodes)
    list.add(with_topology(node_json(node, {}, ""), *node.hardware));
  return list.finish({{"problems", problems}, {"warnings", found.warnings}});
}

std::string check_json(const CheckReport& report) {
  ListPrinter list("findings");
  const auto side = [](const Statement& each) {
    return Json{{"place", each.place}, {"says", each.says}};
  };
  for (const Finding& each : report.findings) {
    list.add({{"kind", each.kind},
              {"summary", each.summary},
              {"sources", Json::array({side(each.first), side(each.second)})},
              {"remedy", each.remedy}});
  }
  return list.finish({{"compared", report.compared}, {"failures", report.failures}});
}

std::string jobs_json(const std::vector<JobList>& clusters) {
  ListPrinter list("jobs");
  Json basis = Json::array();
  Json comparisons = Json::array();
  for (const JobList& each : clusters) {
    for (const ComparedRuns& runs : compare_runs(each.jobs)) {
      Json items = Json::array();
      for (const Job* job : runs)
        items.push_back({{"id", job->id.text()},
                         {"gpu", job->gpu},
                         {"speed", known(relative_speed(*job, runs))}});
      comparisons.push_back({{"name", runs.front()->name}, {"runs", items}});
    }
    for (size_t i = 0; i < each.jobs.size(); ++i)
      list.add(job_json(each.jobs[i], each.outlooks[i], each.cluster));
    if (!each.basis.empty()) basis.push_back(each.basis);
  }
  return list.finish({{"basis", basis}, {"comparisons", comparisons}});
}

std::string why_json(const WhyReport& report) {
  Json out = job_json(report.job, report.outlook, "");
  out.erase("cluster");
  out.update({{"cause", report.cause},
              {"summary", report.summary},
              {"details", report.details},
              {"can_start", report.can_start ? Json(*report.can_start) : Json()},
              {"blockers", Json::array()},
              {"suggestions", Json::array()},
              {"basis", report.basis}});
  for (const JobId& id : report.blockers) out["blockers"].push_back(id.text());
  for (const Suggestion& each : report.suggestions) {
    out["suggestions"].push_back({{"args", each.flags},
                                  {"command", known(each.command)},
                                  {"effect", known(each.effect)},
                                  {"saves_s", seconds(each.saves)},
                                  {"start", range(each.start)}});
  }
  return print(out);
}

std::string simulation_json(const Simulation& simulation) {
  Json out = scenario_json(simulation.scenarios.front());
  out.update({{"unreadable_lines", simulation.unreadable_lines},
              {"unfinished", simulation.unfinished},
              {"recorded_mean_wait_s", known(simulation.recorded_mean_wait)},
              {"scenarios", Json::array()},
              {"backtest", nullptr},
              {"warnings", simulation.warnings}});
  for (const Scenario& each : simulation.scenarios) out["scenarios"].push_back(scenario_json(each));
  if (const auto& score = simulation.backtest) {
    const auto scored = [&](double value) { return score->forecasts > 0 ? Json(value) : Json(); };
    out["backtest"] = {{"moments", score->moments},
                       {"forecasts", score->forecasts},
                       {"unknown", score->unknown},
                       {"mean_error_s", scored(score->mean_error)},
                       {"median_error_s", scored(score->median_error)},
                       {"constant_error_s", scored(score->constant_error)},
                       {"inside_range", scored(score->inside_range)}};
  }
  return print(out);
}

std::string cancelled_json(const Cancelled& cancelled) {
  Json out = {{"cancelled", Json::array()}, {"already_ended", Json::array()}};
  for (const JobId& id : cancelled.ids) out["cancelled"].push_back(id.text());
  for (const Job& job : cancelled.already_ended) out["already_ended"].push_back(job.id.text());
  return print(out);
}

std::string ids_json(const std::string& key, const std::vector<JobId>& ids) {
  ListPrinter list(key);
  for (const JobId& id : ids) list.add(id.text());
  return list.finish();
}

std::string usage_json(const std::vector<UsageReport>& reports) {
  ListPrinter list("usage");
  for (const UsageReport& report : reports) {
    for (const UsageRow& row : report.rows) {
      list.add({{"cluster", report.cluster},
                {"since", iso_time(report.since)},
                {"user", row.user},
                {"account", known(row.account)},
                {"gpu", known(row.gpu)},
                {"jobs", row.jobs},
                {"gpu_hours", row.gpu_hours},
                {"cpu_hours", row.cpu_hours}});
    }
  }
  return list.finish();
}

std::string reservations_json(const std::vector<Cluster>& clusters) {
  ListPrinter list("reservations");
  for (const Cluster& cluster : clusters) {
    for (const Reservation& each : cluster.reservations) {
      list.add({{"cluster", cluster.name},
                {"name", each.name},
                {"start", iso_time(each.start)},
                {"end", iso_time(each.end)},
                {"nodes", each.nodes},
                {"gpus", each.gpus > 0 ? Json(each.gpus) : Json()},
                {"users", each.users},
                {"accounts", each.accounts}});
    }
  }
  return list.finish();
}

std::string object_json(const std::vector<std::pair<std::string, std::string>>& fields) {
  Json out = Json::object();
  for (const auto& [key, value] : fields) out[key] = value;
  return print(out);
}

}  // namespace hetq
