// The pages that say how to ask for hardware: the tags, and example requests.
#include <fmt/format.h>

#include <set>

#include "advise/explain.hpp"
#include "model/gpu_tags.hpp"
#include "site/markdown.hpp"
#include "site/page_facts.hpp"
#include "site/requests.hpp"
#include "slurmtext/request_text.hpp"

namespace hetq {
namespace {

namespace md = markdown;

std::string meaning_of(const std::string& tag) {
  const auto [label, value] = cut(tag, ':');
  if (tag == kAnyGpuTag) return "Any GPU";
  if (tag == "GPU_FP:FP64") return "Fast double precision";
  if (tag == "GPU_FP:FP32") return "Single precision";
  if (label == "GPU_SKU") return "The model " + md::text(value);
  if (label == "GPU_GEN") return "The generation " + md::text(lower(value));
  if (label == "GPU_MEM") return "GPU memory of " + md::text(value) + ", no more and no less";
  return label == "GPU_CC" ? "Compute capability " + md::text(value) : "";
}

/// The scheme's labels in their own order, and sizes by number.
Strings in_reference_order(Strings tags) {
  const Strings labels = {kAnyGpuTag, "GPU_FP", "GPU_SKU", "GPU_GEN", "GPU_MEM", "GPU_CC"};
  std::ranges::stable_sort(tags, {}, [&](const std::string& tag) {
    const auto [label, value] = cut(tag, ':');
    return std::pair(std::ranges::find(labels, label) - labels.begin(),
                     to_number(cut(value, 'G').first));
  });
  return tags;
}

std::string policy_words(const Cluster& site) {
  if (site.unconstrained == Unconstrained::kAllow) return "";
  return fmt::format("A GPU job that has neither a constraint nor a GPU type {}.\n\n",
                     site.unconstrained == Unconstrained::kWarn ? "gets a warning" : "is refused");
}

/// Options that give a job that model and no other; empty where none do.
std::string request_for(const ModelOnSite& each, int gpus, const Cluster& site) {
  for (const Partition& partition : site.partitions) {
    const auto node = std::ranges::find_if(each.nodes, [&](size_t index) {
      return std::ranges::binary_search(partition.nodes, index) &&
             site.nodes[index].state != NodeState::kDead;
    });
    if (node == each.nodes.end() || !partition.up || partition.by_request_only) continue;
    const Hardware& hardware = *site.nodes[*node].hardware;
    const std::string type = std::ranges::find(hardware.gpus, each.model, [](auto& set) {
                               return set.model.get();
                             })->type;
    Strings constraints = in_reference_order(hardware.tags);
    std::erase_if(constraints, [](const std::string& tag) {
      return !tag.starts_with("GPU_") || tag.starts_with("GPU_FP") || tag == kAnyGpuTag;
    });
    std::ranges::stable_sort(constraints, std::greater<>(), [](const std::string& tag) {
      return tag.starts_with("GPU_SKU") ? tag.size() : 0;
    });
    constraints.emplace_back();
    for (const std::string& constraint : constraints) {
      Request request{.gpus = {{constraint.empty() || hardware.gpus.size() > 1 ? type : "", gpus}},
                      .constraint = constraint,
                      .partitions = {partition.name}};
      if (gpus > 1) request.min_nodes = request.max_nodes = 1;
      if (!partition.accounts.allowed.empty()) request.account = partition.accounts.allowed[0];
      const auto query = make_query(request, site);
      const std::vector<Route> routes = query ? match(*query, site).routes : std::vector<Route>();
      if (routes.empty() || std::ranges::any_of(routes, [&](const Route& route) {
            return route.model != each.model;
          }))
        continue;
      if (partition.is_default) request.partitions.clear();
      Strings words;
      for (const std::string& flag : request_flags(request)) words.push_back(flag_words(flag));
      return join(words, " ");
    }
  }
  return "";
}

std::vector<Example> examples_by_model(const Cluster& site) {
  std::vector<Example> examples;
  for (const ModelOnSite& each : models_on(site)) {
    examples.push_back({"One " + each.model->name, request_for(each, 1, site)});
    const std::string link = each.model->shared(&GpuSpec::link);
    if (each.most_on_a_node < 2 || link.empty() || link == "pcie" || link == "none") continue;
    examples.push_back({fmt::format("{} x {} on one node, joined by {}", each.most_on_a_node,
                                    each.model->name, link_words(link)),
                        request_for(each, each.most_on_a_node, site)});
  }
  std::erase_if(examples, [](const Example& each) { return each.request.empty(); });
  return examples;
}

/// Those that tell the site's GPUs apart.
std::vector<Example> examples_by_need(const Cluster& site) {
  std::vector<std::pair<std::string, std::string>> needs = {
      {"fp64", "fast double precision"}, {"fp8", "FP8"}, {"bf16", "BF16"}};
  std::set<double> sizes;
  for (const ModelOnSite& each : models_on(site))
    sizes.insert(each.model->shared(&GpuSpec::vram_gb).value_or(0));
  sizes.erase(0);
  for (const double size : sizes)
    needs.emplace_back(fmt::format("vram>={:g}G", size), fmt::format("at least {:g} GB", size));
  std::vector<Example> examples;
  for (const auto& [need, words] : needs) {
    const int count = count_gpus(need, site).value_or(0);
    const std::string request = "--gpus=1 " + flag_words("--constraint=" + need);
    if (count < count_gpus("", site).value_or(0) && check_request(request, site))
      examples.push_back(
          {fmt::format("Any of the {} with {}", counted(count, "GPU"), words), request});
  }
  return examples;
}

Result<std::string> commands(std::string_view command, const std::vector<Example>& examples,
                             const Cluster& site) {
  Strings parts;
  for (const Example& each : examples) {
    if (const Status runs = check_request(each.request, site); !runs) {
      return at(each.place,
                answer_no(fmt::format("the example \"{}\" cannot run: {}", each.purpose,
                                      runs.error().cause),
                          "Correct it; `hetq fit` lists the nearest requests that can."));
    }
    parts.push_back(
        fmt::format("# {}\n{} {} job.sh", printable(each.purpose), command, each.request));
  }
  return parts.empty() ? "" : md::block("sh", join(parts, "\n\n"));
}

}  // namespace

std::string tags_page(const Cluster& site) {
  const std::vector<ModelOnSite> models = models_on(site);
  std::vector<Strings> reference;
  std::vector<Strings> matrix;
  for (const std::string& tag : in_reference_order(site.tags())) {
    const auto has_it = [&](size_t node) { return contains(site.nodes[node].hardware->tags, tag); };
    std::vector<size_t> nodes;
    int gpus = 0;
    for (size_t i = 0; i < site.nodes.size(); ++i) {
      if (!site.nodes[i].queued || site.nodes[i].state == NodeState::kDead || !has_it(i)) continue;
      nodes.push_back(i);
      gpus += site.nodes[i].hardware->gpu_count();
    }
    if (nodes.empty()) continue;
    reference.push_back({md::code(tag), meaning_of(tag), hosts_cell(nodes, site),
                         gpus > 0 ? std::to_string(gpus) : ""});
    Strings row = {md::code(tag)};
    for (const ModelOnSite& each : models) {
      const auto holders = std::ranges::count_if(
          each.nodes, [&](size_t node) { return std::ranges::binary_search(nodes, node); });
      const auto queued =
          std::ranges::count_if(each.nodes, [&](size_t node) { return site.nodes[node].queued; });
      row.emplace_back(holders == 0 ? "" : (holders == queued ? "✓" : "some"));
    }
    if (gpus > 0) matrix.push_back(std::move(row));
  }
  if (reference.empty()) return "";
  Strings titles = {"Tag"};
  for (const ModelOnSite& each : models) titles.push_back(md::text(each.model->name));
  return "Ask for tags with `-C`. `a&b` takes nodes that have both, and `a|b` either. `[a|b]` "
         "gives all of a job's nodes the same one.\n\n" +
         policy_words(site) + md::table({"Tag", "Meaning", "Nodes", "GPUs"}, reference) +
         md::section("Tags by GPU", md::table(titles, matrix));
}

Result<std::string> examples_page(const Cluster& site) {
  const std::string needs = HETQ_TRY(commands("hetq submit", examples_by_need(site), site));
  const std::string body =
      md::section("By purpose", HETQ_TRY(commands("sbatch", site.examples, site))) +
      md::section("By GPU model", HETQ_TRY(commands("sbatch", examples_by_model(site), site))) +
      md::section("By need",
                  needs.empty()
                      ? ""
                      : "hetq finds the GPUs and the partition, and asks where an account or a "
                        "vendor is open. "
                        "`hetq fit` with the same options says when the job would start.\n\n" +
                            needs);
  return body.empty() ? ""
                      : "Each request has been checked against the cluster's inventory. Its "
                        "options also work on `#SBATCH` lines.\n\n" +
                            body;
}

}  // namespace hetq
