#include "web/overview.hpp"

#include <fmt/format.h>

#include "app/gpu_words.hpp"
#include "app/html.hpp"
#include "model/hostlist.hpp"

namespace hetq::web {
namespace {

/// Nodes that look the same. The order is that of the page: the most free first.
struct NodeLook {
  int minus_free = 0;
  bool in_trouble = false;
  int count = 0;
  std::string remark;

  bool operator<(const NodeLook& other) const {
    return std::tie(minus_free, in_trouble, count, remark) <
           std::tie(other.minus_free, other.in_trouble, other.count, other.remark);
  }
};
using NodesByLook = std::map<NodeLook, Strings>;

NodeLook look_of(const Node& node, size_t set) {
  NodeLook look{-node.free_gpus(set), node.state != NodeState::kUp, node.gpus_in(set)};
  if (look.in_trouble) {
    look.remark = std::string(node.state_word()) + (node.reason.empty() ? "" : ": " + node.reason);
  } else if (!node.queued) {
    look.remark = "by SSH; use is not tracked";
  } else if (node.gpu_use_unknown) {
    look.remark = "use unknown";
  } else if (look.minus_free == 0) {
    look.remark = "none free";
  }
  return look;
}

std::string node_list(const NodesByLook& groups) {
  constexpr size_t kLongestList = 160;
  constexpr int kMostPips = 16;
  std::string html = "<ul class=nodes>";
  for (const auto& [look, names] : groups) {
    std::string hosts = fold_hosts(names);
    if (hosts.size() > kLongestList)
      hosts = fmt::format("{} from {} to {}", counted(std::ssize(names), "node"), names.front(),
                          names.back());
    std::string pips;
    for (int gpu = 0; gpu < look.count && look.count <= kMostPips; ++gpu)
      pips += gpu < -look.minus_free ? "<i class=free></i>"
                                     : (look.in_trouble ? "<i class=out></i>" : "<i></i>");
    html += fmt::format(
        "\n<li><code>{}</code><span class=pips aria-hidden=true>{}</span><span>{}</span>",
        escaped(hosts), pips,
        look.remark.empty() ? fmt::format("{} of {} free{}", -look.minus_free, look.count,
                                          names.size() > 1 ? " each" : "")
                            : escaped(look.remark));
  }
  return html + "</ul>";
}

std::string card(const GpuSummary& gpu, const NodesByLook& nodes) {
  Strings facts = {figure_words(*gpu.model, &GpuSpec::vram_gb, " GB")};
  if (!gpu.partitions.empty()) facts.push_back("in " + join(gpu.partitions, ", "));
  if (!gpu.accounts.empty()) facts.push_back("account " + in_words(abridged(gpu.accounts), "or"));
  if (!gpu_remarks(gpu).empty()) facts.push_back(gpu_remarks(gpu));
  if (gpu.stand_in) facts.emplace_back("stand-ins, with no card behind them");
  return fmt::format(
      "<article class=card><header><h3>{}</h3><p><b class={}>{}</b> of {} free</header>"
      "<p class=soft>{}</p>{}</article>\n",
      escaped(gpu.model->name), gpu.free > 0 ? "good" : "none", gpu.free, gpu.count,
      escaped(join(facts, " · ")), node_list(nodes));
}

std::string specifications(const std::vector<GpuSummary>& gpus) {
  std::vector<Strings> rows;
  for (const GpuSummary& gpu : gpus) {
    const GpuModel& model = *gpu.model;
    Strings& row = rows.emplace_back(Strings{model.name});
    for (const auto fact : {&GpuSpec::vram_gb, &GpuSpec::bandwidth_gbs, &GpuSpec::fp64_tflops,
                            &GpuSpec::fp32_tflops, &GpuSpec::fp16_tensor_tflops})
      row.push_back(figure_words(model, fact));
    row.insert(row.end(), {link_words(model.shared(&GpuSpec::link)),
                           model.shared(&GpuSpec::generation), model.shared(&GpuSpec::target)});
    for (std::string& cell : row) cell = cell.empty() ? "?" : escaped(cell);
  }
  return "<h2>Specifications</h2><p class=soft>Rates are peaks, in TFLOPS. ? is unknown.</p>" +
         html_table("Specifications",
                    {"GPU", "Memory, GB", "GB/s", "FP64", "FP32", "FP16 tensor", "Link",
                     "Generation", "Target"},
                    rows);
}

}  // namespace

std::string overview_html(const Survey& survey) {
  std::map<const GpuModel*, NodesByLook> nodes;
  for (const auto& [index, sets] : survey.nodes) {
    const Node& node = survey.cluster.nodes[index];
    for (const size_t set : sets)
      nodes[node.hardware->gpus[set].model.get()][look_of(node, set)].push_back(node.name);
  }
  const std::vector<GpuSummary> gpus = summarise_gpus(survey);
  if (gpus.empty()) return "<p>There are no GPUs here.</p>";
  std::string html = "<div class=cards>";
  for (const GpuSummary& gpu : gpus) html += card(gpu, nodes[gpu.model]);
  return html + "</div>" + specifications(gpus);
}

std::string queue_html(const std::vector<Job>& queue) {
  constexpr size_t kMostJobs = 200;
  std::vector<Strings> rows;
  int64_t count = 0;
  for (const Job& job : queue) {
    if (job.finished() || ++count > static_cast<int64_t>(kMostJobs)) continue;
    rows.push_back({escaped(job.id.text()), escaped(job.name), escaped(job.user),
                    escaped(job.state), std::to_string(job.gpus),
                    escaped(job.pending() ? job.reason : job.nodes)});
  }
  if (rows.empty()) return "";
  return fmt::format("<h2>Queue</h2><p class=soft>{} of {}</p>", rows.size(),
                     counted(count, "job")) +
         html_table("Queue", {"Job", "Name", "User", "State", "GPUs", "Nodes or reason"}, rows);
}

}  // namespace hetq::web
