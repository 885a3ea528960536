#include "advise/workloads.hpp"

#include <fmt/format.h>

#include <cmath>

#include "advise/toolkits.hpp"
#include "match/matcher.hpp"

namespace hetq {
namespace {

std::optional<double> peak_for(std::string_view bound, const GpuSpec& spec) {
  if (bound == "bandwidth") return spec.bandwidth_gbs;
  if (bound == "host") return 1;
  if (bound == "fp64") return spec.fp64_tflops;
  return bound == "tensor" && spec.fp16_tensor_tflops ? spec.fp16_tensor_tflops : spec.fp32_tflops;
}

/// N GPUs are taken to be N to this power times as fast as one.
double scaling_power(const Workload& workload, const GpuSpec& spec) {
  const bool linked = !contains(Strings{"", "pcie", "none"}, spec.link);
  if (workload.link == "much") return linked ? 0.85 : 0.6;
  if (workload.link == "some") return linked ? 0.95 : 0.85;
  return 1;
}

}  // namespace

Result<Workload> find_workload(std::string_view name, const std::vector<Workload>& profiles) {
  const auto same = [&](const std::string& known) {
    return join(name_tokens(known), "") == join(name_tokens(name), "");
  };
  Strings names;
  for (const Workload& profile : profiles) {
    if (same(profile.name)) return profile;
    names.push_back(profile.name);
  }
  for (const Workload& profile : profiles) {
    if (std::ranges::any_of(profile.aliases, same)) return profile;
  }
  return bad_input(fmt::format("there is no profile for the workload '{}'", name),
                   suggest(name, names, fmt::format("The profiles are {}.", in_words(names))));
}

AddedNeeds needs_of(const Workload& workload, const Request& request, const Cluster& cluster) {
  AddedNeeds added;
  const auto add = [&](std::string term, std::string why) {
    added.push_back({"--for " + workload.name, std::move(term), std::move(why)});
  };
  if (workload.precision == "fp64")
    add("fp64", workload.name == "unsure" ? "it may compute in double precision"
                                          : "it computes in double precision");
  // One build serves one vendor, so several back ends must not pass for the user's choice of all.
  if (workload.backends.size() == 1)
    add(workload.backends[0],
        fmt::format("it has only a {} back end", upper(workload.backends[0])));
  for (const Backend& backend : workload.backends.size() > 1 ? backends() : Backends()) {
    if (!contains(workload.backends, backend.name))
      add(fmt::format("vendor!={}", backend.vendor),
          fmt::format("it has no {} back end", upper(backend.name)));
  }
  if (!workload.needs.empty()) add(workload.needs, "it runs only there");
  if (workload.wants.empty()) return added;
  add(workload.wants, "it gains from that, and there are such GPUs");
  Request trial = request;
  trial.constraint = with_needs(request.constraint, added);
  if (const auto query = make_query(trial, cluster); query && !feasible(*query, cluster))
    added.pop_back();
  return added;
}

std::optional<double> estimated_speed(const Workload& workload, const GpuModel& model, int gpus) {
  double log_sum = 0;
  for (const GpuSpec& spec : model.variants) {
    for (const std::string& bound : workload.bound) {
      const auto peak = peak_for(bound, spec);
      if (!(peak > 0)) return std::nullopt;
      log_sum += std::log(*peak) + scaling_power(workload, spec) * std::log(std::max(1, gpus));
    }
  }
  return std::exp(log_sum / static_cast<double>(model.variants.size() * workload.bound.size()));
}

std::vector<std::pair<const GpuModel*, double>> estimated_slowdowns(const Workload& workload,
                                                                    const Cluster& cluster,
                                                                    int gpus, int usual_gpus) {
  std::vector<std::pair<const GpuModel*, double>> slowdowns;
  std::vector<double> usual;
  for (const GpuModel* model : cluster.gpu_models()) {
    const auto speed = estimated_speed(workload, *model, gpus);
    if (!speed) continue;
    slowdowns.emplace_back(model, 1 / *speed);
    usual.push_back(*estimated_speed(workload, *model, usual_gpus));
  }
  std::ranges::sort(usual);
  for (auto& each : slowdowns) each.second *= usual[usual.size() / 2];
  return slowdowns;
}

}  // namespace hetq
