#include "cli/compose_command.hpp"

#include <csignal>

#include "app/forecaster.hpp"
#include "app/json.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

volatile std::sig_atomic_t told_to_stop = 0;

std::string plan_words(const PoolView& view) {
  using enum PoolView::Aim;
  const std::string moves = counted(view.plan.moves, "move");
  Strings ids;
  for (const JobId& id : view.served()) ids.push_back(id.text());
  switch (view.aim) {
    case kJobs: return fmt::format("{}, for job {}.", moves, in_words(ids));
    case kAsked: return moves + ", as asked.";
    case kReturn:
      return fmt::format(
          "{} back to rest{}.", moves,
          view.due ? ", if it stays quiet until " + clock_words(*view.due, view.state.now) : "");
    case kNone: break;
  }
  return view.waiting.empty() ? "Nothing to move." : "No move would start a waiting job sooner.";
}

std::string pool_text(const PoolView& view, Screen screen) {
  std::vector<std::vector<Cell>> rows;
  int gpus = view.state.loose;
  for (size_t i = 0; i < view.hosts.size(); ++i) {
    const PoolHost& host = view.state.hosts[i];
    gpus += host.attached;
    std::string state = host.runs.empty() ? (host.queued ? "idle" : "outside the queue")
                                          : counted(std::ssize(host.runs), "job");
    if (!view.remarks[i].empty()) state = view.remarks[i];
    rows.push_back({view.hosts[i],
                    std::to_string(host.attached),
                    std::to_string(host.home),
                    view.plan.changes(view.state, i) ? std::to_string(view.plan.layout[i]) : "",
                    {state, host.frozen ? Colour::kWarn : Colour::kPlain}});
  }
  return printable(fmt::format(
             "Pool {}: {} x {}{}", view.name, gpus, view.gpu,
             view.state.loose > 0 ? fmt::format(", {} on no host", view.state.loose) : "")) +
         "\n" +
         render_table({{"HOST"}, {"GPUS"}, {"AT REST"}, {"PLAN"}, {"STATE"}}, std::move(rows),
                      screen) +
         plan_words(view) + "\n";
}

Status apply_plans(const Invocation& call, Engine& engine) {
  ComposeOptions options{call.operands, call.has("watch")};
  options.interval = HETQ_TRY(read_interval(call.settings, options.interval));
  options.say = [&](std::string_view line) {
    say(fmt::format("{}: {}", options.watch ? format_time(clock_now(), "%F %T") : "hetq", line));
  };
  options.should_stop = [] { return told_to_stop != 0; };
  for (const int number : {SIGINT, SIGTERM, SIGHUP})
    std::signal(number, [](int) { told_to_stop = 1; });
  return compose(engine, options);
}

}  // namespace

Result<int> compose_command(const Invocation& call) {
  const Target target = HETQ_TRY(open_one_target(call.settings));
  const bool acts = call.has("apply") || call.has("watch");
  if (acts) HETQ_TRY(apply_plans(call, *target.engine));
  if (call.has("watch")) return 0;
  const std::vector<PoolView> views =
      HETQ_TRY(show_pools(*target.engine, acts ? Strings() : call.operands));
  Strings texts;
  for (const PoolView& view : views) texts.push_back(pool_text(view, current_screen()));
  print(call.has("json") ? pools_json(views) : join(texts, "\n"));
  return told_to_stop != 0 ? static_cast<int>(ErrorKind::kNo) : 0;
}

}  // namespace hetq
