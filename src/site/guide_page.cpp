// The pages that help a user choose a GPU, and build for it.
#include <fmt/format.h>

#include <map>
#include <set>

#include "advise/model_memory.hpp"
#include "advise/recipe.hpp"
#include "advise/workloads.hpp"
#include "match/matcher.hpp"
#include "match/tags.hpp"
#include "model/gpu_tags.hpp"
#include "site/markdown.hpp"
#include "site/page_facts.hpp"
#include "site/workload_file.hpp"

namespace hetq {
namespace {

using Models = std::vector<const GpuModel*>;

/// What a site has to offer for some needs.
struct Offer {
  Strings gpus;
  Models models;
  std::string constraint;  ///< In the site's own tags; empty where those alone cannot say it.
};

Offer offer_for(const std::string& needs, const Cluster& site) {
  Offer offer;
  const Result<Query> query = make_query({.gpus = {{"", 1}}, .constraint = needs}, site);
  const std::vector<Route> routes = query ? match(*query, site).routes : std::vector<Route>();
  for (const Route& route : routes) {
    if (route.model == nullptr) continue;
    add_unique(offer.gpus, route.model->name);
    add_unique(offer.models, route.model);
  }
  if (routes.empty()) return offer;
  Classes wanted;
  Classes unwanted;
  for (const Hardware* hardware : site.hardware_classes()) {
    const auto admitted = [&](const GpuSet& set) {
      return admits(query->constraint, {hardware, &set});
    };
    if (!hardware->gpus.empty())
      (std::ranges::all_of(hardware->gpus, admitted) ? wanted : unwanted).push_back(hardware);
  }
  if (unwanted.empty()) offer.gpus = {"All"};
  if (unwanted.empty() && contains(site.tags(), kAnyGpuTag)) offer.constraint = kAnyGpuTag;
  const auto tags = TagFinder(site, query->constraint.terms(), true).separate(wanted, unwanted);
  if (tags && !tags->empty() && !wanted.empty()) offer.constraint = join(*tags, "&");
  return offer;
}

Strings offer_cells(const Offer& offer) {
  return {offer.gpus.empty() ? "None here" : markdown::text(join(offer.gpus, ", ")),
          markdown::code(offer.constraint)};
}

std::string decision_guide(const Models& models, const Cluster& site) {
  std::vector<std::pair<std::string, std::string>> questions = {
      {"Does it compute in double precision, or are you unsure?", "fp64"}};
  std::set<double, std::greater<>> sizes;
  for (const GpuModel* model : models) sizes.insert(model->shared(&GpuSpec::vram_gb).value_or(0));
  sizes.erase(0);
  for (auto size = sizes.begin(); size != sizes.end() && std::next(size) != sizes.end(); ++size)
    questions.emplace_back(
        fmt::format("Does it need more than {:g} GB on one GPU?", *std::next(size)),
        fmt::format("vram>{:g}G", *std::next(size)));
  questions.emplace_back("Does it train in mixed precision?", "tensor");
  questions.emplace_back("Will any GPU do?", "anygpu");
  std::vector<Strings> rows;
  for (const auto& [question, need] : questions) {
    const Strings cells = offer_cells(offer_for(need, site));
    rows.push_back({question, markdown::code(need), cells[0], cells[1]});
  }
  return "Join with `&` the needs of the questions to which you say yes, and give them to `-C`. "
         "`hetq fit --guide` asks, and ends with the `#SBATCH` lines.\n\n" +
         markdown::table({"Question", "Need", "GPUs", "As tags"}, rows);
}

std::string workload_table(const std::vector<Workload>& profiles, const Cluster& site) {
  std::vector<Strings> rows;
  for (const Workload& each : profiles) {
    const Offer offer = offer_for(
        with_needs("anygpu", needs_of(each, {.gpus = {{"", 1}}, .constraint = "anygpu"}, site)),
        site);
    const auto speed = [&](const GpuModel* model) { return estimated_speed(each, *model); };
    const auto fastest = std::ranges::max_element(offer.models, {}, speed);
    const Strings cells = offer_cells(offer);
    rows.push_back(
        {markdown::text(each.title), markdown::code("--for " + each.name),
         each.precision == "mixed" ? "Mixed" : upper(each.precision), cells[0], cells[1],
         fastest != offer.models.end() && speed(*fastest) ? markdown::text((*fastest)->name) : "",
         markdown::text(each.notes)});
  }
  return markdown::table({"Workload", "With hetq", "Precision", "GPUs", "As tags",
                          "Fastest, by its data sheet", "Notes"},
                         rows);
}

/// Those of which one job can have that many.
Models models_giving(int count, const Cluster& site) {
  const Request request{.gpus = {{"", count}}, .constraint = count > 1 ? "whole" : "anygpu"};
  const Query query = make_query(request, site).value_or(Query());
  Models models;
  for (const Route& route : match(query, site).routes) add_unique(models, route.model);
  return models;
}

std::string language_model_table(const Models& models, const Cluster& site) {
  std::map<int, Models> giving;
  Strings titles = {"Model", "Memory"};
  for (const GpuModel* model : models) titles.push_back(markdown::text(model->name));
  std::vector<Strings> rows;
  for (const auto& [size, type] : {std::pair("7B", "fp16"),
                                   {"13B", "fp16"},
                                   {"32B", "fp16"},
                                   {"70B", "fp16"},
                                   {"70B", "int8"},
                                   {"70B", "int4"},
                                   {"405B", "int8"}}) {
    const ModelTask use{*model_of_size(size), type, 4096};
    Strings& row =
        rows.emplace_back(Strings{fmt::format("{} in {}", size, upper(type)),
                                  fmt::format("{:.0f} GiB", memory_bill(use, 1).total.in_gib())});
    for (const GpuModel* model : models) {
      const auto count = fewest_gpus(use, model->least_memory());
      if (count && !giving.contains(*count)) giving[*count] = models_giving(*count, site);
      row.push_back(count && contains(giving[*count], model) ? std::to_string(*count) : "");
    }
  }
  return "How many of each GPU serve one sequence of 4,096 tokens. `hetq fit --model` works it out "
         "for "
         "yours; add `--for vllm` to stay within that server's share of the memory.\n\n" +
         markdown::table(titles, rows);
}

}  // namespace

Result<std::string> choosing_page(const Cluster& site) {
  const Models models = offer_for("anygpu", site).models;
  if (models.empty()) return "";
  const std::vector<Workload> profiles = HETQ_TRY(workloads_of(site));
  return markdown::section("Decision guide", decision_guide(models, site)) +
         markdown::section("Workloads", workload_table(profiles, site)) +
         markdown::section("Language models", language_model_table(models, site));
}

std::string build_instructions(const Cluster& site) {
  std::string text;
  for (const Recipe& recipe : recipes_for(build_targets(site), site, "x86_64")) {
    if (recipe.flags.empty()) continue;
    text += fmt::format("### {}\n\n", markdown::text(in_words(recipe.gpus)));
    Strings sentences = recipe.problems;
    if (!recipe.toolkit.empty()) sentences.push_back(fmt::format("It takes {}.", recipe.toolkit));
    if (!recipe.build_on.empty())
      sentences.push_back(fmt::format("Build on an {} host.", recipe.arch));
    if (!sentences.empty()) text += markdown::text(join(sentences, " ")) + "\n\n";
    Strings lines;
    if (!recipe.build_on.empty()) lines.push_back(recipe.build_on);
    if (recipe.compiler != nullptr && !recipe.compiler->module.empty())
      lines.push_back("module load " + recipe.compiler->module);
    lines.push_back(fmt::format("{} {} main.{}", shell_quote(recipe.command),
                                shell_line(recipe.flags), recipe.backend == "cuda" ? "cu" : "cpp"));
    lines.push_back("cmake -B build " + shell_line(recipe.cmake));
    text += markdown::block("sh", join(lines, "\n"));
  }
  return markdown::section("How to build", text);
}

}  // namespace hetq
