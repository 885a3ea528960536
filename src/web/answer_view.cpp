#include "web/answer_view.hpp"

#include <fmt/format.h>

#include "app/forecaster.hpp"
#include "app/gpu_words.hpp"
#include "app/html.hpp"
#include "model/hostlist.hpp"

namespace hetq::web {
namespace {

/// From now to the last finish, in at most four steps that a clock would show.
class TimeAxis {
 public:
  explicit TimeAxis(const FitReport& report) : now_(report.asked_at) {
    Duration span = std::chrono::minutes(4);
    for (const FitOption& option : report.options) {
      const auto& last = option.outlook.finish ? option.outlook.finish : option.outlook.start;
      if (!last) continue;
      // One long tail must not squeeze every bar.
      const Duration median = last->p50 - now_;
      span = std::max(span, std::min(last->p90.value_or(last->p50) - now_, 2 * median));
    }
    for (const int minutes : {1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440}) {
      step_ = std::chrono::minutes(minutes);
      if (step_ * kMostSteps >= span) break;
    }
    while (step_ * kMostSteps < span) step_ *= 2;
    steps_ = (span + step_ - Duration(1)) / step_;
  }

  [[nodiscard]] double percent(std::optional<Time> time) const {
    if (!time) return 100;
    const auto share =
        static_cast<double>((*time - now_).count()) / static_cast<double>((step_ * steps_).count());
    return 100 * std::clamp(share, 0.0, 1.0);
  }

  [[nodiscard]] std::string labels() const {
    std::string svg = "<svg class=axis aria-hidden=true><text y=14>now</text>";
    for (int64_t step = 1; step <= steps_; ++step)
      svg +=
          fmt::format("<text x={:.1f}% y=14 text-anchor={}>{}</text>", percent(now_ + step_ * step),
                      step == steps_ ? "end" : "middle", duration_words(step_ * step));
    return svg + "</svg>";
  }

  [[nodiscard]] std::string grid() const {
    std::string svg;
    for (int64_t step = 0; step <= steps_; ++step)
      svg += fmt::format("<line class=grid x1={0:.1f}% x2={0:.1f}% y2=100%></line>",
                         percent(now_ + step_ * step));
    return svg;
  }

 private:
  static constexpr int kMostSteps = 4;
  Time now_;
  Duration step_{};
  int64_t steps_ = 1;
};

std::string bar(const Outlook& outlook, const TimeAxis& axis) {
  constexpr double kThinnest = 0.5;
  std::string svg = "<svg class=bar aria-hidden=true>" + axis.grid();
  const auto band = [&](std::string_view kind, double from, double to, int top, int height) {
    svg += fmt::format("<rect class={} x={:.2f}% width={:.2f}% y={} height={}></rect>", kind, from,
                       std::max(to - from, kind == "run" ? kThinnest : 0), top, height);
  };
  if (!outlook.start) return svg + "</svg>";
  const double start = axis.percent(outlook.start->p50);
  band("wait", 0, start, 13, 4);
  band(outlook.finish ? "run" : "open", start,
       outlook.finish ? axis.percent(outlook.finish->p50) : 100, 8, 14);
  band("range", axis.percent(outlook.start->p10), axis.percent(outlook.start->p90), 2, 3);
  if (outlook.finish)
    band("range", axis.percent(outlook.finish->p10), axis.percent(outlook.finish->p90), 25, 3);
  return svg + "</svg>";
}

std::string to_copy(const Strings& lines, std::string_view what) {
  Strings safe;
  for (const std::string& line : lines) safe.push_back(escaped(line));
  return fmt::format(
      "<div class=copy><pre>{}\n</pre><button type=button hidden aria-live=polite "
      "title=\"Copy {}\">Copy</button></div>",
      join(safe, "\n"), escaped(what));
}

std::string option_html(const FitOption& option, const FitReport& report, const Strings& lines,
                        const TimeAxis& axis) {
  Strings facts = {"Starts " + start_words(option, report.asked_at)};
  if (option.outlook.start && facts[0] != "Starts now") facts[0].insert(7, "in ");
  if (option.outlook.length) facts.push_back("runs " + range_words(*option.outlook.length));
  if (option.outlook.finish)
    facts.push_back("done by " + clock_words(option.outlook.finish->p50, report.asked_at));
  if (option.verdict == Verdict::kOverruns) facts.emplace_back("over its time limit");
  Strings place = {fmt::format("{} of {} free", option.free_gpus, option.gpus),
                   where_words(option.partitions, option.ssh_nodes)};
  if (!option.accounts.empty())
    place.push_back("account " + in_words(abridged(option.accounts), "or"));
  if (option.node_count > 1)
    place.push_back("on " + counted(static_cast<int64_t>(option.node_count), "node"));
  return fmt::format(
      "<li{}><div><h3>{} × {}{}</h3><p class=soft>{}</div><div>{}<p>{}</div>{}\n",
      option.soonest ? " class=soonest" : "", option.gpus_taken, escaped(option.gpu),
      option.soonest ? " <mark>soonest</mark>" : "", escaped(join(place, " · ")),
      bar(option.outlook, axis), escaped(join(facts, " · ")),
      lines.empty() ? ""
                    : fmt::format("<details><summary>Lines for the {} alone</summary>{}</details>",
                                  escaped(option.gpu), to_copy(lines, "these lines")));
}

std::string list_html(std::string_view kind, const Strings& items) {
  std::string html;
  for (const std::string& item : items) html += "<li>" + escaped(item);
  return items.empty() ? "" : fmt::format("<ul class={}>{}</ul>", kind, html);
}

std::string options_html(const Answer& answer) {
  const FitReport& report = answer.report;
  const TimeAxis axis(report);
  std::string html = "<div class=scale>" + axis.labels() + "</div><ol class=options>";
  for (size_t i = 0; i < report.options.size(); ++i)
    html += option_html(report.options[i], report, answer.lines_by_option[i], axis);
  html +=
      "</ol><p class=soft>A bar runs from the likely start to the likely finish. The thin lines "
      "above and below it span the 10th to the 90th percentile of each.</p>";
  if (answer.lines.empty()) return html;
  return html + "<h3>For your job script</h3><p class=soft>" + escaped(answer.lines_note) + "</p>" +
         to_copy(answer.lines, "the #SBATCH lines");
}

std::string refusal_html(const FitReport& report) {
  std::string html = "<p class=refusal role=alert>" + escaped(report.explanation) + "</p>";
  if (report.fixes.empty()) return html;
  html += "<p>These can run:</p><ul>";
  for (const Fix& fix : report.fixes)
    html += fmt::format("<li><code>{}</code>: {}", escaped(fix.change), escaped(fix.gives));
  return html + "</ul>";
}

}  // namespace

std::string answer_html(const Answer& answer, const Strings& flags) {
  const FitReport& report = answer.report;
  Strings reasons = derivation_lines(report.derivation, report.derivation.variants.front());
  for (const RuledOut& each : report.ruled_out)
    reasons.push_back(fmt::format("Ruled out: {} ({})", each.gpu, each.reason));
  reasons.insert(reasons.end(), report.basis.begin(), report.basis.end());
  return (report.feasible() ? options_html(answer) : refusal_html(report)) +
         list_html("warnings", report.warnings) + "<details><summary>What this rests on</summary>" +
         list_html("reasons", reasons) +
         "<p>On the cluster, with your own accounts and earlier runs:</p>" +
         to_copy({"hetq fit " + shell_line(flags)}, "the command") + "</details>";
}

std::string error_html(const Error& error) {
  std::string lines;
  for (const std::string whole = describe(error); const std::string_view line : split(whole, '\n'))
    lines += escaped(line) + "\n";
  return "<pre class=refusal role=alert>" + lines + "</pre>";
}

}  // namespace hetq::web
