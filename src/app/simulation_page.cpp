#include "app/simulation_page.hpp"

#include <fmt/format.h>

#include "app/html.hpp"

namespace hetq {
namespace {

constexpr size_t kColours = 6;
constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --ink: #1b1f24; --soft: #59636e; --rule: #d5dae0; --page: #fff;
  --c0: #0067b1; --c1: #c85200; --c2: #00825e; --c3: #a8478a; --c4: #8a6d00; --c5: #5f6b7a; }
@media (prefers-color-scheme: dark) { :root { --ink: #e8ebee; --soft: #a4adb7; --rule: #39414a; --page: #15181c;
  --c0: #5ab4f0; --c1: #ff9d5c; --c2: #43cfa0; --c3: #e592cb; --c4: #e0c64f; --c5: #aab6c4; } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 66rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; margin: 0; overflow-wrap: anywhere; } h2 { font-size: 1.05rem; margin: 1.8rem 0 .4rem; }
p, li { color: var(--soft); } .scroll { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: .35rem .6rem; border-bottom: 1px solid var(--rule); text-align: right; white-space: nowrap; }
th:first-child, td:first-child { text-align: left; }
i { display: inline-block; width: .75em; height: .75em; border-radius: 2px; margin-right: .45em; }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)); gap: 0 2rem; }
svg { width: 100%; } text { fill: var(--soft); font-size: 12px; } line { stroke: var(--rule); }
polyline { fill: none; stroke-width: 1.8; stroke-linejoin: round; }
)";

// A chart's frame, in the units of its view box.
constexpr double kLeft = 56;
constexpr double kWidth = 440;
constexpr double kTop = 10;
constexpr double kHeight = 200;

std::string colour(size_t scenario) { return fmt::format("var(--c{})", scenario % kColours); }

std::string label(const Simulation& simulation, size_t index) {
  return fmt::format(R"(<i style="background:{}"></i>{})", colour(index),
                     escaped(simulation.scenarios[index].name));
}

/// The seconds in the unit that suits that many, and its name.
std::pair<double, std::string_view> unit_for(double seconds) {
  if (seconds >= 3 * 86400) return {86400, "days"};
  if (seconds >= 3600) return {3600, "h"};
  return seconds >= 180 ? std::pair(60.0, "min") : std::pair(1.0, "s");
}

/// 1, 2 or 5 times a power of ten, so that there are at most five steps to `most`.
double step_for(double most) {
  const double power = std::pow(10, std::floor(std::log10(std::max(most, 1e-3) / 5)));
  for (const double factor : {1, 2, 5}) {
    if (most <= 5 * factor * power) return factor * power;
  }
  return 10 * power;
}

std::string figure(std::string_view title, double height, const std::string& body) {
  return fmt::format(
      "<section><h2>{0}</h2><svg viewBox=\"0 0 510 {1}\" role=img "
      "aria-label=\"{0}\">\n{2}</svg></section>\n",
      title, height, body);
}

struct Axis {
  double unit = 1;
  std::string_view name;
};
using Line = std::vector<std::pair<double, double>>;

std::string line_chart(std::string_view title, const std::vector<Line>& lines, Axis across,
                       Axis up) {
  double most_x = 1e-3;
  double most_y = 1e-3;
  for (const Line& line : lines) {
    for (const auto& [x, y] : line) {
      most_x = std::max(most_x, x / across.unit);
      most_y = std::max(most_y, y / up.unit);
    }
  }
  const double step_x = step_for(most_x);
  const double step_y = step_for(std::max(most_y, 1.0));
  most_y = std::ceil(std::max(most_y, 1.0) / step_y) * step_y;
  const auto to_x = [&](double x) { return kLeft + kWidth * x / most_x; };
  const auto to_y = [&](double y) { return kTop + kHeight * (1 - y / most_y); };
  std::string body;
  for (int i = 0; i * step_y <= most_y * 1.001; ++i) {
    body += fmt::format(
        R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/><text x="{3}" y="{4:.1f}" text-anchor="end">{5:g} {6}</text>)",
        kLeft, kLeft + kWidth, to_y(i * step_y), kLeft - 6, to_y(i * step_y) + 4, i * step_y,
        up.name);
  }
  for (int i = 0; i * step_x <= most_x * 1.001; ++i) {
    body += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:g} {}</text>)",
                        to_x(i * step_x), kTop + kHeight + 18, i * step_x, across.name);
  }
  for (size_t i = 0; i < lines.size(); ++i) {
    body += fmt::format("\n<polyline style=\"stroke:{}\" points=\"", colour(i));
    for (const auto& [x, y] : lines[i])
      body += fmt::format("{:.1f},{:.1f} ", to_x(x / across.unit), to_y(y / up.unit));
    body += "\"/>";
  }
  return figure(title, kTop + kHeight + 26, body);
}

std::string time_chart(std::string_view title, const Simulation& simulation,
                       std::vector<double> Replay::* series) {
  std::vector<Line> lines;
  double longest = 0;
  for (const Scenario& scenario : simulation.scenarios) {
    const std::vector<double>& values = scenario.replay.*series;
    const double span = seconds_in(scenario.replay.span);
    longest = std::max(longest, span);
    Line& line = lines.emplace_back();
    for (const double value : values)
      line.emplace_back(
          span * (static_cast<double>(line.size()) + 0.5) / static_cast<double>(values.size()),
          value);
  }
  const auto [unit, name] = unit_for(longest);
  return line_chart(title, lines, {unit, name}, {});
}

/// Up to the 99th percentile, since the very longest wait would flatten the rest.
std::string wait_chart(const Simulation& simulation) {
  std::vector<Line> lines;
  double longest = 0;
  for (const Scenario& scenario : simulation.scenarios) {
    Line& line = lines.emplace_back();
    for (const Duration wait : scenario.replay.wait_percentiles)
      line.emplace_back(line.size(), seconds_in(wait));
    if (!line.empty()) line.pop_back();
    if (!line.empty()) longest = std::max(longest, line.back().second);
  }
  const auto [unit, name] = unit_for(longest);
  return line_chart("Wait, by percentile of jobs", lines, {1, "%"}, {unit, name});
}

std::string lost_chart(const Simulation& simulation) {
  constexpr double kRow = 44;
  double most = 1;
  for (const Scenario& scenario : simulation.scenarios)
    most = std::max(most, scenario.replay.mean_lost);
  std::string body;
  for (size_t i = 0; i < simulation.scenarios.size(); ++i) {
    const Scenario& scenario = simulation.scenarios[i];
    const double top = kRow * static_cast<double>(i);
    const double width = kWidth * scenario.replay.mean_lost / most;
    body += fmt::format(
        R"(<text y="{}">{}</text><rect y="{}" height="16" rx="2" width="{:.1f}" style="fill:{}"/><text x="{:.1f}" y="{}">{}</text>)",
        top + 14, escaped(scenario.name), top + 20, width, colour(i), width + 6, top + 32,
        mean_words(scenario.replay.mean_lost));
  }
  return figure("Mean time lost", kRow * static_cast<double>(simulation.scenarios.size()), body);
}

std::string list(std::string_view title, const Strings& items) {
  std::string html;
  for (const std::string& item : items) html += "<li>" + escaped(item) + "\n";
  return items.empty() ? "" : fmt::format("<h2>{}</h2><ul>\n{}</ul>\n", title, html);
}

}  // namespace

std::string mean_words(double seconds) {
  const auto [unit, name] = unit_for(seconds);
  return fmt::format("{:.1f} {}", seconds / unit, name);
}

std::string percent_words(std::optional<double> share) {
  return share ? fmt::format("{:.0f}%", 100 * *share) : "";
}

Strings backtest_words(const Backtest& score) {
  if (score.forecasts == 0)
    return {"No job waited at any of the moments tried, so there is nothing to score."};
  Strings lines = {fmt::format("Forecast {} at {}, from what was known then.",
                               counted(static_cast<int64_t>(score.forecasts), "start"),
                               counted(static_cast<int64_t>(score.moments), "moment")),
                   fmt::format("The p50 is off by {} on average, and by {} in the median.",
                               mean_words(score.mean_error), mean_words(score.median_error)),
                   fmt::format("The best constant guess is off by {} on average.",
                               mean_words(score.constant_error)),
                   fmt::format("{} of the real starts lie between p10 and p90.",
                               percent_words(score.inside_range))};
  if (score.unknown > 0) lines.push_back(fmt::format("{} more got no forecast.", score.unknown));
  return lines;
}

std::string simulation_page(const Simulation& simulation) {
  std::vector<Strings> summary;
  std::vector<Strings> use;
  for (size_t i = 0; i < simulation.scenarios.size(); ++i) {
    const Replay& run = simulation.scenarios[i].replay;
    summary.push_back({label(simulation, i), std::to_string(run.jobs), mean_words(run.mean_wait),
                       run.jobs > 0 ? mean_words(seconds_in(run.wait_percentiles[90])) : "",
                       mean_words(run.mean_turnaround), mean_words(run.mean_lost),
                       percent_words(run.gpu_utilisation)});
    for (const ModelUse& model : run.models) {
      use.push_back({&model == run.models.data() ? label(simulation, i) : "", escaped(model.gpu),
                     std::to_string(model.count), std::to_string(model.jobs),
                     fmt::format("{:.1f}", model.gpu_hours), percent_words(model.utilisation)});
    }
  }
  return fmt::format(
      "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
      "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
      "<title>Replay of {0}</title>\n<style>{1}</style>\n<h1>Replay of {0}</h1>\n"
      "<p>Time lost is a job's turnaround, less its run time on the fastest GPU that it could "
      "use.</p>\n"
      "{2}<div class=charts>\n{3}{4}{5}{6}</div>\n{7}{8}{9}</html>\n",
      escaped(simulation.trace.substr(simulation.trace.rfind('/') + 1)), kStyle,
      html_table("Scenarios",
                 {"Scenario", "Jobs", "Mean wait", "p90 wait", "Mean turnaround", "Mean time lost",
                  "GPU use"},
                 summary),
      lost_chart(simulation), wait_chart(simulation),
      time_chart("Jobs waiting", simulation, &Replay::waiting_jobs),
      time_chart("GPUs busy", simulation, &Replay::busy_gpus),
      use.empty() ? ""
                  : "<h2>Use by GPU model</h2>" +
                        html_table("Use by GPU",
                                   {"Scenario", "GPU", "Count", "Jobs", "GPU hours", "Use"}, use),
      list("Backtest", simulation.backtest ? backtest_words(*simulation.backtest) : Strings()),
      list("Notes", simulation.warnings));
}

}  // namespace hetq
