#include "engine/still.hpp"

namespace hetq {

Result<std::shared_ptr<Still>> Still::of(Engine& engine) {
  auto still = std::make_shared<Still>();
  Cluster& cluster = still->cluster_ = HETQ_TRY(engine.cluster(Detail::kAccess));
  still->queue_ = HETQ_TRY(engine.jobs({.live = true}));
  still->now_ = engine.now();
  engine.read_limits(cluster);
  still->history_ = engine.history(cluster, false);
  still->speaks_slurm_ = engine.speaks_slurm();
  still->speeds_path_ = engine.speeds_path();
  still->warnings_ = std::exchange(cluster.warnings, {});
  cluster.user.reset();
  return still;
}

std::vector<Job> Still::history(Cluster& /*cluster*/, bool only_own) {
  return only_own ? std::vector<Job>() : history_;
}

void Still::drop_reasons() {
  for (Node& node : cluster_.nodes) {
    node.reason.clear();
    node.notes.clear();
    for (GpuNote& note : node.gpu_notes) note.reason.clear();
  }
}

}  // namespace hetq
