#include "web/metrics.hpp"

#include <fmt/format.h>

#include <array>

#include "slurmtext/control_text.hpp"

namespace hetq::web {
namespace {

enum Metric : size_t { kStale, kReadAt, kReads, kGpus, kNodeGpus, kNodeFree, kNodes, kJobs };

constexpr auto kMetrics = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"hetq_stale", "1 if the other figures are out of date."},
    {"hetq_read_timestamp_seconds", "When the cluster last answered."},
    {"hetq_reads_total", "Attempts to read the cluster."},
    {"hetq_gpus", "GPUs by model and state. Those of dead nodes do not count."},
    {"hetq_node_gpus", "GPUs of one model on one node."},
    {"hetq_node_gpus_free", "Those of them that a job could be given."},
    {"hetq_nodes", "Nodes by state."},
    {"hetq_jobs", "Jobs that wait or run. Each task of an array counts."},
});

/// Values by labels. Those with equal labels add up, since a series may appear only once.
using Series = std::array<std::map<std::string, int64_t>, kMetrics.size()>;

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format(",{}=\"", name);
  for (const char c : printable(value)) text.append(c == '\\' || c == '"' ? 1 : 0, '\\') += c;
  return text + '"';
}

void add_cluster(Series& series, const std::string& cluster, const Reading& reading) {
  series[kReadAt][cluster] = reading.read_at.time_since_epoch().count();
  for (const GpuSummary& gpu : summarise_gpus(*reading.survey)) {
    const std::string model = cluster + label("model", gpu.model->name);
    series[kGpus][model + label("state", "free")] += gpu.free;
    series[kGpus][model + label("state", "busy")] += gpu.count - gpu.free - gpu.out_of_service;
    series[kGpus][model + label("state", "out_of_service")] += gpu.out_of_service;
  }
  for (const Node& node : reading.survey->cluster.nodes) {
    ++series[kNodes][cluster + label("state", node.state_word())];
    for (size_t set = 0; set < node.hardware->gpus.size(); ++set) {
      const std::string labels =
          cluster + label("node", node.name) + label("model", node.hardware->gpus[set].model->name);
      series[kNodeGpus][labels] += node.gpus_in(set);
      series[kNodeFree][labels] += node.free_gpus(set);
    }
  }
  int64_t& pending = series[kJobs][cluster + label("state", "pending")];
  int64_t& running = series[kJobs][cluster + label("state", "running")];
  for (const Job& job : reading.still->queue()) {
    if (!job.finished())
      (job.pending() ? pending : running) += static_cast<int64_t>(task_count(job.id));
  }
}

}  // namespace

std::string metrics_text(const std::vector<Reading>& readings, Time now, Duration interval) {
  Series series;
  for (const Reading& reading : readings) {
    const std::string cluster = label("cluster", reading.name).substr(1);
    series[kStale][cluster] = reading.is_stale(now, interval) ? 1 : 0;
    series[kReads][cluster] = reading.attempts;
    if (reading.still) add_cluster(series, cluster, reading);
  }
  std::string text;
  for (size_t metric = 0; metric < kMetrics.size(); ++metric) {
    const auto [name, help] = kMetrics[metric];
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help,
                        metric == kReads ? "counter" : "gauge");
    for (const auto& [labels, value] : series[metric])
      text += fmt::format("{}{{{}}} {}\n", name, labels, value);
  }
  return text;
}

}  // namespace hetq::web
