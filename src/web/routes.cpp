#include "web/routes.hpp"

#include <fmt/format.h>

#include "app/html.hpp"
#include "app/json.hpp"
#include "site/embedded_data.hpp"
#include "sys/host.hpp"
#include "web/answer_view.hpp"
#include "web/metrics.hpp"

namespace hetq::web {
namespace {

std::string freshness(const Reading& reading, Duration interval, Time now) {
  if (!reading.still) return "<p class=stale role=alert>It has not answered yet.</p>";
  const std::string read_at = format_time(reading.read_at, "%F %T %Z");
  if (reading.is_stale(now, interval))
    return fmt::format("<p class=stale role=alert>Stale: it has not answered since {}.</p>",
                       read_at);
  if (reading.is_live)
    return fmt::format("<p class=soft>As of {}, and read every {}.</p>", read_at,
                       duration_words(interval));
  return reading.survey->cluster.now
             ? fmt::format("<p class=notice>This is a snapshot, saved at {}.</p>",
                           format_time(reading.still->now(), "%F %T %Z"))
             : "<p class=notice>This is a description with no jobs, so its nodes count as "
               "idle.</p>";
}

/// What the page's script fetches again.
std::string live_html(const std::vector<Reading>& readings, Duration interval, Time now) {
  std::string html;
  for (const Reading& reading : readings)
    html += fmt::format("<section><h2>Free GPUs{}</h2>{}{}</section>\n",
                        readings.size() > 1 ? " on " + escaped(reading.name) : "",
                        freshness(reading, interval, now), reading.still ? *reading.overview : "");
  return html;
}

std::string answers_html(const Form& form, const std::vector<Reading>& readings,
                         const PageSettings& settings, Time now) {
  const Result<Strings> flags = flags_of(form, settings);
  if (!flags) return error_html(flags.error());
  std::string html;
  for (const Reading& reading : flags->empty() ? std::vector<Reading>() : readings) {
    if (readings.size() > 1) html += "<h2>On " + escaped(reading.name) + "</h2>";
    html += freshness(reading, settings.interval, now);
    if (!reading.still) continue;
    const Result<Answer> answer = answer_to(*flags, *reading.still);
    html += answer ? answer_html(*answer, *flags) : error_html(answer.error());
  }
  return html;
}

std::string page_html(const Form& form, const std::vector<Reading>& readings,
                      const PageSettings& settings, Time now) {
  const Cluster blank;
  const Cluster& first = readings[0].still ? readings[0].survey->cluster : blank;
  return fmt::format(
      R"(<!doctype html><html lang=en><meta charset=utf-8>
<meta name=viewport content="width=device-width, initial-scale=1">
<title>{0}</title><link rel=icon href="data:,"><link rel=stylesheet href=page.css>
<script src=page.js defer></script>
<body><a class=skip href=#live>Skip to the free GPUs</a><h1>{0}</h1>
<main><section class=picker><h2>Where can my job run?</h2>{1}
<div id=answer tabindex=-1>{2}</div></section>
<p id=lost class=stale role=alert hidden>Stale: this page has lost its server.</p>
<div id=live tabindex=-1 data-interval={3}>{4}</div></main>
<footer class=soft>{5}</footer>
)",
      escaped(first.title.empty() ? "GPUs on " + readings[0].name : first.title),
      form_html(form, first, settings), answers_html(form, readings, settings, now),
      settings.interval.count(), live_html(readings, settings.interval, now),
      first.help.empty() ? "" : "Help: " + escaped(first.help));
}

Result<std::string> fit_reply(const Form& form, const std::vector<Reading>& readings,
                              const PageSettings& settings) {
  const Strings flags = HETQ_TRY(flags_of(form, settings));
  std::vector<FitReport> reports;
  for (const Reading& reading : readings) {
    if (!reading.still) return engine_failure(reading.name + " has not answered yet", "");
    reports.push_back(HETQ_TRY(answer_to(flags, *reading.still)).report);
    reports.back().cluster = reading.name;
  }
  return fit_json(reports);
}

}  // namespace

bool asks_picker(const HttpRequest& request) {
  return request.path == "/fit.json" || (request.path == "/" && !request.query.empty());
}

HttpReply reply_to(const HttpRequest& request, const std::vector<Reading>& readings,
                   const PageSettings& settings, Time now) {
  const std::string& path = request.path;
  if (path == "/") return {200, "text/html", page_html(request.query, readings, settings, now)};
  if (path == "/live") return {200, "text/html", live_html(readings, settings.interval, now)};
  if (path == "/metrics")
    return {200, "text/plain; version=0.0.4", metrics_text(readings, now, settings.interval)};
  if (path == "/fit.json") {
    const Result<std::string> json = fit_reply(request.query, readings, settings);
    if (json) return {200, "application/json", *json};
    return {.status = json.error().kind == ErrorKind::kEngine ? 503 : 400,
            .body = describe(json.error()) + "\n"};
  }
  for (const EmbeddedFile& file : embedded_web_files()) {
    if (path == fmt::format("/{}", file.name))
      return {200, path.ends_with(".css") ? "text/css" : "text/javascript", std::string(file.text)};
  }
  return {.status = 404, .body = "There is no such page.\n"};
}

}  // namespace hetq::web
