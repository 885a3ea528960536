#include "cli/views.hpp"

#include <fmt/format.h>

#include <map>

#include "app/forecaster.hpp"
#include "app/gpu_words.hpp"
#include "model/hostlist.hpp"

namespace hetq {
namespace {

using Row = std::vector<Cell>;

/// The name, then VRAM, FP64 and LINK.
Row gpu_cells(const GpuModel& model) {
  const std::string link = link_words(model.shared(&GpuSpec::link));
  return {model.name, figure_words(model, &GpuSpec::vram_gb, " GB"),
          figure_words(model, &GpuSpec::fp64_tflops), link.empty() ? "?" : link};
}

Row joined(Row first, const Row& more) {
  first.insert(first.end(), more.begin(), more.end());
  return first;
}

Cell free_cell(int free, int total) {
  return {fmt::format("{}/{}", free, total), free > 0 ? Colour::kGood : Colour::kWarn};
}

Cell start_cell(const FitOption& option, Time now) {
  const std::string words = start_words(option, now);
  if (option.outlook.start) return {words, words == "now" ? Colour::kGood : Colour::kWarn};
  return {words, option.availability == Availability::kBusy ? Colour::kWarn : Colour::kBad};
}

Cell finish_cell(const FitOption& option, Time now) {
  const std::string time =
      option.outlook.finish ? clock_words(option.outlook.finish->p50, now) : "";
  if (option.verdict == Verdict::kOverruns) return {"over its limit", Colour::kBad};
  if (option.soonest) return {time + " <- soonest", Colour::kGood};
  return {time, option.verdict == Verdict::kLater ? Colour::kDim : Colour::kPlain};
}

/// Nodes that look the same, shown as one row.
struct LikeNodes {
  const Node* first = nullptr;
  std::string partitions;
  Strings names;
  std::vector<int> free_gpus;
};

Row node_row(const LikeNodes& group) {
  const Node& node = *group.first;
  const Hardware& hardware = *node.hardware;
  const int count = static_cast<int>(group.names.size());
  Strings gpus;
  Strings free;
  for (size_t i = 0; i < hardware.gpus.size(); ++i) {
    gpus.push_back(fmt::format("{} x {}", node.gpus_in(i), hardware.gpus[i].model->name));
    if (node.pooled && node.queued)
      gpus.back() += fmt::format(" (up to {})", hardware.gpus[i].count);
    free.push_back(fmt::format("{}/{}",
                               node.gpu_use_unknown ? "?" : std::to_string(group.free_gpus[i]),
                               node.gpus_in(i) * count));
  }
  std::string state(node.state_word());
  if (!node.reason.empty()) state += ": " + node.reason;
  const Colour colour = node.used.cpus == 0 ? Colour::kGood : Colour::kWarn;
  return {fold_hosts(group.names),
          {state, node.state == NodeState::kUp ? colour : Colour::kBad},
          hardware.cpus > 0 ? std::to_string(hardware.cpus) : "?",
          hardware.memory > Bytes() ? memory_words(hardware.memory) : "?",
          join(gpus, ", "),
          join(free, ", "),
          group.partitions,
          hardware.host.arch,
          join(hardware.tags, ",")};
}

/// Breaks a list between its items, so that it fits the screen.
std::string wrapped(std::string_view lead, const Strings& items, Screen screen) {
  std::string text(lead);
  size_t column = lead.size();
  for (const std::string& item : items) {
    const std::string piece = " " + printable(item) + (&item == &items.back() ? "" : ",");
    const bool overflows =
        column > lead.size() && column + display_width(piece) > screen.width.value_or(SIZE_MAX);
    if (overflows) text += "\n" + std::string(lead.size(), ' ');
    column = (overflows ? lead.size() : column) + display_width(piece);
    text += piece;
  }
  return text + "\n";
}

}  // namespace

std::string fit_view(const FitReport& report, Screen screen) {
  const Derivation& derivation = report.derivation;
  std::string lead;
  for (const std::string& line : derivation.variants.empty()
                                     ? Strings()
                                     : derivation_lines(derivation, derivation.variants[0]))
    lead += printable(line) + "\n";
  if (!lead.empty()) lead += "\n";
  if (!report.feasible()) return lead + describe(no_fit_error(report)) + "\n";
  const auto varies = [&](auto member) {
    return std::ranges::any_of(
        report.options, [&](auto& option) { return option.*member != report.options[0].*member; });
  };
  const bool several_nodes = report.options[0].node_count > 1 || varies(&FitOption::node_count);
  std::vector<Row> rows;
  for (const FitOption& option : report.options) {
    const Row gpu = option.model ? gpu_cells(*option.model) : Row{option.gpu, "", "", ""};
    rows.push_back(joined(gpu, {option.gpus > 0 ? free_cell(option.free_gpus, option.gpus) : "",
                                takes_words(option, derivation, several_nodes),
                                start_cell(option, report.asked_at),
                                option.outlook.length ? range_words(*option.outlook.length) : "",
                                finish_cell(option, report.asked_at),
                                where_words(option.partitions, option.ssh_nodes),
                                {join(abridged(option.accounts), ","),
                                 option.needs_other_account ? Colour::kWarn : Colour::kPlain},
                                varies(&FitOption::arch) ? option.arch : "",
                                fold_hosts(option.nodes)}));
  }
  std::string text =
      lead +
      render_table({{"GPU"},
                    {"VRAM"},
                    {"FP64", 4},
                    {"LINK", 3},
                    {"FREE"},
                    {"TAKES"},
                    {"STARTS"},
                    {"RUNS", 2},
                    {report.tasks > 1 ? fmt::format("ALL {} DONE BY", report.tasks) : "DONE BY"},
                    {"PARTITION"},
                    {"ACCOUNT"},
                    {"ARCH", 1},
                    {"NODES", 5}},
                   std::move(rows), screen);
  Strings ruled_out;
  for (const RuledOut& each : report.ruled_out)
    ruled_out.push_back(fmt::format("{} ({})", each.gpu, each.reason));
  if (!ruled_out.empty()) text += wrapped("Ruled out:", ruled_out, screen);
  for (const std::string& line : report.basis) text += printable(line) + "\n";
  if (!report.now) text += "The target shows no jobs, so its nodes count as idle.\n";
  return text;
}

std::string gpus_view(const Survey& survey, Screen screen) {
  std::vector<Row> rows;
  for (const GpuSummary& gpu : summarise_gpus(survey)) {
    const Cell account = gpu.usable || gpu.count == 0 ? Cell(join(abridged(gpu.accounts), ","))
                                                      : Cell("no access", Colour::kBad);
    rows.push_back(
        joined(gpu_cells(*gpu.model),
               {figure_words(*gpu.model, &GpuSpec::fp32_tflops),
                figure_words(*gpu.model, &GpuSpec::bandwidth_gbs), free_cell(gpu.free, gpu.count),
                where_words(gpu.partitions, gpu.ssh_nodes), account, fold_hosts(gpu.nodes),
                gpu_remarks(gpu)}));
  }
  if (rows.empty()) return "No GPUs.\n";
  return render_table({{"GPU"},
                       {"VRAM"},
                       {"FP64", 2},
                       {"LINK", 3},
                       {"FP32", 6},
                       {"GB/S", 5},
                       {"FREE"},
                       {"PARTITION"},
                       {"ACCOUNT"},
                       {"NODES", 4},
                       {"NOTE", 1}},
                      std::move(rows), screen);
}

std::string catalogue_view(const GpuCatalogue& catalogue, Screen screen) {
  std::vector<Row> rows;
  for (const GpuSpec& spec : catalogue.specs()) {
    const GpuModel model{spec.name, {spec}};
    rows.push_back(
        joined(joined({spec.id}, gpu_cells(model)),
               {figure_words(model, &GpuSpec::fp32_tflops),
                figure_words(model, &GpuSpec::bandwidth_gbs), spec.generation, spec.target}));
  }
  return render_table({{"ID"},
                       {"GPU"},
                       {"VRAM"},
                       {"FP64"},
                       {"LINK", 3},
                       {"FP32", 1},
                       {"GB/S", 2},
                       {"GENERATION", 4},
                       {"TARGET"}},
                      std::move(rows), screen);
}

std::string nodes_view(const Survey& survey, Screen screen) {
  const auto partitions = survey.cluster.partitions_by_node();
  std::vector<LikeNodes> groups;
  std::map<std::tuple<const Hardware*, std::string_view, std::string_view, std::string, bool, int>,
           size_t>
      group_of;
  for (const auto& entry : survey.nodes) {
    const Node& node = survey.cluster.nodes[entry.first];
    Strings where;
    for (const Partition* partition : partitions[entry.first])
      where.push_back(partition->name + (partition->up ? "" : " (down)"));
    if (node.ssh) where.emplace_back(node.login ? "login" : "ssh");
    const auto [known, is_new] =
        group_of.try_emplace({node.hardware.get(), node.state_word(), node.reason, join(where, ","),
                              node.gpu_use_unknown, node.gpus_held()},
                             groups.size());
    if (is_new)
      groups.push_back({.first = &node,
                        .partitions = join(where, ","),
                        .free_gpus = std::vector<int>(node.hardware->gpus.size())});
    LikeNodes& group = groups[known->second];
    group.names.push_back(node.name);
    for (size_t i = 0; i < group.free_gpus.size(); ++i) group.free_gpus[i] += node.free_gpus(i);
  }
  std::vector<Row> rows;
  for (const LikeNodes& group : groups) rows.push_back(node_row(group));
  if (rows.empty()) return "No nodes.\n";
  std::string notes;
  for (const auto& entry : survey.nodes) {
    const Node& node = survey.cluster.nodes[entry.first];
    for (const GpuNote& note : node.gpu_notes)
      notes += printable(fmt::format("{} GPU {}: {}{}", node.name, note.number,
                                     note.drained ? "drained: " : "", note.reason)) +
               "\n";
  }
  return render_table({{"NODES"},
                       {"STATE"},
                       {"CPUS", 1},
                       {"MEMORY", 2},
                       {"GPUS"},
                       {"FREE"},
                       {"PARTITION"},
                       {"ARCH", 3},
                       {"TAGS", 4}},
                      std::move(rows), screen) +
         notes;
}

}  // namespace hetq
