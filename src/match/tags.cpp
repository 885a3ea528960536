#include "match/tags.hpp"

#include <map>

#include "model/identify.hpp"

namespace hetq {
namespace {

size_t holders(const Classes& classes, const std::string& tag) {
  return static_cast<size_t>(std::ranges::count_if(
      classes, [&](const Hardware* hardware) { return contains(hardware->tags, tag); }));
}

bool describes_gpu(const std::string& tag, const GpuCatalogue& catalogue) {
  const std::string word = lower(tag);
  return word.contains("gpu") || word.contains("nvlink") || catalogue.read_tag(tag);
}

bool describes_host(const std::string& tag) {
  const HostFacts facts = host_facts_in(tag);
  return !facts.arch.empty() || !facts.cpu.empty() || !facts.uarch.empty() || facts.ghz ||
         facts.infiniband_rails;
}

/// Whether a label such as "GPU_MEM" speaks of the same fact as one of the terms.
bool label_fits(std::string_view label, const std::vector<const Term*>& terms) {
  const std::string word = lower(label);
  return std::ranges::any_of(terms, [&](const Term* term) {
    if (!term->need) return false;
    const std::string_view fact = term->need->fact_name();
    if (fact == "kernels") return word.contains("cc");
    if (fact == "gpu") return word.contains("sku") || word.contains("model");
    return word.contains(fact.starts_with("fp") ? "fp" : fact) ||
           ((fact == "vram" || fact == "usable") && word.contains("mem"));
  });
}

/// Few tags of `family`, none on `unwanted`, such that each of `wanted` has one.
std::optional<Strings> cover(Strings family, Classes wanted, const Classes& unwanted) {
  std::erase_if(family, [&](const std::string& tag) {
    return std::ranges::any_of(unwanted,
                               [&](const Hardware* each) { return contains(each->tags, tag); });
  });
  Strings chosen;
  while (!wanted.empty()) {
    std::vector<size_t> counts;
    for (const std::string& tag : family) counts.push_back(holders(wanted, tag));
    const auto most = std::ranges::max_element(counts);
    if (most == counts.end() || *most == 0) return std::nullopt;
    const auto best = family.begin() + (most - counts.begin());
    chosen.push_back(*best);
    std::erase_if(wanted,
                  [&](const Hardware* hardware) { return contains(hardware->tags, *best); });
  }
  std::ranges::sort(chosen);
  return chosen;
}

std::string either(const Strings& tags) {
  return tags.size() == 1 ? tags.front() : "(" + join(tags, "|") + ")";
}

}  // namespace

TagFinder::TagFinder(const Cluster& cluster, const std::vector<const Term*>& terms, bool about_gpus)
    : catalogue_(*cluster.catalogue) {
  const bool about_host = std::ranges::any_of(
      terms, [](const Term* term) { return term->need && !term->need->about_gpu(); });
  std::map<std::string, Strings> by_label;
  const auto counts = cluster.tag_counts();
  std::vector<const TagCounts::value_type*> all;
  for (const auto& entry : *counts) {
    const std::string& tag = entry.first;
    const bool written = std::ranges::any_of(terms, [&](auto* term) { return term->text == tag; });
    const bool relevant = written || (about_gpus && describes_gpu(tag, *cluster.catalogue)) ||
                          (about_host && describes_host(tag));
    if (!relevant || tag.find_first_of("&,|*()[]") != std::string::npos) continue;
    all.push_back(&entry);
    if (tag.contains(":")) by_label[std::string(cut(tag, ':').first)].push_back(tag);
  }
  for (const auto& [label, tags] : by_label) {
    if (label_fits(label, terms)) families_.push_back(tags);
  }
  // Of two tags that do equally well, the more general is likelier to be the need's own name.
  std::ranges::stable_sort(all, std::greater<>(), [](const auto* entry) { return entry->second; });
  families_.emplace_back();
  for (const auto* entry : all) families_.back().push_back(entry->first);
}

std::optional<Strings> TagFinder::separate(const Classes& wanted, Classes unwanted) const {
  if (unwanted.empty()) return Strings();
  for (size_t i = 0; i + 1 < families_.size(); ++i) {
    if (const auto tags = cover(families_[i], wanted, unwanted)) return Strings{either(*tags)};
  }
  // Tags that all the wanted share rule some out; an OR of others may then do the rest.
  Strings terms;
  while (!unwanted.empty()) {
    if (const auto tags = cover(families_.back(), wanted, unwanted)) {
      terms.push_back(either(*tags));
      break;
    }
    Strings shared = families_.back();
    std::erase_if(shared, [&](auto& tag) { return holders(wanted, tag) < wanted.size(); });
    const auto best =
        std::ranges::min_element(shared, {}, [&](auto& tag) { return holders(unwanted, tag); });
    if (best == shared.end() || holders(unwanted, *best) == unwanted.size()) return std::nullopt;
    terms.push_back(*best);
    std::erase_if(unwanted, [&](const Hardware* other) { return !contains(other->tags, *best); });
  }
  return terms;
}

std::optional<std::string> TagFinder::bracket(const std::vector<Classes>& kinds,
                                              const Classes& unwanted) const {
  if (kinds.size() > kMaxAlternatives) return std::nullopt;
  Strings chosen;
  for (const Classes& kind : kinds) {
    Strings own = families_.back();
    std::erase_if(own, [&](const std::string& tag) {
      return std::ranges::any_of(kinds, [&](const Classes& other) {
        return holders(other, tag) != (&other == &kind ? kind.size() : 0);
      });
    });
    if (own.empty()) return std::nullopt;
    chosen.push_back(std::ranges::min(own, {}, [&](auto& tag) {
      const auto hint = catalogue_.read_tag(tag);
      return std::pair(holders(unwanted, tag), !hint || !hint->names_model);
    }));
  }
  return "[" + join(chosen, "|") + "]";
}

}  // namespace hetq
