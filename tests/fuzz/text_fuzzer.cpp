// Feeds any text to the reader that its first line names, and uses what is read as hetq would.
#include <cstdlib>

#include "app/json.hpp"
#include "app/submit.hpp"
#include "cli/completion.hpp"
#include "engine/files.hpp"
#include "engine/local/orders.hpp"
#include "engine/local/protocol.hpp"
#include "engine/still.hpp"
#include "forecast/replay.hpp"
#include "model/hostlist.hpp"
#include "model/identify.hpp"
#include "site/builtin_catalogue.hpp"
#include "site/capture_reader.hpp"
#include "site/contradictions.hpp"
#include "site/import.hpp"
#include "site/pages.hpp"
#include "site/published.hpp"
#include "site/site_file.hpp"
#include "site/site_writer.hpp"
#include "slurmtext/cluster_text.hpp"
#include "slurmtext/columns.hpp"
#include "slurmtext/control_text.hpp"
#include "slurmtext/job_text.hpp"
#include "slurmtext/slurm_conf.hpp"
#include "slurmtext/trace.hpp"
#include "sys/file.hpp"
#include "sys/host.hpp"
#include "web/answer_view.hpp"

namespace hetq {
namespace {

using namespace web;

/// Larger clusters are read but not used, since that takes long and finds nothing new.
constexpr size_t kMostUsedNodes = 300;

void require(bool holds) {
  if (!holds) std::abort();
}

Still& example_site(const std::string& name) {
  static std::map<std::string, std::shared_ptr<Still>> sites;
  if (!sites.contains(name))
    sites[name] = Still::of(*open_files(HETQ_SOURCE_DIR "/examples/" + name + ".toml", "")).value();
  return *sites[name];
}

const Cluster& hpcats() {
  static const Cluster cluster = example_site("hpcats").cluster(Detail::kAccess).value();
  return cluster;
}

/// Each line "--- NAME" starts a file.
TemporaryFolder folder_of(std::string_view text) {
  TemporaryFolder folder = TemporaryFolder::make().value();
  for (const std::string_view file : split(text, "\n--- ")) {
    const auto [name, content] = cut(file, '\n');
    if (name.contains("..")) continue;
    const std::string path = folder.path() + "/" + std::string(name);
    if (make_private_folder(parent_folder(path))) std::ignore = replace_file(path, content);
  }
  return folder;
}

Status feed_script(std::string_view text) {
  Submission job{.script = HETQ_TRY(parse_script(text, "job.sh"))};
  job.components = job.script->components;
  for (const Settings& settings : job.components) {
    // Other options name files, which are not the fuzzer's to open.
    for (const char* name : {"model", "binary", "speeds"}) {
      if (find_setting(settings, name) != nullptr) return {};
    }
    job.requests.push_back(HETQ_TRY(read_request(settings, {})));
    std::ignore = read_control(settings);
  }
  Still& site = example_site(text.size() % 2 == 0 ? "vacc" : "cosma");
  require(!fit_json({HETQ_TRY(fit_on(job, site))}).empty());
  std::ignore = plan_submission(job, site);
  return {};
}

Status use_site(const Cluster& site) {
  if (site.nodes.size() > kMostUsedNodes) return {};
  std::ignore = find_contradictions(site);
  const Cluster published = as_published(site);
  std::ignore = slurm_files(published);
  std::ignore = site_pages(published, false);
  return {};
}

Status feed_site(std::string_view text) {
  Cluster site = HETQ_TRY(parse_site(text, "site.toml"));
  HETQ_TRY(check_complete(site));
  identify_hardware(site);
  return use_site(site);
}

Status feed_conf(std::string_view text) {
  const auto files = split(text, "\n--- ");
  const FileReader read = [&](const std::string& path) -> Result<std::string> {
    for (const std::string_view file : files) {
      if (const auto [name, content] = cut(file, '\n'); path == name) return std::string(content);
    }
    return bad_input("there is no such file", "");
  };
  const Cluster slurm =
      HETQ_TRY(with_facts(HETQ_TRY(read_slurm_conf("slurm.conf", read)), "", Detail::kInventory));
  if (slurm.nodes.size() > kMostUsedNodes) return {};
  const Cluster site = HETQ_TRY(inventory_of(slurm, {"gres.conf", "topology.conf", read}));
  std::ignore = parse_site(HETQ_TRY(site_text(site, {})), "site.toml");
  return {};
}

Status ask_picker(const Form& form, Still& site) {
  const Strings flags = HETQ_TRY(flags_of(form, {}));
  require(!answer_html(HETQ_TRY(answer_to(flags, site)), flags).contains("<script"));
  return {};
}

Status feed_snapshot(std::string_view text) {
  const TemporaryFolder folder = folder_of(text);
  const auto engine = open_files(folder.path(), "");
  if (HETQ_TRY(engine->cluster(Detail::kHardware)).nodes.size() > kMostUsedNodes) return {};
  Strings warnings;
  if (Result<Snapshot> saved = engine->save(warnings)) std::ignore = anonymise(*saved);
  return ask_picker({{"gpus", "1"}}, *HETQ_TRY(Still::of(*engine)));
}

Status feed_form(std::string_view text) {
  Form form;
  for (const std::string_view line : split(text, '\n')) form.emplace(cut(line, '='));
  require(!form_html(form, hpcats(), {}).contains("<script"));
  return ask_picker(form, example_site("vacc"));
}

Status feed_capture(std::string_view text) {
  GpuCatalogue catalogue = *builtin_catalogue();
  HETQ_TRY(read_capture(folder_of(text).path(), catalogue));
  return {};
}

Status feed_trace(std::string_view text) {
  const Trace trace = HETQ_TRY(read_trace(text, "trace"));
  std::ignore = read_trace(trace_text(trace.jobs), "trace");
  const Replay result = replay(trace.jobs, hpcats(), {}, Strategy::kSoonest);
  require(result.jobs + result.never_run.size() == trace.jobs.size());
  return {};
}

Status feed_speeds(std::string_view text) {
  std::ignore = HETQ_TRY(SpeedTable::read(text, "speeds.csv", hpcats())).pace_of("solver");
  return {};
}

Status feed_words(std::string_view text) {
  if (const auto hosts = expand_hosts(text); hosts && hosts->size() <= kMostUsedNodes)
    std::ignore = expand_hosts(fold_hosts(*hosts));
  if (const auto array = parse_array(text))
    require(parse_array(fold_tasks(array->tasks)).value().tasks == array->tasks);
  if (const auto id = JobId::parse(text)) std::ignore = task_count(*id);
  std::ignore = parse_dependencies(text);
  std::ignore = parse_signal(text);
  std::ignore = parse_time(text);
  std::ignore = parse_moment(text, Time(Duration(1'800'000'000)));
  std::ignore = parse_short_format(text);
  std::ignore = parse_long_format(text);
  std::ignore = expand_file_pattern(text, Job());
  std::ignore = hpcats().catalogue->read_name(text);
  std::ignore = completions(split_typed(text).words, [](const Settings&) { return hpcats(); });
  return {};
}

Status feed_replies(std::string_view text) {
  const JobQuery query{"MARK"};
  std::ignore = query.read_squeue(text);
  std::ignore = query.read_sacct(text);
  std::ignore = read_scontrol_jobs(query.as_scontrol(text));
  std::ignore = accepted_job(text);
  Cluster cluster = hpcats();
  User user;
  read_associations(text, "hpcats", user);
  cluster.user = user;
  read_account_tree(text, cluster);
  return {};
}

template <typename Message>
void check_coding(std::string_view bytes) {
  if (const Result<Message> message = decode<Message>(bytes)) {
    const std::string again = encode(*message);
    require(encode(decode<Message>(again).value()) == again);
  }
}

Status feed_message(std::string_view bytes) {
  check_coding<Call>(bytes);
  check_coding<Order>(bytes);
  check_coding<Report>(bytes);
  check_coding<Reply>(bytes);
  return {};
}

}  // namespace
}  // namespace hetq

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace hetq;
  static const std::map<std::string_view, Status (*)(std::string_view)> readers = {
      {"script", feed_script},     {"site", feed_site},      {"conf", feed_conf},
      {"snapshot", feed_snapshot}, {"form", feed_form},      {"capture", feed_capture},
      {"trace", feed_trace},       {"speeds", feed_speeds},  {"words", feed_words},
      {"replies", feed_replies},   {"message", feed_message}};
  const auto [name, text] = cut({data, size}, '\n');
  if (!readers.contains(name)) return -1;
  const Status read = readers.at(name)(text);
  require(read || !read.error().cause.empty());
  return 0;
}
