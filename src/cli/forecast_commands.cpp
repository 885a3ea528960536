#include "cli/forecast_commands.hpp"

#include <unistd.h>

#include "advise/explain.hpp"
#include "app/json.hpp"
#include "app/simulation_page.hpp"
#include "sys/file.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

using Row = std::vector<Cell>;

std::string suggestion_lines(const WhyReport& report) {
  std::string text = report.job.finished() ? "Next time, ask for:\n" : "To start sooner:\n";
  if (report.can_start == false) text = "To let it start:\n";
  for (const Suggestion& each : report.suggestions) {
    Strings flags;
    for (const std::string& flag : each.flags) flags.push_back(flag_words(flag));
    Strings remarks;
    if (each.saves)
      remarks.push_back("saves about " + range_words({*each.saves, *each.saves, each.saves}));
    if (!each.saves && each.start) {
      const std::string wait = range_words(from_now(*each.start, report.now));
      remarks.push_back(wait == "now" ? "starts now" : "starts in " + wait);
    }
    if (!each.effect.empty()) remarks.push_back(each.effect);
    text += printable("  " + (each.command.empty() ? join(flags, " ") : each.command)) + "\n";
    if (!remarks.empty()) text += printable("      " + join(remarks, "; ")) + "\n";
  }
  return report.suggestions.empty() ? "" : text;
}

std::string why_view(const WhyReport& report) {
  const Job& job = report.job;
  Strings lines = {fmt::format("Job {} ({}) {}.", job.id.text(), job.name, report.summary)};
  for (const std::string& detail : report.details) lines.push_back("  " + detail);
  const auto in = [&](const Range<Time>& range) {
    const std::string words = range_words(from_now(range, report.now));
    return words == "now" ? words : "in " + words;
  };
  const Outlook& outlook = report.outlook;
  if (job.pending() && outlook.start)
    lines.push_back(fmt::format("It should start {}{}.", in(*outlook.start),
                                outlook.finish ? ", and finish " + in(*outlook.finish) : ""));
  if (job.pending() && !outlook.start && report.can_start == true)
    lines.emplace_back("It can start, but nothing tells when.");
  if (!job.pending() && outlook.finish)
    lines.push_back(fmt::format("It should finish {}.", in(*outlook.finish)));
  std::string text;
  for (const std::string& line : lines) text += printable(line) + "\n";
  text += suggestion_lines(report);
  for (const std::string& line : report.can_start == false ? Strings() : report.basis)
    text += printable(line) + "\n";
  return text;
}

std::string simulation_view(const Simulation& simulation, Screen screen) {
  std::vector<Row> summary;
  std::vector<Row> use;
  const bool several = simulation.scenarios.size() > 1;
  for (const Scenario& scenario : simulation.scenarios) {
    const Replay& run = scenario.replay;
    const auto percentile = [&](size_t percent) {
      return run.jobs > 0 ? mean_words(seconds_in(run.wait_percentiles[percent])) : "";
    };
    summary.push_back({scenario.name, std::to_string(run.jobs), mean_words(run.mean_wait),
                       percentile(50), percentile(90), mean_words(run.mean_turnaround),
                       mean_words(run.mean_lost), percent_words(run.gpu_utilisation),
                       percent_words(run.cpu_utilisation)});
    for (const ModelUse& model : run.models) {
      use.push_back({several && &model == run.models.data() ? scenario.name : "", model.gpu,
                     std::to_string(model.count), std::to_string(model.jobs),
                     fmt::format("{:.1f}", model.gpu_hours), percent_words(model.utilisation)});
    }
  }
  std::string text = render_table({{"SCENARIO"},
                                   {"JOBS"},
                                   {"MEAN WAIT"},
                                   {"MEDIAN", 3},
                                   {"P90", 2},
                                   {"TURNAROUND", 1},
                                   {"TIME LOST"},
                                   {"GPU USE"},
                                   {"CPU USE", 4}},
                                  std::move(summary), screen);
  if (!use.empty())
    text +=
        "\n" + render_table({{"SCENARIO"}, {"GPU"}, {"COUNT"}, {"JOBS"}, {"GPU HOURS"}, {"USE"}},
                            std::move(use), screen);
  if (simulation.recorded_mean_wait)
    text += fmt::format("\nIn the trace itself, the mean wait is {}.\n",
                        mean_words(*simulation.recorded_mean_wait));
  if (simulation.backtest) text += join(backtest_words(*simulation.backtest), "\n") + "\n";
  return text;
}

/// On a terminal only, and gone again at the end.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (shown_ >= 0) write_all(STDERR_FILENO, "\r\033[K");
  }

  void show(const std::string& title, double share) {
    constexpr size_t kCells = 30;
    const auto percent = static_cast<int>(100 * share);
    if (!width_ || std::exchange(shown_, percent) == percent) return;
    const std::string line =
        fmt::format("[{:<{}}] {:3}% {}", std::string(static_cast<size_t>(share * kCells), '#'),
                    kCells, percent, printable(title));
    write_all(STDERR_FILENO, "\r" + line.substr(0, std::max<size_t>(*width_, 2) - 1) + "\033[K");
  }

 private:
  const std::optional<size_t> width_ = terminal_width(STDERR_FILENO);
  int shown_ = -1;
};

}  // namespace

Result<int> why_command(const Invocation& call) {
  const std::vector<JobId> ids = HETQ_TRY(job_ids(call.operands));
  if (ids.size() != 1) return bad_input("why takes one job id", "`hetq jobs` lists them.");
  const WhyReport report =
      HETQ_TRY(why(*HETQ_TRY(open_one_target(call.settings)).engine, ids[0], call.value("speeds")));
  print(call.has("json") ? why_json(report) : why_view(report));
  return 0;
}

Result<int> simulate_command(const Invocation& call) {
  if (call.operands.size() != 1)
    return bad_input("simulate takes one trace", "Give a file of `sacct -P` text, or an SWF file.");
  SimulateOptions options{call.operands[0], call.value("speeds"), {}, {}, call.has("backtest")};
  for (const Setting& setting : call.settings) {
    if (setting.name == "add") options.additions.push_back(setting.value);
  }
  for (const std::string_view word :
       split(call.has("choose") ? find_setting(call.settings, "choose")->value
                                : std::string_view("as-asked"),
             ','))
    add_unique(options.strategies, HETQ_TRY(at("--choose", parse_strategy(trim(word)))));
  const std::string page = call.value("html");
  if (call.has("html") && (page.empty() || real_path(page) == real_path(options.trace_path) ||
                           access(parent_folder(real_path(page)).c_str(), W_OK) != 0)) {
    return at("--html",
              bad_input(fmt::format("the report cannot be written to '{}'", page),
                        "Name a file, other than the trace, in a folder that you may write to."));
  }
  std::vector<Target> targets = HETQ_TRY(open_targets(call.settings));
  const Simulation simulation = HETQ_TRY([&] {
    ProgressBar bar;
    options.progress = [&](const std::string& title, double share) { bar.show(title, share); };
    return simulate(options, targets);
  }());
  warn(simulation.warnings);
  print(call.has("json") ? simulation_json(simulation)
                         : simulation_view(simulation, current_screen()));
  if (call.has("html")) HETQ_TRY(replace_file(page, simulation_page(simulation), 0666));
  return 0;
}

}  // namespace hetq
