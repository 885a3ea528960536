#include "slurmtext/flags.hpp"

#include <array>

namespace hetq {
namespace {

/// One bit for each SlurmCommand that takes the option.
enum class Takers { kBatch = 1, kRun = 2, kLaunchers = 3, kAlloc = 4, kWaiters = 6, kAll = 7 };

struct Flag {
  OptionSpec spec;
  Takers takers;
  LocalUse local;
};

using enum Arity;
using enum LocalUse;
using enum Takers;

/// Options that are newer than Slurm 22.05 are matched only in full.
constexpr auto kFlags = std::to_array<Flag>({
    {{"accel-bind", 0, kRequired}, kRun, kHint},
    {{"account", 'A', kRequired}, kAll, kHonoured},
    {{"acctg-freq", 0, kRequired}, kAll, kHint},
    {{"array", 'a', kRequired}, kBatch, kHonoured},
    {{"batch", 0, kRequired}, kBatch, kRefused},
    {{"batch", 0, kRequired, true}, kWaiters, kRefused},
    {{"context", 0, kRequired, true}, kAll, kRefused},
    {{"bb", 0, kRequired}, kAll, kRefused},
    {{"bbf", 0, kRequired}, kAll, kRefused},
    {{"bcast", 0, kOptional}, kRun, kRefused},
    {{"bcast-exclude", 0, kRequired}, kRun, kRefused},
    {{"begin", 'b', kRequired}, kAll, kHonoured},
    {{"bell", 0, kNone}, kAlloc, kHint},
    {{"chdir", 'D', kRequired}, kAll, kHonoured},
    {{"cluster", 0, kRequired}, kAll, kHonoured},
    {{"cluster-constraint", 0, kRequired}, kAll, kRefused},
    {{"clusters", 'M', kRequired}, kAll, kHonoured},
    {{"comment", 0, kRequired}, kAll, kHonoured},
    {{"compress", 0, kOptional}, kRun, kRefused},
    {{"consolidate-segments", 0, kNone, true}, kAll, kRefused},
    {{"constraint", 'C', kRequired}, kAll, kHonoured},
    {{"container", 0, kRequired}, kAll, kRefused},
    {{"container-id", 0, kRequired, true}, kAll, kRefused},
    {{"contiguous", 0, kNone}, kAll, kHint},
    {{"core-spec", 'S', kRequired}, kAll, kRefused},
    {{"cores-per-socket", 0, kRequired}, kAll, kHint},
    {{"cpu-bind", 0, kRequired}, kRun, kHint},
    {{"cpu-freq", 0, kRequired}, kAll, kHint},
    {{"cpu_bind", 0, kRequired}, kRun, kHint},
    {{"cpus-per-gpu", 0, kRequired}, kAll, kHonoured},
    {{"cpus-per-task", 'c', kRequired}, kAll, kHonoured},
    {{"deadline", 0, kRequired}, kAll, kRefused},
    {{"delay-boot", 0, kRequired}, kAll, kHint},
    {{"dependency", 'd', kRequired}, kAll, kHonoured},
    {{"disable-status", 'X', kNone}, kRun, kHint},
    {{"distribution", 'm', kRequired}, kAll, kHint},
    {{"epilog", 0, kRequired}, kRun, kRefused},
    {{"error", 'e', kRequired}, kLaunchers, kHonoured},
    {{"exact", 0, kNone}, kRun, kHonoured},
    {{"exclude", 'x', kRequired}, kAll, kHonoured},
    {{"exclusive", 0, kOptional}, kAll, kHonoured},
    {{"export", 0, kRequired}, kLaunchers, kHonoured},
    {{"export-file", 0, kRequired}, kBatch, kRefused},
    {{"external", 0, kNone, true}, kBatch, kRefused},
    {{"external-launcher", 0, kOptional, true}, kRun, kRefused},
    {{"extra", 0, kRequired, true}, kAll, kRefused},
    {{"extra-node-info", 'B', kRequired}, kAll, kHint},
    {{"get-user-env", 0, kOptional}, kBatch, kHint},
    {{"gid", 0, kRequired}, kAll, kRefused},
    {{"gpu-bind", 0, kRequired}, kAll, kHint},
    {{"gpu-freq", 0, kRequired}, kAll, kHint},
    {{"gpus", 'G', kRequired}, kAll, kHonoured},
    {{"gpus-per-node", 0, kRequired}, kAll, kHonoured},
    {{"gpus-per-socket", 0, kRequired}, kAll, kHonoured},
    {{"gpus-per-task", 0, kRequired}, kAll, kHonoured},
    {{"gres", 0, kRequired}, kAll, kHonoured},
    {{"gres-flags", 0, kRequired}, kAll, kHint},
    {{"help", 'h', kNone}, kAll, kHonoured},
    {{"het-group", 0, kRequired}, kRun, kRefused},
    {{"hint", 0, kRequired}, kAll, kHint},
    {{"hold", 'H', kNone}, kAll, kHonoured},
    {{"ignore-pbs", 0, kNone}, kBatch, kHonoured},
    {{"immediate", 'I', kOptional}, kWaiters, kHonoured},
    {{"input", 'i', kRequired}, kLaunchers, kHonoured},
    {{"interactive", 0, kNone}, kRun, kRefused},
    {{"job-name", 'J', kRequired}, kAll, kHonoured},
    {{"jobid", 0, kRequired}, kRun, kHonoured},
    {{"kill-on-bad-exit", 'K', kOptional}, kRun, kHonoured},
    {{"kill-on-invalid-dep", 0, kRequired}, kBatch, kHonoured},
    {{"label", 'l', kNone}, kRun, kHonoured},
    {{"licenses", 'L', kRequired}, kAll, kRefused},
    {{"mail-type", 0, kRequired}, kAll, kHint},
    {{"mail-user", 0, kRequired}, kAll, kHint},
    {{"mcs-label", 0, kRequired}, kAll, kHint},
    {{"mem", 0, kRequired}, kAll, kHonoured},
    {{"mem-bind", 0, kRequired}, kAll, kHint},
    {{"mem-per-cpu", 0, kRequired}, kAll, kHonoured},
    {{"mem-per-gpu", 0, kRequired}, kAll, kHonoured},
    {{"mincpus", 0, kRequired}, kAll, kHonoured},
    {{"mpi", 0, kRequired}, kRun, kHonoured},
    {{"msg-timeout", 0, kRequired}, kRun, kRefused},
    {{"multi-prog", 0, kNone}, kRun, kRefused},
    {{"network", 0, kRequired}, kAll, kHint},
    {{"nice", 0, kOptional}, kAll, kHonoured},
    {{"no-allocate", 'Z', kNone}, kRun, kRefused},
    {{"no-bell", 0, kNone}, kAlloc, kHonoured},
    {{"no-kill", 'k', kOptional}, kAll, kHint},
    {{"no-requeue", 0, kNone}, kBatch, kHonoured},
    {{"no-shell", 0, kNone}, kAlloc, kHonoured},
    {{"nodefile", 'F', kRequired}, kAll, kHonoured},
    {{"nodelist", 'w', kRequired}, kAll, kHonoured},
    {{"nodes", 'N', kRequired}, kAll, kHonoured},
    {{"ntasks", 'n', kRequired}, kAll, kHonoured},
    {{"ntasks-per-core", 0, kRequired}, kAll, kHint},
    {{"ntasks-per-gpu", 0, kRequired}, kAll, kHonoured},
    {{"ntasks-per-node", 0, kRequired}, kAll, kHonoured},
    {{"ntasks-per-socket", 0, kRequired}, kAll, kHint},
    {{"ntasks-per-tres", 0, kRequired}, kAll, kRefused},
    {{"oom-kill-step", 0, kOptional, true}, kAll, kRefused},
    {{"open-mode", 0, kRequired}, kLaunchers, kHonoured},
    {{"output", 'o', kRequired}, kLaunchers, kHonoured},
    {{"overcommit", 'O', kNone}, kAll, kHonoured},
    {{"overlap", 0, kOptional}, kRun, kHonoured},
    {{"oversubscribe", 's', kNone}, kAll, kHint},
    {{"pack-group", 0, kRequired}, kRun, kRefused},
    {{"parsable", 0, kNone}, kBatch, kHonoured},
    {{"partition", 'p', kRequired}, kAll, kHonoured},
    {{"power", 0, kRequired}, kAll, kHint},
    {{"prefer", 0, kRequired}, kAll, kHonoured},
    {{"preserve-env", 'E', kNone}, kRun, kHonoured},
    {{"priority", 0, kRequired}, kAll, kHint},
    {{"profile", 0, kRequired}, kAll, kHint},
    {{"prolog", 0, kRequired}, kRun, kRefused},
    {{"propagate", 0, kOptional}, kAll, kHint},
    {{"pty", 0, kNone}, kRun, kHonoured},
    {{"qos", 'q', kRequired}, kAll, kHint},
    {{"quiet", 'Q', kNone}, kAll, kHonoured},
    {{"quit-on-interrupt", 0, kNone}, kRun, kHint},
    {{"reboot", 0, kNone}, kAll, kRefused},
    {{"relative", 'r', kRequired}, kRun, kRefused},
    {{"requeue", 0, kNone}, kBatch, kHonoured},
    {{"reservation", 0, kRequired}, kAll, kHonoured},
    {{"resources", 0, kRequired, true}, kAll, kRefused},
    {{"resv-ports", 0, kOptional}, kRun, kRefused},
    {{"segment", 0, kRequired, true}, kAll, kHint},
    {{"send-libs", 0, kOptional}, kRun, kRefused},
    {{"signal", 0, kRequired}, kAll, kHonoured},
    {{"slurmd-debug", 0, kRequired}, kRun, kRefused},
    {{"sockets-per-node", 0, kRequired}, kAll, kHonoured},
    {{"spread-job", 0, kNone}, kAll, kHint},
    {{"spread-segments", 0, kNone, true}, kAll, kRefused},
    {{"stepmgr", 0, kNone, true}, kAll, kRefused},
    {{"switches", 0, kRequired}, kAll, kHint},
    {{"task-epilog", 0, kRequired}, kRun, kRefused},
    {{"task-prolog", 0, kRequired}, kRun, kRefused},
    {{"tasks-per-node", 0, kRequired}, kAll, kHonoured},
    {{"test-only", 0, kNone}, kAll, kHonoured},
    {{"thread-spec", 0, kRequired}, kAll, kRefused},
    {{"threads", 'T', kRequired}, kRun, kRefused},
    {{"threads-per-core", 0, kRequired}, kAll, kHonoured},
    {{"time", 't', kRequired}, kAll, kHonoured},
    {{"time-min", 0, kRequired}, kAll, kHonoured},
    {{"tmp", 0, kRequired}, kAll, kHint},
    {{"treewidth", 0, kRequired, true}, kRun, kRefused},
    {{"tres-bind", 0, kRequired, true}, kAll, kHint},
    {{"tres-per-task", 0, kRequired, true}, kAll, kRefused},
    {{"uid", 0, kRequired}, kAll, kRefused},
    {{"unbuffered", 'u', kNone}, kRun, kHonoured},
    {{"usage", 0, kNone}, kAll, kHonoured},
    {{"use-min-nodes", 0, kNone}, kAll, kHint},
    {{"verbose", 'v', kNone}, kAll, kHint},
    {{"version", 'V', kNone}, kAll, kHonoured},
    {{"wait", 'W', kNone}, kBatch, kHonoured},
    {{"wait", 'W', kRequired}, kRun, kHint},
    {{"wait-all-nodes", 0, kRequired}, kBatch, kHint},
    {{"wait-for-children", 0, kNone, true}, kRun, kRefused},
    {{"wckey", 0, kRequired}, kAll, kHonoured},
    {{"whole", 0, kNone}, kRun, kHonoured},
    {{"wrap", 0, kRequired}, kBatch, kHonoured},
    {{"x11", 0, kOptional}, kWaiters, kRefused},
});

constexpr auto kOwnOptions = std::to_array<OptionSpec>({
    {"on", 0, kRequired, true},
    {"site", 0, kRequired, true},
    {"json", 0, kNone, true},
    {"dry-run", 0, kNone, true},
    {"choose", 0, kRequired, true},
    {"speeds", 0, kRequired, true},
    {"share-gpu", 0, kRequired, true},
    {"for", 0, kRequired, true},
    {"model", 0, kRequired, true},
    {"dtype", 0, kRequired, true},
    {"context-length", 0, kRequired, true},
    {"batch-size", 0, kRequired, true},
    {"train", 0, kRequired, true},
    {"shard", 0, kRequired, true},
    {"binary", 0, kRequired, true},
    {"each", 0, kRequired, true},
    {"guide", 0, kNone, true},
});

/// The variables that bear on where or how a job runs. Slurm reads the others by itself.
struct Variable {
  std::string_view option;
  std::string_view for_sbatch;
  std::string_view for_srun;
};

constexpr auto kVariables = std::to_array<Variable>({
    {"account", "SBATCH_ACCOUNT", "SLURM_ACCOUNT"},
    {"array", "SBATCH_ARRAY_INX", ""},
    {"clusters", "SBATCH_CLUSTERS", "SLURM_CLUSTERS"},
    {"clusters", "SLURM_CLUSTERS", ""},
    {"constraint", "SBATCH_CONSTRAINT", "SLURM_CONSTRAINT"},
    {"container", "SBATCH_CONTAINER", "SRUN_CONTAINER"},
    {"cpus-per-gpu", "SBATCH_CPUS_PER_GPU", "SLURM_CPUS_PER_GPU"},
    {"cpus-per-task", "", "SRUN_CPUS_PER_TASK"},
    {"error", "SBATCH_ERROR", "SLURM_STDERRMODE"},
    {"exclusive", "SBATCH_EXCLUSIVE", "SLURM_EXCLUSIVE"},
    {"export", "SBATCH_EXPORT", "SRUN_EXPORT_ENV"},
    {"gpus", "SBATCH_GPUS", "SLURM_GPUS"},
    {"gpus-per-node", "SBATCH_GPUS_PER_NODE", "SLURM_GPUS_PER_NODE"},
    {"gpus-per-socket", "SBATCH_GPUS_PER_SOCKET", "SLURM_GPUS_PER_SOCKET"},
    {"gpus-per-task", "SBATCH_GPUS_PER_TASK", "SLURM_GPUS_PER_TASK"},
    {"gres", "SBATCH_GRES", "SLURM_GRES"},
    {"hint", "SBATCH_HINT", "SLURM_HINT"},
    {"ignore-pbs", "SBATCH_IGNORE_PBS", ""},
    {"input", "SBATCH_INPUT", "SLURM_STDINMODE"},
    {"job-name", "SBATCH_JOB_NAME", "SLURM_JOB_NAME"},
    {"mem", "SBATCH_MEM_PER_NODE", "SLURM_MEM_PER_NODE"},
    {"mem-per-cpu", "SBATCH_MEM_PER_CPU", "SLURM_MEM_PER_CPU"},
    {"mem-per-gpu", "SBATCH_MEM_PER_GPU", "SLURM_MEM_PER_GPU"},
    {"nodes", "", "SLURM_JOB_NUM_NODES"},
    {"no-requeue", "SBATCH_NO_REQUEUE", ""},
    {"ntasks", "", "SLURM_NTASKS"},
    {"ntasks-per-gpu", "", "SLURM_NTASKS_PER_GPU"},
    {"ntasks-per-node", "", "SLURM_NTASKS_PER_NODE"},
    {"open-mode", "SBATCH_OPEN_MODE", "SLURM_OPEN_MODE"},
    {"output", "SBATCH_OUTPUT", "SLURM_STDOUTMODE"},
    {"overcommit", "SBATCH_OVERCOMMIT", "SLURM_OVERCOMMIT"},
    {"overlap", "", "SLURM_OVERLAP"},
    {"partition", "SBATCH_PARTITION", "SLURM_PARTITION"},
    {"qos", "SBATCH_QOS", "SLURM_QOS"},
    {"reservation", "SBATCH_RESERVATION", "SLURM_RESERVATION"},
    {"signal", "SBATCH_SIGNAL", "SLURM_SIGNAL"},
    {"threads-per-core", "SBATCH_THREADS_PER_CORE", "SLURM_THREADS_PER_CORE"},
    {"time", "SBATCH_TIMELIMIT", "SLURM_TIMELIMIT"},
    {"wait", "SBATCH_WAIT", ""},
    {"wckey", "SBATCH_WCKEY", "SLURM_WCKEY"},
});

/// salloc's variables are sbatch's under another prefix.
bool sets(std::string_view name, const Variable& variable, SlurmCommand command) {
  if (command == SlurmCommand::kSrun) return name == variable.for_srun;
  if (command == SlurmCommand::kSbatch) return name == variable.for_sbatch;
  return name.starts_with("SALLOC_") && variable.for_sbatch.starts_with("SBATCH_") &&
         cut(name, '_').second == cut(variable.for_sbatch, '_').second;
}

bool takes(SlurmCommand command, const Flag& flag) {
  return (static_cast<int>(flag.takers) >> static_cast<int>(command) & 1) != 0;
}

}  // namespace

std::string_view command_name(SlurmCommand command) {
  return std::array{"sbatch", "srun", "salloc"}[static_cast<size_t>(command)];
}

OptionRules job_option_rules(SlurmCommand command) {
  OptionRules rules{{kOwnOptions.begin(), kOwnOptions.end()}, 0, true};
  for (const Flag& flag : kFlags) {
    if (takes(command, flag)) rules.specs.push_back(flag.spec);
  }
  return rules;
}

bool is_own_option(std::string_view name) {
  return std::ranges::any_of(kOwnOptions,
                             [&](const OptionSpec& spec) { return spec.name == name; });
}

void claim_model_options(Settings& settings) {
  for (Setting& setting : settings) {
    if (setting.source == Source::kScript || setting.value.empty() || !is_digit(setting.value[0]))
      continue;
    if (setting.name == "batch") setting.name = "batch-size";
    if (setting.name == "context") setting.name = "context-length";
  }
}

LocalUse local_use(std::string_view name, SlurmCommand command) {
  const auto* flag = std::ranges::find_if(
      kFlags, [&](auto& each) { return each.spec.name == name && takes(command, each); });
  if (flag != kFlags.end()) return flag->local;
  return is_own_option(name) ? kHonoured : kRefused;
}

bool looks_misspelt(const Setting& setting, SlurmCommand command) {
  const std::string letters = join(name_tokens(setting.name), "");
  return std::ranges::any_of(job_option_rules(command).specs, [&](const OptionSpec& spec) {
    return edit_distance(letters, join(name_tokens(spec.name), "")) <= 1;
  });
}

Settings environment_settings(const Strings& environment, SlurmCommand command) {
  Settings settings;
  for (const std::string& entry : environment) {
    if (!entry.starts_with('S')) continue;
    const auto [name, value] = cut(entry, '=');
    for (const Variable& variable : kVariables) {
      if (!sets(name, variable, command)) continue;
      const auto* flag =
          std::ranges::find_if(kFlags, [&](auto& f) { return f.spec.name == variable.option; });
      const bool switched_off = value == "0" || lower(value) == "no";
      if (!takes(command, *flag) || (flag->spec.arity != kRequired && switched_off)) continue;
      settings.push_back({.name = std::string(variable.option),
                          .value = std::string(value),
                          .source = Source::kEnvironment,
                          .place = std::string(name)});
    }
  }
  return settings;
}

}  // namespace hetq
