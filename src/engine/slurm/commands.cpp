#include "engine/slurm/commands.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "sys/host.hpp"
#include "sys/users.hpp"

namespace hetq {
namespace {

constexpr Duration kQueryTimeout{60};

const Strings& query_variables() {
  static const Strings variables = {"SLURM_TIME_FORMAT=%s", "SLURM_BITSTR_LEN=0"};
  return variables;
}

/// Whether it submits a job to which hetq gives only its own variables.
bool starts_afresh(const Strings& argv) {
  return std::ranges::any_of(
      argv, [](const std::string& word) { return word.starts_with("--export=HETQ_"); });
}

}  // namespace

std::string SlurmCommands::user() const { return remote_ ? remote_->user : user_name(); }

Result<std::vector<CommandOutput>> SlurmCommands::run_all(
    const std::vector<Command>& commands) const {
  if (starts_afresh(commands.front().argv)) {
    // sbatch would hand its list on to the job's steps, which would then lose the script's
    // variables.
    Command command = commands.front();
    set_variable(command.environment, "SLURM_EXPORT_ENV", "ALL");
    return remote_ ? remote_->ssh.run({command}, {"SLURM_EXPORT_ENV=ALL"}, real_path("."))
                   : run_commands({command});
  }
  if (!remote_) return run_commands(commands);
  // A job must not inherit the variables that are meant for a query.
  const bool query = contains(commands.front().environment, query_variables().back());
  return remote_->ssh.run(commands, query ? query_variables() : Strings(), real_path("."));
}

Result<CommandOutput> SlurmCommands::run(Command command) const {
  return std::move(HETQ_TRY(run_all({std::move(command)})).front());
}

Status SlurmCommands::change(Strings argv, std::string remedy) const {
  const Command command = slurm_query(std::move(argv));
  const CommandOutput output = HETQ_TRY(run(command));
  if (output.timed_out || says_unreachable(output.err)) return check_call(command, output);
  if (output.status == 0 && !output.err.contains("error")) return {};
  return answer_no(
      "Slurm refused: " + slurm_complaint(output.err.empty() ? output.out : output.err),
      std::move(remedy));
}

Command slurm_query(Strings argv) {
  Strings environment = current_environment();
  std::erase_if(environment, [](const std::string& entry) {
    return entry.starts_with("SQUEUE_") || entry.starts_with("SACCT") ||
           entry.starts_with("SCONTROL_") || entry.starts_with("SCANCEL_");
  });
  for (const std::string& variable : query_variables())
    set_variable(environment, cut(variable, '=').first, cut(variable, '=').second);
  return {std::move(argv), std::move(environment), "", kQueryTimeout};
}

Command show_records(const std::string& kind) {
  Strings argv = {"scontrol", "-a", "-o", "show", kind};
  if (kind == "node") argv.insert(argv.begin() + 2, "-d");  // For GresUsed.
  return slurm_query(std::move(argv));
}

Command show_config() { return slurm_query({"scontrol", "show", "config"}); }

Command squeue(const JobQuery& query, const Strings& filters) {
  Strings argv = {"squeue", "--all", "--noheader", "--Format=" + query.squeue_format()};
  argv.insert(argv.end(), filters.begin(), filters.end());
  return slurm_query(std::move(argv));
}

Command sacct(const JobQuery& query, const Strings& filters) {
  Strings argv = {"sacct",
                  "--allocations",
                  "--noheader",
                  "--parsable",
                  "--delimiter=" + query.mark,
                  "--format=" + JobQuery::sacct_format()};
  argv.insert(argv.end(), filters.begin(), filters.end());
  return slurm_query(std::move(argv));
}

Status check_call(const Command& command, const CommandOutput& output) {
  if (output.status == 0) return {};
  const std::string cause = output.timed_out
                                ? "no answer in " + duration_words(command.timeout)
                                : slurm_complaint(output.err.empty() ? output.out : output.err);
  return engine_failure(
      fmt::format("{} failed: {}", command.argv[0], cause),
      "`scontrol ping` shows whether Slurm is up. To use this machine instead, add --on local.");
}

bool says_unreachable(std::string_view error) {
  const Strings signs = {"Unable to contact",
                         "timed out",
                         "Connection refused",
                         "Zero Bytes",
                         "Protocol authentication",
                         "configuration source",
                         "Munge"};
  return std::ranges::any_of(signs, [&](const std::string& sign) { return error.contains(sign); });
}

bool says_unconfigured(std::string_view error) {
  return error.contains("Could not establish a configuration source");
}

std::string slurm_complaint(std::string_view error) {
  constexpr size_t kMostLines = 4;
  Strings lines;
  for (std::string_view line : split(error, '\n')) {
    for (const std::string_view prefix :
         {"sbatch: ", "srun: ", "scontrol: ", "scancel: ", "error: ", "fatal: "}) {
      if (line.starts_with(prefix)) line.remove_prefix(prefix.size());
    }
    if (trim(line).empty() || line.starts_with("Try \"") || lines.size() == kMostLines) continue;
    add_unique(lines, trim(line));
  }
  return join(lines, "; ");
}

std::string slurm_conf_path() {
  if (std::string path = env_value("SLURM_CONF"); !path.empty()) return path;
  for (const char* path :
       {"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf"}) {
    if (path_exists(path)) return path;
  }
  return "";
}

bool slurm_is_configured() {
  if (!slurm_conf_path().empty()) return true;
  const std::string scontrol = find_on_path("scontrol", X_OK);
  if (scontrol.empty() || base_name(real_path(scontrol)) == "hetq") return false;
  // The path may be compiled in, or the configuration served: only Slurm knows.
  const auto ping = run_command(slurm_query({"scontrol", "ping"}));
  return !env_value("SLURM_CONF_SERVER").empty() || !ping || !says_unconfigured(ping->err);
}

}  // namespace hetq
