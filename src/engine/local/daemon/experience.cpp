#include "engine/local/daemon/experience.hpp"

#include "sys/file.hpp"

namespace hetq {

Experience::Experience(const Inventory& inventory, JobTable& table)
    : inventory_(inventory), table_(table) {
  for (const Hardware* hardware : inventory.cluster.hardware_classes()) {
    for (const GpuSet& set : hardware->gpus) add_unique(models_, set.model.get());
  }
}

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
  hetq::add_expectations(
      terms, *run_times_->estimate({terms.user, terms.name, spec.size.gpus, spec.limit}, true),
      soonest);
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
                    ended.outcome.state == JobState::kCompleted);
}

}  // namespace hetq
