#include "match/warnings.hpp"

#include <fmt/format.h>

namespace hetq {
namespace {

struct Case {
  const Query& query;
  const Request& request;
  const std::vector<Route>& routes;
  const Cluster& cluster;
  std::string_view host_arch;
  Shape shape;

  /// The names of the models on the routes that pass the test.
  template <typename Test>
  [[nodiscard]] Strings models(Test test) const {
    Strings names;
    for (const Route& route : routes) {
      if (route.model != nullptr && std::ranges::any_of(route.model->variants, test)) {
        add_unique(names, route.model->name);
      }
    }
    return names;
  }
};

std::string memory_meant_as_vram(const Case& c) {
  // Smaller sizes are too common as amounts of host memory to suggest anything.
  constexpr double kLeastSuspectGb = 40;
  const auto size = c.request.memory ? c.request.memory : c.request.memory_per_gpu;
  const double gb = size ? size->in_gib() : 0;
  if (gb < kLeastSuspectGb || lower(c.request.constraint).contains("vram") ||
      c.request.constraint.contains("usable"))
    return "";
  bool size_of_a_gpu = false;
  for (const Hardware* hardware : c.cluster.hardware_classes()) {
    for (const GpuSet& set : hardware->gpus) {
      for (const GpuSpec& spec : set.model->variants) {
        size_of_a_gpu |= spec.vram_gb == gb ||
                         (spec.usable && spec.usable->in_mib() / 1024 == static_cast<int64_t>(gb));
      }
    }
  }
  const Strings smaller =
      c.models([&](const GpuSpec& spec) { return spec.vram_gb && *spec.vram_gb < gb; });
  if (!size_of_a_gpu || smaller.empty()) return "";
  return fmt::format(
      "{}={} is host memory, not VRAM, and the job may get {}; for GPU memory write -C "
      "'vram>={:g}G'",
      c.request.memory ? "--mem" : "--mem-per-gpu", memory_flag(*size), in_words(smaller, "or"),
      gb);
}

std::string gpu_tag_without_gpu(const Case& c) {
  if (c.shape.gpus_per_node > 0 || c.request.no_gpus || !c.request.other_gres.empty()) return "";
  for (const Term* term : c.query.constraint.terms()) {
    if (term->need) continue;
    const bool only_on_gpu_nodes =
        std::ranges::all_of(c.cluster.hardware_classes(), [&](const Hardware* hardware) {
          return hardware->gpu_count() > 0 || !contains(hardware->tags, term->text);
        });
    if (only_on_gpu_nodes &&
        (lower(term->text).contains("gpu") || c.cluster.catalogue->read_tag(term->text))) {
      return fmt::format("{} picks a node but asks for no GPU, so the job gets none; add --gpus=1",
                         term->text);
    }
  }
  return "";
}

std::string gpus_over_pcie(const Case& c) {
  if (c.shape.gpus_per_node < 2 && c.shape.gpus <= c.shape.min_nodes) return "";
  const Strings slow = c.models([](const GpuSpec& spec) { return spec.link == "pcie"; });
  const Strings fast = c.models([](const GpuSpec& spec) { return spec.link != "pcie"; });
  if (slow.empty()) return "";
  return fmt::format("on {} the GPUs {} over PCIe; if they exchange much data, ask for -C nvlink",
                     in_words(slow), fast.empty() ? "talk" : "may talk");
}

std::string gpus_may_scatter(const Case& c) {
  if (c.query.has_needs || c.shape.gpus < 2 || c.request.min_nodes || c.shape.tasks > 0 ||
      c.shape.max_nodes == c.shape.min_nodes || c.cluster.nodes.size() == 1) {
    return "";
  }
  return fmt::format("with no -N, Slurm may spread the {} GPUs over nodes and models; add -N{}",
                     c.shape.gpus, fewest_nodes(c.routes));
}

std::string terms_beside_a_count(const Case& c) {
  if (c.query.has_needs || !c.query.constraint.has_counts()) return "";
  const auto& clauses = c.query.constraint.clauses;
  if (clauses.front().kind != Clause::Kind::kEveryNode) return "";
  return fmt::format("beside a count, Slurm does not enforce {}; put it inside each counted group",
                     clauses.front().text());
}

std::string prefer_escapes_constraint(const Case& c) {
  if (c.query.has_needs || c.request.prefer.empty()) return "";
  const bool escapes =
      std::ranges::any_of(c.cluster.hardware_classes(), [&](const Hardware* hardware) {
        return admits(c.query.prefer, {hardware}) && !admits(c.query.constraint, {hardware});
      });
  if (!escapes) return "";
  return fmt::format(
      "Slurm tries --prefer instead of -C, so the job may get a node without {}; repeat that in "
      "--prefer",
      c.request.constraint);
}

std::string limit_depends_on_partition(const Case& c) {
  if (c.request.time_limit || c.request.partitions.size() < 2) return "";
  const auto limit = [](const Route& route) {
    return route.partition->default_time.value_or(route.partition->max_time);
  };
  const auto [shortest, longest] = std::ranges::minmax_element(c.routes, {}, limit);
  if (limit(*shortest) == limit(*longest)) return "";
  return fmt::format("with no -t, the job ends after {} if it starts in {}; add -t",
                     duration_words(limit(*shortest)), shortest->partition->name);
}

std::string environment_crosses_architectures(const Case& c) {
  if (c.host_arch.empty()) return "";
  // A job with needs leaves this host's architecture only when the user has chosen to.
  if (c.query.has_needs && std::ranges::find(c.routes, c.host_arch, &Route::arch) != c.routes.end())
    return "";
  for (const Route& route : c.routes) {
    if (route.arch.empty() || route.arch == c.host_arch || route.partition == nullptr) continue;
    return fmt::format("{} nodes cannot use this {} host's PATH and modules; set them in the job",
                       route.arch, c.host_arch);
  }
  return "";
}

}  // namespace

Strings likely_mistakes(const Query& query, const std::vector<Route>& routes,
                        const Cluster& cluster, std::string_view host_arch) {
  if (routes.empty()) return {};
  const Case c{query, query.request, routes, cluster, host_arch, Shape(query.request)};
  Strings warnings;
  for (const auto check : {memory_meant_as_vram, gpu_tag_without_gpu, gpus_over_pcie,
                           gpus_may_scatter, terms_beside_a_count, prefer_escapes_constraint,
                           limit_depends_on_partition, environment_crosses_architectures}) {
    if (std::string warning = check(c); !warning.empty()) warnings.push_back(std::move(warning));
  }
  return warnings;
}

}  // namespace hetq
