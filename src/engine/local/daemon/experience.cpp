#include "engine/local/daemon/experience.hpp"

#include "advise/workloads.hpp"
#include "site/workload_file.hpp"
#include "slurmtext/options.hpp"
#include "sys/file.hpp"

namespace hetq {

Experience::Experience(const Inventory& inventory, JobTable& table)
    : inventory_(inventory), table_(table), models_(inventory.cluster.gpu_models()) {}

void Experience::load(const std::string& speeds_text) {
  speeds_text_ = speeds_text;
  Result<SpeedTable> speeds =
      speeds_text.empty()
          ? SpeedTable()
          : SpeedTable::read(speeds_text, inventory_.speeds_path, inventory_.cluster);
  warnings_ =
      speeds ? Strings() : Strings{"the table of speeds is not used: " + describe(speeds.error())};
  run_times_.emplace(std::move(speeds).value_or(SpeedTable()));
  for (const JobKey key :
       table_.store().last_ended(kJobsLearnedFrom).value_or(std::vector<JobKey>())) {
    if (const auto job = table_.get(key)) learn(*job);
  }
}

Strings Experience::add_expectations(Terms& terms, const Spec& spec) {
  if (models_.size() < 2 || spec.size.gpus == 0 || !terms.demand) return {};
  const std::string text = read_file(inventory_.speeds_path).value_or("");
  if (!run_times_ || text != speeds_text_) load(text);
  const bool soonest = wants_soonest(*terms.demand);
  const JobKind kind{terms.user, terms.name, spec.size.gpus, spec.limit};
  const Cluster& cluster = inventory_.cluster;
  if (const std::string name = value_of(settings_of(spec.flags), "for"); !name.empty()) {
    const auto workload = workloads_of(cluster).and_then(
        [&](const auto& profiles) { return find_workload(name, profiles); });
    if (workload)
      run_times_->assume(kind, {estimated_slowdowns(*workload, cluster, kind.gpus, kind.gpus)});
  }
  hetq::add_expectations(terms, *run_times_->estimate(kind, true), soonest);
  return soonest ? warnings_ : Strings();
}

void Experience::learn(const JobRecord& ended) {
  const Run& run = ended.run;
  if (!run_times_ || !run.started || !ended.outcome.ended || run.nodes.front().gpus.empty()) return;
  const auto spec = table_.spec(ended.spec);
  const auto options = spec ? read_job_options((*spec)->flags) : Failure(spec.error());
  if (!options) return;
  const auto model =
      std::ranges::find(models_, run.nodes.front().gpus.front().model, &GpuModel::name);
  run_times_->learn({(*spec)->owner.user, options->control.name, (*spec)->size.gpus, run.limit},
                    *ended.outcome.ended - *run.started, model != models_.end() ? *model : nullptr,
                    ended.outcome.state == JobState::kCompleted, (*spec)->submitted);
}

}  // namespace hetq
