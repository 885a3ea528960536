#include "cli/site_commands.hpp"

#include <unistd.h>

#include "app/discovery.hpp"
#include "app/inventory.hpp"
#include "app/json.hpp"
#include "app/snapshot.hpp"
#include "engine/slurm/commands.hpp"
#include "model/identify.hpp"
#include "site/catalogue_file.hpp"
#include "site/hook_files.hpp"
#include "site/site_writer.hpp"

namespace hetq {
namespace {

constexpr int kSomethingFailed = static_cast<int>(ErrorKind::kEngine);

Strings listed(const std::string& list) {
  return path_exists(list) ? Strings{list} : split_list(list);
}

bool is_site_file(const std::string& target) { return lower(target).ends_with(".toml"); }

Result<std::string> one_operand(const Invocation& call, std::string_view what) {
  if (call.operands.size() > 1)
    return bad_input(fmt::format("this command takes one {}", what), "--help shows how.");
  return call.operands.empty() ? "" : call.operands[0];
}

Result<SiteFile> site_file_of(const Invocation& call) {
  const std::string named = HETQ_TRY(one_operand(call, "site file"));
  return find_site_file(named.empty() && is_site_file(call.value("on")) ? call.value("on") : named,
                        call.settings);
}

/// The file that -o names or, failing that, --site; it has no text if there is neither.
Result<SiteFile> earlier_site_file(const Invocation& call) {
  const std::string path =
      is_regular_file(call.value("output")) ? call.value("output") : call.value("site");
  return SiteFile{path, path.empty() ? "" : HETQ_TRY(read_file(path))};
}

Status deliver_site_file(const std::string& text, const SiteFile& earlier, const Invocation& call) {
  if (!call.has("output")) {
    if (!call.has("json")) print(text);
    return {};
  }
  const bool rewrites = earlier.path == call.value("output") && !earlier.text.empty();
  if (HETQ_TRY(write_after_diff({{call.value("output"), text}}, call)).empty() || !rewrites)
    return {};
  // Comments below the first lines do not survive.
  say(fmt::format("hetq: the file as it was is in {}.old", earlier.path));
  return publish_files({{earlier.path + ".old", earlier.text}});
}

/// To the folder of -o or, without one, to standard output. Returns whether a file is new.
Result<bool> deliver(std::vector<GeneratedFile> files, const Invocation& call,
                     std::string_view title_format) {
  const std::string folder = call.value("output");
  if (call.has("output") && (folder.empty() || (path_exists(folder) && !is_folder(folder))))
    return at("--output", bad_input(fmt::format("'{}' is not a folder", folder),
                                    "Name one; it is made if need be."));
  std::vector<std::pair<std::string, std::string>> texts;
  bool any_new = false;
  for (GeneratedFile& file : files) {
    texts.emplace_back(file.name, file.text);
    if (folder.empty() && !call.has("json"))
      print(fmt::format(fmt::runtime(title_format), file.name) + file.text + "\n");
    file.name = fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", file.name);
    any_new |= !path_exists(file.name);
  }
  if (!folder.empty()) HETQ_TRY(write_after_diff(files, call));
  if (call.has("json")) print(object_json(texts));
  return any_new && !folder.empty();
}

std::string findings_view(const std::vector<Finding>& findings) {
  std::string text;
  for (const Finding& each : findings) {
    const size_t width =
        std::max(display_width(each.first.place), display_width(each.second.place)) + 1;
    text += printable(each.summary) + "\n";
    for (const Statement* side : {&each.first, &each.second})
      text += printable(fmt::format("  {:<{}} {}", side->place + ":", width, side->says)) + "\n";
    text += "  " + printable(each.remedy) + "\n";
  }
  return text;
}

void say_how_to_include(const SlurmFiles& generated, const std::string& folder, bool with_hook) {
  Strings lines = {
      "hetq: to use them, put these in slurm.conf, in place of its node and partition lines:"};
  if (!generated.gres_types.empty())
    lines.push_back("  GresTypes=" + join(generated.gres_types, ","));
  lines.emplace_back("  SelectType=select/cons_tres");
  if (with_hook) lines.emplace_back("  JobSubmitPlugins=lua");
  for (const char* part : {"nodes", "partitions"})
    lines.push_back(fmt::format("  Include {}/hetq-{}.conf", folder, part));
  lines.push_back(fmt::format(
      "and this in gres.conf, in place of its own lines:\n  Include {}/hetq-gres.conf", folder));
  lines.emplace_back(with_hook ? "Slurm looks for job_submit.lua beside slurm.conf. Then restart "
                                 "slurmctld and each slurmd."
                               : "Then restart slurmctld and each slurmd.");
  say(join(lines, "\n"));
}

}  // namespace

Result<int> discover_command(const Invocation& call) {
  Strings sources = listed(call.value("on"));
  sources.insert(sources.end(), call.operands.begin(), call.operands.end());
  const SiteFile earlier = HETQ_TRY(earlier_site_file(call));
  Cluster site =
      HETQ_TRY(parse_site(trim(earlier.text).empty() ? "version = 1" : earlier.text, earlier.path));
  Discovery discovery = HETQ_TRY(
      discover(sources.empty() ? Strings{"local"} : sources, site.catalogue, call.value("save")));
  round_memory_down(discovery.found);
  warn(discovery.found.warnings);
  for (const std::string& problem : discovery.problems)
    say("hetq: left out, since its GPUs are unknown: " + problem);
  if (!discovery.found.nodes.empty()) {
    enter_hardware(site, discovery.found);
    HETQ_TRY(deliver_site_file(HETQ_TRY(site_text(site, heading_of(earlier.text))), earlier, call));
  }
  if (call.has("json")) print(discovery_json(discovery.found, discovery.problems));
  return discovery.problems.empty() ? 0 : kSomethingFailed;
}

Result<int> snapshot_command(const Invocation& call) {
  const std::string folder =
      call.has("output") ? call.value("output") : HETQ_TRY(one_operand(call, "folder"));
  if (folder.empty()) return bad_input("snapshot takes a folder to save to", "Name a new one.");
  Strings warnings;
  const Strings names =
      HETQ_TRY(save_snapshot(*HETQ_TRY(open_one_target(call.settings)).engine, folder,
                             call.has("anonymise") || call.has("anonymize"), warnings));
  warn(warnings);
  say(fmt::format("hetq: saved {}; try `hetq gpus --on {}`", counted(std::ssize(names), "file"),
                  shell_quote(folder)));
  if (call.has("json")) print(object_json({{"path", folder}}));
  return 0;
}

Result<int> site_import_command(const Invocation& call) {
  std::string target = HETQ_TRY(one_operand(call, "source"));
  if (target.empty()) target = named_targets(call.settings);
  const SiteFile earlier = HETQ_TRY(earlier_site_file(call));
  Strings warnings;
  const std::string text =
      HETQ_TRY(import_site(target.empty() ? "slurm" : target, earlier, warnings));
  warn(warnings);
  HETQ_TRY(deliver_site_file(text, earlier, call));
  if (call.has("json")) print(object_json({{"site", text}}));
  return 0;
}

Result<int> site_check_command(const Invocation& call) {
  const SiteFile file = HETQ_TRY(site_file_of(call));
  const std::string named = named_targets(call.settings);
  Strings targets = named.empty() && slurm_is_configured() ? Strings{"slurm"} : listed(named);
  Strings hosts = listed(call.value("hardware"));
  if (std::erase(targets, "local") > 0 && call.has("on")) add_unique(hosts, "local");
  std::erase_if(targets, [&](const std::string& target) {
    return real_path(target) == real_path(file.path);
  });
  const CheckReport report = HETQ_TRY(check_site(file, targets, hosts));
  warn(report.warnings);
  for (const std::string& failure : report.failures) say("hetq: not compared: " + failure);
  print(call.has("json") ? check_json(report) : findings_view(report.findings));
  // cron mails whatever is printed.
  if (!report.findings.empty() || isatty(STDERR_FILENO) != 0) {
    say(fmt::format("hetq: {} in {}{}",
                    report.findings.empty() ? "nothing is wrong"
                                            : counted(std::ssize(report.findings), "finding"),
                    file.path,
                    report.compared.empty() ? "" : ", compared with " + in_words(report.compared)));
  }
  if (!report.failures.empty()) return kSomethingFailed;
  return report.findings.empty() ? 0 : static_cast<int>(ErrorKind::kNo);
}

Result<int> site_slurm_conf_command(const Invocation& call) {
  SlurmFiles generated = HETQ_TRY(generate_slurm_files(HETQ_TRY(site_file_of(call))));
  warn(generated.warnings);
  const std::string folder = call.value("output");
  const bool with_hook = generated.files.back().name == kHookScript;
  const std::string script =
      with_hook && !folder.empty() ? read_file(folder + "/" + kHookScript).value_or("") : "";
  if (!trim(script).empty() && !script.contains(kGeneratedMark)) {
    generated.files.pop_back();
    say(fmt::format(
        "hetq: {}/{} is the site's own, and is left alone. To add the hook, start it with\n"
        "  local hetq = dofile(\"{}/hetq-hook.lua\")\n"
        "and end its two functions with `return hetq(job_desc, nil, part_list, submit_uid)`, and "
        "job_rec for nil in the second.",
        folder, kHookScript, real_path(folder)));
  }
  // It holds the layout of the moment.
  std::erase_if(generated.files, [&](const GeneratedFile& file) {
    return file.name.starts_with(kPoolFileStart) && !folder.empty() &&
           path_exists(folder + "/" + file.name);
  });
  if (folder.empty() && !call.has("json")) {
    std::erase_if(generated.files,
                  [](const GeneratedFile& file) { return !file.name.ends_with(".conf"); });
    say("hetq: -o FOLDER writes these as files, and the submit hook too");
  }
  if (HETQ_TRY(deliver(generated.files, call, "# ==> {} <==\n")))
    say_how_to_include(generated, real_path(folder), with_hook);
  return 0;
}

Result<int> site_docs_command(const Invocation& call) {
  const bool live = call.has("on") && !is_site_file(call.value("on"));
  const std::unique_ptr<Engine> engine =
      live ? HETQ_TRY(open_without_site(call.value("on"))) : nullptr;
  HETQ_TRY(deliver(
      HETQ_TRY(generate_pages(HETQ_TRY(site_file_of(call)), engine.get(), call.has("sphinx"))),
      call, "<!-- {} -->\n"));
  return 0;
}

}  // namespace hetq
