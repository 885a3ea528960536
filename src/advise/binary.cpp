#include "advise/binary.hpp"

#include <fmt/format.h>

#include "advise/toolkits.hpp"
#include "model/kernels.hpp"

namespace hetq {
namespace {

using Runs = BinaryVerdict::Runs;

bool model_may_run(const Strings& targets, const GpuModel& model) {
  return std::ranges::any_of(model.variants,
                             [&](const GpuSpec& spec) { return may_run(targets, spec); });
}

std::pair<Runs, std::string> judge_kernels(const GpuCode& code, const GpuSet& set) {
  const GpuModel& model = *set.model;
  const std::string own = model.shared(&GpuSpec::target);
  Strings usable = code.targets();
  std::erase_if(usable, [&](const std::string& target) { return !model_may_run({target}, model); });
  if (usable.empty()) return {Runs::kNo, fmt::format("no code for {}", own.empty() ? "it" : own)};
  if (own.empty()) return {Runs::kUnknown, "the GPU's target is unknown"};
  const auto is_ptx = [](const std::string& target) { return target.starts_with("compute"); };
  const auto native = std::ranges::find_if_not(usable.rbegin(), usable.rend(), is_ptx);
  std::string how = native != usable.rend() ? *native : usable.back() + ", compiled at the start";
  if (native == usable.rend()) {
    // NVIDIA's compatibility package lifts that limit, and nothing shows whether a node has it.
    const int least = driver_for_ptx(code.newest_ptx);
    if (driver_is_older(set.driver, least))
      return {Runs::kUnknown,
              fmt::format("its PTX needs driver {}, and this is {}", least, set.driver)};
  }
  if (how.contains("xnack"))
    how += fmt::format(", with HSA_XNACK={}", how.contains("xnack+") ? 1 : 0);
  if (std::ranges::all_of(code.units,
                          [&](const Strings& unit) { return model_may_run(unit, model); }))
    return {Runs::kYes, how};
  return {Runs::kYes, how + "; some kernels are only for other GPUs"};
}

std::pair<Runs, std::string> judge_node(const Binary& binary, const Hardware& hardware,
                                        const GpuSet* set) {
  const std::string& arch = hardware.host.arch;
  if (binary.is_script) return {Runs::kUnknown, "it is a script"};
  if (!binary.arch.empty() && !arch.empty() && binary.arch != arch)
    return {Runs::kNo, "built for " + binary.arch};
  std::pair<Runs, std::string> verdict;
  if (binary.code.units.empty()) {
    if (set != nullptr) verdict = {Runs::kUnknown, "it holds no kernels, but may load some"};
  } else {
    verdict = set != nullptr ? judge_kernels(binary.code, *set) : std::pair(Runs::kNo, "no GPU");
  }
  if (verdict.first == Runs::kYes && (arch.empty() || binary.arch.empty()))
    return {Runs::kUnknown, "the CPU architecture is unknown"};
  return verdict;
}

}  // namespace

AddedNeeds needs_of(const Binary& binary, bool with_gpus) {
  AddedNeeds added;
  if (!binary.arch.empty())
    added.push_back({binary.path, "elf=" + binary.arch, "it is built for that CPU"});
  Strings targets;
  for (const std::string& target : with_gpus ? binary.code.targets() : Strings())
    add_unique(targets, without_features(target));
  if (!targets.empty())
    added.push_back(
        {binary.path, "kernels=" + join(targets, "+"), "it has GPU code only for that"});
  return added;
}

std::vector<BinaryVerdict> judge_binary(const Binary& binary, const Cluster& cluster) {
  std::vector<BinaryVerdict> verdicts;
  std::map<const Hardware*, std::vector<size_t>> rows;
  const auto row_for = [&](const Hardware& hardware, const GpuSet* set) {
    auto [runs, why] = judge_node(binary, hardware, set);
    BinaryVerdict verdict{
        set != nullptr ? set->model->name : "", hardware.host.arch, {}, runs, std::move(why)};
    const auto known = std::ranges::find_if(verdicts, [&](const BinaryVerdict& each) {
      return each.gpu == verdict.gpu && each.arch == verdict.arch && each.why == verdict.why;
    });
    const auto index = static_cast<size_t>(known - verdicts.begin());
    if (known == verdicts.end()) verdicts.push_back(std::move(verdict));
    return index;
  };
  for (const Node& node : cluster.nodes) {
    if (node.login || node.state == NodeState::kDead) continue;
    std::vector<size_t>& own = rows[node.hardware.get()];
    if (own.empty()) {
      for (const GpuSet& set : node.hardware->gpus) add_unique(own, row_for(*node.hardware, &set));
      if (own.empty()) own = {row_for(*node.hardware, nullptr)};
    }
    for (const size_t row : own) verdicts[row].nodes.push_back(node.name);
  }
  std::ranges::stable_sort(verdicts, {}, &BinaryVerdict::runs);
  return verdicts;
}

}  // namespace hetq
