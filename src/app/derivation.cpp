#include "app/derivation.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "advise/workloads.hpp"
#include "app/read_submission.hpp"
#include "site/binary_file.hpp"
#include "site/model_file.hpp"
#include "site/workload_file.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace hetq {
namespace {

/// The program that the job starts, where no shell could make it another; else empty.
std::string command_of(const Submission& submission) {
  if (!submission.program.empty()) return submission.program;
  if (submission.command == SlurmCommand::kSrun)
    return submission.has("multi-prog") ? "" : submission.operands.front();
  const std::string text = value_of(submission.settings(), "wrap");
  if (text.find_first_of(";&|\n") != std::string::npos) return "";
  const auto [first, rest] = cut(trim(text), ' ');
  return std::string(first == "srun" || first == "exec" ? cut(trim(rest), ' ').first : first);
}

bool belongs_to_system(const std::string& path) {
  const auto folders = {"/usr/", "/bin/", "/sbin/", "/lib/", "/etc/"};
  return std::ranges::any_of(folders, [&](const char* folder) { return path.starts_with(folder); });
}

/// Whether the need rules out a GPU or node that the query could otherwise get.
bool makes_a_difference(const AddedNeed& added, const std::vector<Route>& routes,
                        const Cluster& cluster) {
  const Result<Need> need = Need::parse(added.term, cluster);
  for (const Route& route : need ? routes : std::vector<Route>()) {
    for (const Place place : route.places) {
      const Subject subject = subject_at(cluster, place);
      const auto fails = [&](const GpuSet& set) {
        return need->judge({subject.hardware, &set}) == Truth::kFalse;
      };
      const bool any_set = need->about_gpu() && subject.gpus == nullptr;
      if (any_set ? std::ranges::any_of(subject.hardware->gpus, fails)
                  : need->judge(subject) == Truth::kFalse)
        return true;
    }
  }
  return false;
}

int gpus_written(const Request& request) {
  const Shape shape(request);
  const int64_t count = std::max(shape.gpus, shape.gpus_per_node * shape.min_nodes);
  return static_cast<int>(std::clamp<int64_t>(count, request.gpu_share ? 1 : 0, INT_MAX));
}

class Deriver {
 public:
  Deriver(const Submission& submission, const Cluster& cluster)
      : submission_(submission), request_(submission.requests.front()), cluster_(cluster) {}

  Result<Derivation> derive(const std::optional<Binary>& binary) {
    HETQ_TRY(read_workload());
    HETQ_TRY(read_model());
    if (out_.model && gpus_written(request_) == 0) add_counts();
    if (out_.variants.empty())
      out_.variants = {{.request = request_, .gpus = std::max(1, gpus_written(request_))}};
    if (out_.model && !contains(gpu_counts(*out_.model), out_.variants[0].gpus) &&
        out_.model->training == Training::kNone && !out_.model->model.architecture.empty()) {
      out_.warnings.push_back(
          fmt::format("the model's {} attention heads do not divide among {} GPUs, so it must be "
                      "split by layers",
                      out_.model->model.heads, out_.variants[0].gpus));
    }
    for (Variant& variant : out_.variants) complete(variant, binary);
    return std::move(out_);
  }

 private:
  [[nodiscard]] std::string place_of(std::string_view option) const {
    return find_setting(submission_.settings(), option)->place;
  }

  Status read_workload() {
    std::string name = value_of(submission_.settings(), "for");
    if (!submission_.has("for") && !submission_.has("model")) return {};
    if (!submission_.has("for")) name = submission_.has("train") ? "training" : "inference";
    const Result<Workload> found = find_workload(name, HETQ_TRY(workloads_of(cluster_)));
    if (!found) return at(place_of("for"), found.error());
    out_.workload = *found;
    if (submission_.has("for") && !submission_.has("model") && !found->notes.empty())
      out_.warnings.push_back(found->title + ": " + found->notes);
    return {};
  }

  Status read_model() {
    for (const std::string& option : submission_.has("model") ? Strings() : model_task_options()) {
      if (submission_.has(option))
        return at(place_of(option),
                  bad_input("this describes a model, and there is none", "Add --model."));
    }
    if (!submission_.has("model")) return {};
    LanguageModel model =
        HETQ_TRY(at(place_of("model"), find_model(value_of(submission_.settings(), "model"))));
    out_.model = HETQ_TRY(read_model_task(std::move(model), submission_.settings()));
    out_.model->memory_percent = out_.workload->memory_percent;
    out_.warnings.insert(out_.warnings.end(), out_.model->warnings.begin(),
                         out_.model->warnings.end());
    return {};
  }

  void add_counts() {
    std::map<const GpuModel*, int> counts;
    std::set<int> distinct;
    for (const GpuModel* model : cluster_.gpu_models()) {
      const auto count =
          fewest_gpus(*out_.model, model->least_memory(), request_.min_nodes.value_or(1));
      // Slices cannot talk to each other.
      if (!count || (count > 1 && model->variants.front().is_slice)) continue;
      distinct.insert(counts[model] = *count);
    }
    out_.finds_count = !distinct.empty();
    for (const int gpus : distinct) {
      Variant& variant = out_.variants.emplace_back(Variant{.request = request_, .gpus = gpus});
      variant.request.gpus = {{"", gpus}};
      variant.request.no_gpus = false;
      for (const GpuModel* model : cluster_.gpu_models()) {
        if ((counts.contains(model) ? counts[model] : *distinct.rbegin()) != gpus)
          variant.others.push_back(model);
      }
    }
  }

  void complete(Variant& variant, const std::optional<Binary>& binary) {
    const std::string written = variant.request.constraint;
    const auto add = [&](const AddedNeeds& needs) {
      variant.added.insert(variant.added.end(), needs.begin(), needs.end());
      variant.request.constraint = with_needs(written, variant.added);
    };
    if (out_.model) add(needs_of(*out_.model, variant.gpus));
    const auto has_slices = [](const GpuModel* model) { return model->variants.front().is_slice; };
    if (out_.model && variant.gpus > 1 && std::ranges::any_of(cluster_.gpu_models(), has_slices))
      add({{"--model", "whole", "slices of a GPU cannot talk to each other"}});
    if (submission_.has("for")) add(needs_of(*out_.workload, variant.request, cluster_));
    if (out_.workload || submission_.has("each")) {
      const auto constraint = parse_constraint(variant.request.constraint, cluster_);
      if (constraint && !constraint->has_gpu_needs())
        add({{out_.workload ? "--for " + out_.workload->name : "--each", "anygpu",
              "every GPU can run it"}});
    }
    if (binary) add(binary_needs(*binary, variant.request));
  }

  AddedNeeds binary_needs(const Binary& binary, const Request& request) {
    if (submission_.has("binary")) return needs_of(binary, !request.no_gpus);
    const Result<Query> query = make_query(request, cluster_);
    if (!query) return {};
    const bool has_gpus = query->request.wants_gpus();
    if (!has_gpus && !binary.code.units.empty() && !request.no_gpus && request.other_gres.empty())
      add_unique(out_.warnings,
                 binary.path + " has GPU code, but the job asks for no GPU; add --gpus=1");
    AddedNeeds needs = needs_of(binary, has_gpus);
    if (needs.empty()) return needs;
    const std::vector<Route> routes = match(*query, cluster_).routes;
    std::erase_if(needs, [&](const AddedNeed& need) {
      const bool settles_arch =
          query->has_needs && need.term == "elf=" + binary.arch && binary.arch != host_arch();
      return !settles_arch && !makes_a_difference(need, routes, cluster_);
    });
    return needs;
  }

  const Submission& submission_;
  const Request& request_;
  const Cluster& cluster_;
  Derivation out_;
};

}  // namespace

Result<std::optional<Binary>> binary_of(const Submission& submission, const Engine& engine) {
  std::string path = value_of(submission.settings(), "binary");
  const bool named = submission.has("binary");
  if (named && lower(path) == "none") return std::nullopt;
  if (!named) {
    const bool hidden = engine.remote() != nullptr || submission.components.size() > 1 ||
                        !submission.opaque.empty();
    path = hidden || is_step(submission) ? "" : command_of(submission);
    if (path.empty()) return std::nullopt;
  }
  if (!path.contains("/") && !(named && path_exists(path))) {
    if (std::string found = find_on_path(path, X_OK); !found.empty() || !named)
      path = std::move(found);
  } else if (!named && !path.starts_with('/') && submission.has("chdir") &&
             submission.program.empty()) {
    path = submission.directory() + "/" + path;
  }
  if (!named && !is_elf_file(path)) return std::nullopt;
  Binary binary = HETQ_TRY(read_binary(path));
  if (!named && belongs_to_system(path)) binary.arch.clear();
  return binary;
}

bool names_a_source(const Submission& submission) {
  const auto has = [&](const std::string& option) { return submission.has(option); };
  return std::ranges::any_of(Strings{"for", "model", "binary", "each"}, has) ||
         std::ranges::any_of(model_task_options(), has);
}

Result<Derivation> derive_needs(const Submission& submission, const std::optional<Binary>& binary,
                                const Cluster& cluster) {
  return Deriver(submission, cluster).derive(binary);
}

Result<Query> query_of(const Submission& submission, const Variant& variant,
                       const Cluster& cluster) {
  // What the user wrote is judged first, so that an error shows their own text.
  if (!variant.added.empty()) {
    if (const auto written =
            at("constraint", parse_constraint(submission.requests.front().constraint, cluster));
        !written)
      return Failure(where_written(written.error(), submission));
  }
  Query query = HETQ_TRY(query_of(submission, variant.request, 0, cluster));
  for (const AddedNeed& need : variant.added) query.derived.push_back(need.term);
  return query;
}

Match match_own(const Query& query, const Variant& variant, const Cluster& cluster) {
  Match found = match(query, cluster);
  std::erase_if(found.routes,
                [&](const Route& route) { return contains(variant.others, route.model); });
  std::erase_if(found.rejections, [&](const Rejection& each) {
    return contains(variant.others, each.subject.gpus->model.get());
  });
  return found;
}

const Variant& best_variant(const Derivation& derivation, const Cluster& cluster) {
  if (derivation.variants.size() == 1) return derivation.variants.front();
  return *std::ranges::min_element(derivation.variants, {}, [&](const Variant& variant) {
    const Result<Query> query = make_query(variant.request, cluster);
    const Match found = query ? match_own(*query, variant, cluster) : Match();
    const auto is_open = [](const Route& route) {
      return route.partition != nullptr && !route.needs_other_account &&
             route.availability != Availability::kOutOfService;
    };
    const auto came_close = [](const Rejection& each) {
      return each.stage > Rejection::Stage::kConstraint;
    };
    return std::tuple(std::ranges::none_of(found.routes, is_open), !found.feasible(),
                      !found.feasible() && std::ranges::none_of(found.rejections, came_close));
  });
}

Strings derivation_lines(const Derivation& derivation, const Variant& variant) {
  Strings lines = derivation.model ? arithmetic_lines(*derivation.model, variant.gpus) : Strings();
  if (derivation.finds_count)
    lines.push_back(
        fmt::format("--model adds --gpus={}: the fewest that can hold it", variant.gpus));
  for (const AddedNeed& need : variant.added) {
    if (need.source != "--each")
      lines.push_back(fmt::format("{} adds {}: {}", need.source, need.term, need.why));
  }
  return lines;
}

Strings tight_fits(const Derivation& derivation, const Variant& variant,
                   const std::vector<Route>& routes) {
  constexpr int kUsualCapPercent = 90;
  if (!derivation.model || derivation.model->memory_percent < 100) return {};
  const ModelTask& use = *derivation.model;
  const MemoryBill each = memory_bill(use, variant.gpus);
  std::map<Bytes, Strings> by_room;
  for (const Route& route : routes) {
    if (route.model == nullptr) continue;
    const Bytes has = route.model->least_memory();
    if (has > Bytes() && each.total * 100 > has * kUsualCapPercent)
      add_unique(by_room[has - each.total], route.model->name);
  }
  Strings warnings;
  for (const auto& [room, models] : by_room) {
    warnings.push_back(fmt::format("on {} x {} the model leaves only {} for {}", variant.gpus,
                                   in_words(models, "or"), memory_words(room),
                                   use.training == Training::kNone
                                       ? "more cache, and vLLM's 90% cap would refuse it"
                                       : "a heavier recipe"));
  }
  return warnings;
}

}  // namespace hetq
