#include "app/post_mortem.hpp"

#include <fmt/format.h>

#include <csignal>

#include "app/improvements.hpp"
#include "app/jobs.hpp"

namespace hetq {
namespace {

constexpr int kSignalled = 128;

/// What programs print, in lower case. The first sign that is there counts.
constexpr auto kSigns = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"of gpu memory, and had declared", "gpu-share"},
    {"cuda out of memory", "gpu-memory"},
    {"cuda error: out of memory", "gpu-memory"},
    {"cuda_error_out_of_memory", "gpu-memory"},
    {"cudaerrormemoryallocation", "gpu-memory"},
    {"cublas_status_alloc_failed", "gpu-memory"},
    {"hip out of memory", "gpu-memory"},
    {"hip error: out of memory", "gpu-memory"},
    {"hiperroroutofmemory", "gpu-memory"},
    {"oom when allocating tensor", "gpu-memory"},
    {"resource_exhausted: out of memory", "gpu-memory"},
    {"cupy.cuda.memory.outofmemoryerror", "gpu-memory"},
    {"no kernel image", "no-kernel-image"},
    {"cuda_error_no_binary_for_gpu", "no-kernel-image"},
    {"cudaerrornokernelimagefordevice", "no-kernel-image"},
    {"hiperrornobinaryforgpu", "no-kernel-image"},
    {"invalid device function", "no-kernel-image"},
    {"exec format error", "wrong-architecture"},
    {"cannot execute binary file", "wrong-architecture"},
    {"illegal instruction", "wrong-cpu"},
    {"oom-kill", "host-memory"},
    {"oom_kill", "host-memory"},
    {"exceeded job memory limit", "host-memory"},
    {"std::bad_alloc", "host-memory"},
    {"memoryerror", "host-memory"},
    {"cannot allocate memory", "host-memory"},
});

/// The last lines of both streams, as far as they can be read.
std::string end_of_output(Engine& engine, const Job& job) {
  constexpr size_t kLines = 200;
  constexpr size_t kMostBytes = size_t{1} << 20;
  std::string text;
  const auto keep_end = [&](std::string_view piece) {
    text += piece;
    if (text.size() > 2 * kMostBytes) text.erase(0, text.size() - kMostBytes);
  };
  static_cast<void>(read_log(engine, job.id, {false, false, kLines}, keep_end));
  if (!job.error.empty() && job.error != job.output)
    static_cast<void>(read_log(engine, job.id, {true, false, kLines}, keep_end));
  return text;
}

class Examiner {
 public:
  Examiner(WhyReport& report, const Cluster& cluster)
      : report_(report), job_(report.job), cluster_(cluster) {
    const Casting casting(cluster, {}, report.now);
    model_ = casting.model_of(job_);
    const std::vector<size_t> nodes = casting.nodes_in(job_.nodes);
    if (!nodes.empty()) hardware_ = cluster.nodes[nodes.front()].hardware.get();
    nodes_ = std::max<int64_t>(1, std::ssize(nodes));
  }

  void run(std::string_view output) {
    const std::string text = job_.reason + "\n" + std::string(output);
    const std::string folded = lower(text);
    for (const auto& [sign, cause] : kSigns) {
      const size_t at = folded.rfind(sign);
      if (at == std::string::npos) continue;
      const size_t line =
          std::max<size_t>(folded.rfind('\n', at) + 1, std::max<size_t>(at, 100) - 100);
      report_.details.push_back(fmt::format(
          "It says: {}", trim(cut(std::string_view(text).substr(line, 240), '\n').first)));
      report_.cause = cause;
      break;
    }
    // The engine's own verdict outweighs what a program may have recovered from.
    if (job_.state == "OUT_OF_MEMORY" && report_.cause != "gpu-share")
      report_.cause = "host-memory";
    if (job_.state == "TIMEOUT") report_.cause = "timeout";
    if (report_.cause.empty() && job_.exit_code == kSignalled + SIGILL) report_.cause = "wrong-cpu";
    const std::map<std::string, void (Examiner::*)()> explainers = {
        {"timeout", &Examiner::timed_out},
        {"host-memory", &Examiner::lacked_memory},
        {"gpu-share", &Examiner::overran_share},
        {"gpu-memory", &Examiner::lacked_gpu_memory},
        {"no-kernel-image", &Examiner::lacked_kernel},
        {"wrong-architecture", &Examiner::wrong_architecture},
        {"wrong-cpu", &Examiner::wrong_cpu},
        {"", &Examiner::failed}};
    if (report_.cause.empty() && !trim(output).empty()) {
      const std::string_view all = trim(output);
      report_.details.push_back(
          fmt::format("Its last line: {}", trim(all.substr(all.rfind('\n') + 1)).substr(0, 240)));
    }
    (this->*explainers.at(report_.cause))();
  }

 private:
  void ask_for(std::string_view option, const std::string& value, std::string effect) {
    report_.suggestions.push_back({{fmt::format("--{}={}", option, value)}, "", std::move(effect)});
  }

  [[nodiscard]] std::string gpu_name() const {
    return model_ != nullptr ? "the " + model_->name : "its GPU";
  }

  void timed_out() {
    const Duration limit =
        job_.time_limit.value_or(job_.ended.value_or(Time()) - job_.started.value_or(Time()));
    report_.summary = "ran out of time, at its limit of " + duration_words(limit);
    const Partition* own = cluster_.find_partition(job_.partition);
    const Duration most = own != nullptr ? own->max_time : kForever;
    if (limit < most)
      return ask_for("time", duration_flag(std::min(2 * limit, most)),
                     2 * limit <= most ? "twice as long" : "the most that its partition allows");
    report_.details.push_back(fmt::format(
        "Partition {} allows no longer. Have the job save checkpoints, and submit it in parts.",
        job_.partition));
    for (const Partition& other : cluster_.partitions) {
      const auto has_gpus = [&](size_t node) {
        return cluster_.nodes[node].hardware->gpu_count() * nodes_ >= job_.gpus;
      };
      if (other.max_time <= most || other.by_request_only || !other.up ||
          std::ranges::none_of(other.nodes, has_gpus))
        continue;
      ask_for("partition", other.name, "it allows " + duration_words(other.max_time));
      report_.suggestions.back().flags.push_back(
          "--time=" + duration_flag(std::min(2 * limit, other.max_time)));
    }
  }

  void lacked_memory() {
    const Bytes had = Bytes::mib(job_.memory.in_mib() / nodes_);
    report_.summary = "ran out of host memory, not GPU memory";
    if (had == Bytes()) return report_.details.emplace_back("Ask for more with --mem."), void();
    report_.summary +=
        fmt::format(": it had {}{}", memory_words(had), nodes_ > 1 ? " on each node" : "");
    Bytes most;
    for (const Hardware* hardware : cluster_.hardware_classes()) {
      if (hardware->gpu_count() * nodes_ >= job_.gpus) most = std::max(most, hardware->memory);
    }
    if (had >= most) return report_.details.emplace_back("No node here has more."), void();
    ask_for("mem", memory_flag(std::min(had * 2, most)),
            had * 2 <= most ? "twice as much" : "all that the largest node has");
  }

  void overran_share() {
    report_.cause = "gpu-memory";
    report_.summary = "used more of a shared GPU's memory than it had declared";
    if (job_.request->gpu_share)
      ask_for("share-gpu", memory_flag(*job_.request->gpu_share * 2), "twice as much");
    ask_for("gpus", "1", "a whole GPU, in place of --share-gpu");
  }

  /// The names of the cluster's models that pass, by the value that `key` gives them.
  template <typename Key>
  [[nodiscard]] auto models_by(Key key) const {
    std::map<decltype(key(GpuModel())), Strings> models;
    for (const Hardware* hardware : cluster_.hardware_classes()) {
      for (const GpuSet& set : hardware->gpus) add_unique(models[key(*set.model)], set.model->name);
    }
    return models;
  }

  void lacked_gpu_memory() {
    const auto had = vram_bounds(model_);
    report_.summary =
        fmt::format("ran out of GPU memory on {}{}. --mem does not help with that", gpu_name(),
                    had ? fmt::format(", which has {} GB", model_->span(&GpuSpec::vram_gb)) : "");
    const auto size_of = [](const GpuModel& model) {
      return vram_bounds(&model).value_or(std::pair(0, 0)).first;
    };
    for (const auto& [size, names] : models_by(size_of)) {
      if (had && size > had->second && report_.suggestions.size() < 2)
        ask_for("constraint", fmt::format("vram>={}G", size),
                in_words(names, "or") + ", or larger");
    }
    if (!report_.suggestions.empty()) return;
    report_.details.push_back(fmt::format(
        "{} A smaller batch, or splitting the work over several GPUs, needs less.",
        had ? "No GPU here is known to be larger." : "`hetq gpus` shows each model's size."));
  }

  void lacked_kernel() {
    const auto target_of = [](const GpuModel& model) { return model.shared(&GpuSpec::target); };
    const std::string target = model_ != nullptr ? target_of(*model_) : "";
    report_.summary =
        fmt::format("has no code for {}{}", gpu_name(), target.empty() ? "" : " (" + target + ")");
    report_.details.push_back(
        target.empty()
            ? "Rebuild it for that GPU."
            : fmt::format("Rebuild it with {}={}, or install a build that has that.",
                          target.starts_with("sm_") ? "-arch" : "--offload-arch", target));
    for (const auto& [other, names] : models_by(target_of)) {
      if (!other.empty() && other != target && other.substr(0, 2) == target.substr(0, 2))
        ask_for("constraint", "target=" + other, "if it was built for " + in_words(names, "or"));
    }
  }

  void wrong_architecture() {
    const std::string arch = hardware_ != nullptr ? hardware_->host.arch : "";
    report_.summary = fmt::format("was built for another CPU architecture than {}'s{}", job_.nodes,
                                  arch.empty() ? "" : ", " + arch);
    report_.details.emplace_back(
        "Rebuild it on such a node. A script that has no #! line fails in the same way.");
    Strings others;
    for (const Hardware* hardware : cluster_.hardware_classes()) {
      if (!hardware->host.arch.empty() && hardware->host.arch != arch)
        add_unique(others, hardware->host.arch);
    }
    for (const std::string& other : others)
      ask_for("constraint", "arch=" + other, "if it was built for that");
  }

  void wrong_cpu() {
    const std::string uarch = hardware_ != nullptr ? hardware_->host.uarch : "";
    report_.summary = fmt::format("used an instruction that the CPU of {} lacks", job_.nodes);
    report_.details.emplace_back("Rebuild it there, or without -march=native.");
    if (!uarch.empty()) ask_for("constraint", "uarch!=" + uarch, "another kind of CPU");
  }

  void failed() {
    constexpr int kNotFound = 127;
    const int code = job_.exit_code.value_or(0);
    report_.cause = "failed";
    report_.summary = code > kSignalled ? fmt::format("was killed by signal {}", code - kSignalled)
                                        : fmt::format("failed with exit status {}", code);
    if (code == kNotFound) report_.summary += ": a command was not found";
    if (!job_.reason.empty() && job_.reason != "NonZeroExitCode")
      report_.details.push_back("The engine says: " + job_.reason);
  }

  WhyReport& report_;
  const Job& job_;
  const Cluster& cluster_;
  const GpuModel* model_ = nullptr;
  const Hardware* hardware_ = nullptr;
  int64_t nodes_ = 1;
};

}  // namespace

void explain_end(WhyReport& report, const Cluster& cluster, Engine& engine) {
  const Job& job = report.job;
  const std::string again =
      fmt::format(", through no fault of its own. `hetq retry {}` runs it again", job.id.text());
  const std::map<std::string, std::pair<std::string, std::string>> plain_ends = {
      {"COMPLETED", {"completed", "has completed"}},
      {"CANCELLED", {"cancelled", "was cancelled" + (job.reason.empty() ? "" : ": " + job.reason)}},
      {"DEADLINE", {"cancelled", "could not finish by its deadline"}},
      {"PREEMPTED", {"preempted", "was preempted" + again}},
      {"NODE_FAIL", {"node-failure", "lost its node" + again}},
      {"BOOT_FAIL", {"node-failure", "had a node that did not boot" + again}}};
  if (const auto plain = plain_ends.find(job.state); plain != plain_ends.end()) {
    std::tie(report.cause, report.summary) = plain->second;
    return;
  }
  // A snapshot's paths are another machine's.
  Examiner(report, cluster).run(engine.runs_jobs() ? end_of_output(engine, job) : "");
}

}  // namespace hetq
