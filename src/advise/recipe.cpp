#include "advise/recipe.hpp"

#include <fmt/format.h>

#include "advise/toolkits.hpp"
#include "model/hostlist.hpp"

namespace hetq {
namespace {

using BuildTargets = std::vector<BuildTarget>;

bool serves(const Compiler& compiler, const BuildTarget& target) {
  return !backend_of(*target.gpus->model).empty() &&
         why_cannot_target(compiler, *target.gpus->model, target.arch).empty();
}

/// The one that serves most of them; of those, one that their drivers can run, and the newest.
const Compiler* best_compiler(const BuildTargets& targets, const Cluster& site) {
  const auto merit = [&](const Compiler& compiler) {
    const int release = release_number(compiler.version).value_or(0);
    const auto too_new = [&](const BuildTarget& each) {
      return compiler.backend == "cuda" &&
             driver_is_older(each.gpus->driver, driver_for_cuda(release));
    };
    return std::tuple(
        std::ranges::count_if(targets, [&](auto& each) { return serves(compiler, each); }),
        std::ranges::none_of(targets, too_new), release);
  };
  const auto best = std::ranges::max_element(site.compilers, {}, merit);
  return best != site.compilers.end() && std::get<0>(merit(*best)) > 0 ? &*best : nullptr;
}

void add_flags(Recipe& recipe) {
  const Strings& targets = recipe.targets;
  if (targets.empty()) return;
  Strings names;
  if (recipe.backend == "cuda") {
    for (const std::string& target : targets) {
      names.emplace_back(cut(target, '_').second);
      recipe.flags.push_back(fmt::format("-gencode=arch=compute_{0},code=sm_{0}", names.back()));
    }
    // With PTX of the newest, later GPUs can run it too.
    recipe.flags.push_back(fmt::format("-gencode=arch=compute_{0},code=compute_{0}", names.back()));
    recipe.cmake = {"-DCMAKE_CUDA_ARCHITECTURES=" + join(names, ";")};
    if (recipe.command.starts_with('/'))
      recipe.cmake.push_back("-DCMAKE_CUDA_COMPILER=" + recipe.command);
  } else if (recipe.backend == "hip") {
    for (const std::string& target : targets) recipe.flags.push_back("--offload-arch=" + target);
    recipe.cmake = {"-DCMAKE_HIP_ARCHITECTURES=" + join(targets, ";"),
                    "-DGPU_TARGETS=" + join(targets, ";")};
    const size_t bin = recipe.command.rfind("/bin/");
    if (bin != std::string::npos && bin > 0)
      recipe.cmake.push_back("-DCMAKE_PREFIX_PATH=" + recipe.command.substr(0, bin));
  } else {
    for (const std::string& target : targets) names.push_back("intel_gpu_" + target);
    recipe.flags = {"-fsycl", "-fsycl-targets=" + join(names, ",")};
    recipe.cmake = {"-DCMAKE_CXX_COMPILER=" + recipe.command,
                    "-DCMAKE_CXX_FLAGS=" + join(recipe.flags, " ")};
  }
}

std::string where_to_build(const std::string& arch, const Cluster& site) {
  const auto fits = [&](const Node& node) {
    return node.hardware->host.arch == arch && node.state == NodeState::kUp;
  };
  for (const auto way : {&Node::login, &Node::ssh}) {
    const auto node =
        std::ranges::find_if(site.nodes, [&](const Node& each) { return fits(each) && each.*way; });
    if (node != site.nodes.end()) return "ssh " + shell_quote(node->name);
  }
  return "hetq shell -C arch=" + arch;
}

void add_problems(Recipe& recipe, const BuildTarget& target, const Cluster& site) {
  const std::string& name = target.gpus->model->name;
  if (recipe.backend.empty() || target.gpus->model->shared(&GpuSpec::target).empty())
    add_unique(
        recipe.problems,
        fmt::format("The target of the {} is unknown; a site file can state the exact model.",
                    name));
  if (recipe.compiler != nullptr) {
    const int least = driver_for_cuda(release_number(recipe.compiler->version).value_or(0));
    if (recipe.backend == "cuda" && driver_is_older(target.gpus->driver, least))
      add_unique(recipe.problems,
                 fmt::format("CUDA {} needs driver {}, and the {} has {}.",
                             recipe.compiler->version, least, name, target.gpus->driver));
    return;
  }
  if (site.compilers.empty() || recipe.backend.empty()) return;
  Strings reasons;
  for (const Compiler& compiler : site.compilers) {
    const bool near = compiler.backend == recipe.backend &&
                      (compiler.arch.empty() || compiler.arch == target.arch);
    if (near) add_unique(reasons, why_cannot_target(compiler, *target.gpus->model, target.arch));
  }
  add_unique(recipe.problems, fmt::format("No compiler here can build for the {}{}{}.", name,
                                          reasons.empty() ? "" : ": ", join(reasons, "; ")));
}

Recipe make_recipe(const BuildTargets& targets, const Compiler* compiler, const Cluster& site,
                   std::string_view host_arch) {
  Recipe recipe{.backend = backend_of(*targets.front().gpus->model),
                .arch = targets.front().arch,
                .compiler = compiler};
  for (const Backend& backend : backends()) {
    if (backend.name == recipe.backend) recipe.command = backend.compiler;
  }
  if (compiler != nullptr)
    recipe.command = compiler->path.empty() ? compiler->name : compiler->path;
  for (const BuildTarget& target : targets) {
    add_unique(recipe.gpus, target.gpus->model->name);
    for (const GpuSpec& spec : target.gpus->model->variants) {
      if (!spec.target.empty() && !recipe.backend.empty()) add_unique(recipe.targets, spec.target);
    }
    add_problems(recipe, target, site);
  }
  std::ranges::sort(recipe.targets, {},
                    [](const std::string& target) { return std::pair(target.size(), target); });
  add_flags(recipe);
  recipe.toolkit = releases_for(recipe.targets).words(recipe.backend);
  if (!recipe.arch.empty() && recipe.arch != host_arch)
    recipe.build_on = where_to_build(recipe.arch, site);
  return recipe;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> Recipe::variables() const {
  std::vector<std::pair<std::string, std::string>> all = {
      {"HETQ_BACKEND", backend},
      {"HETQ_TARGET", join(targets, ",")},
      {"HETQ_ARCH", arch},
      {"HETQ_MODULE", compiler != nullptr ? compiler->module : ""},
      {"HETQ_COMPILER", command},
      {"HETQ_GPU_FLAGS",
       backend == "cuda" && targets.size() == 1 ? "-arch=" + targets[0] : join(flags, " ")}};
  // CMake reads these from the environment.
  if (backend == "cuda" && !cmake.empty()) all.emplace_back("CUDAARCHS", cut(cmake[0], '=').second);
  if (backend == "cuda" && command.starts_with('/')) all.emplace_back("CUDACXX", command);
  std::erase_if(all, [](const auto& variable) { return variable.second.empty(); });
  return all;
}

BuildTargets build_targets(const std::vector<const Node*>& nodes) {
  BuildTargets targets;
  for (const Node* node : nodes) {
    if (node->state == NodeState::kDead) continue;
    for (const GpuSet& set : node->hardware->gpus) {
      const auto same = [&](const BuildTarget& each) {
        return each.gpus->model == set.model && each.arch == node->hardware->host.arch &&
               each.gpus->driver == set.driver;
      };
      if (std::ranges::none_of(targets, same)) targets.push_back({&set, node->hardware->host.arch});
    }
  }
  return targets;
}

BuildTargets build_targets(const Cluster& site) {
  std::vector<const Node*> nodes;
  for (const Node& node : site.nodes) nodes.push_back(&node);
  return build_targets(nodes);
}

std::vector<Recipe> recipes_for(const BuildTargets& targets, const Cluster& site,
                                std::string_view host_arch) {
  std::vector<Recipe> recipes;
  for (BuildTargets left = targets; !left.empty();) {
    const BuildTarget first = left.front();
    const auto is_apart = [&](const BuildTarget& each) {
      return each.arch != first.arch ||
             backend_of(*each.gpus->model) != backend_of(*first.gpus->model);
    };
    BuildTargets alike = left;
    std::erase_if(alike, is_apart);
    const Compiler* compiler = best_compiler(alike, site);
    BuildTargets together;
    Strings names;
    std::erase_if(left, [&](const BuildTarget& each) {
      if (is_apart(each) || (compiler != nullptr && !serves(*compiler, each))) return false;
      names.push_back(each.gpus->model->shared(&GpuSpec::target));
      const bool joins = compiler != nullptr || together.empty() || releases_for(names).exist();
      joins ? together.push_back(each) : names.pop_back();
      return joins;
    });
    recipes.push_back(make_recipe(together, compiler, site, host_arch));
  }
  return recipes;
}

std::string shell_text(const Recipe& recipe) {
  std::string text;
  if (recipe.compiler != nullptr && !recipe.compiler->module.empty()) {
    Strings words = {"module", "load"};
    for (const std::string_view name : split(recipe.compiler->module, ' ')) {
      if (!name.empty()) words.emplace_back(name);
    }
    text += shell_line(words) + "\n";
  }
  if (recipe.command.starts_with('/'))
    text += fmt::format(
        "export PATH={}:\"$PATH\"\n",
        shell_quote(recipe.command.substr(0, std::max<size_t>(1, recipe.command.rfind('/')))));
  for (const auto& [name, value] : recipe.variables())
    text += fmt::format("export {}={}\n", name, shell_quote(value));
  return text;
}

}  // namespace hetq
