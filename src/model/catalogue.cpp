#include "model/catalogue.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace hetq {
namespace {

using Variants = std::vector<const GpuSpec*>;

constexpr size_t kMaxTokens = 24;

/// Words that say nothing about which variant is meant.
constexpr auto kFiller = std::to_array<std::string_view>(
    {"gpu",    "gpus",       "gres",    "sku",      "type",     "model", "name",
     "brd",    "gen",        "arch",    "mem",      "memory",   "vram",  "data",
     "center", "generation", "edition", "graphics", "lovelace", "mig"});

std::string_view vendor_of(std::string_view word) {
  if (word == "nvidia" || word == "tesla" || word == "geforce" || word == "quadro") return "nvidia";
  if (word == "amd" || word == "instinct" || word == "radeon") return "amd";
  return word == "intel" ? word : "";
}

/// Keeps the variants that pass. Returns whether any did.
template <typename Test>
bool keep(Variants& variants, Test test) {
  std::erase_if(variants, [&](const GpuSpec* spec) { return !test(*spec); });
  return !variants.empty();
}

/// Sites state the size on the box or, less often, the usable size: 140 for a 141 GB H200.
bool keep_size(Variants& variants, double gb) {
  const auto exact = [&](const GpuSpec& spec) { return spec.vram_gb == gb; };
  if (std::ranges::any_of(variants, [&](const GpuSpec* spec) { return exact(*spec); })) {
    return keep(variants, exact);
  }
  return keep(variants, [&](const GpuSpec& spec) {
    return spec.usable && std::abs(spec.usable->in_gib() - gb) < 1;
  });
}

/// Walks the tokens that are left once the alias is taken out.
class Qualifiers {
 public:
  Qualifiers(const Strings& tokens, GpuHint& hint) : tokens_(tokens), hint_(hint) {}

  /// False at an unknown token, or where no variant is left.
  bool apply() {
    while (next_ < tokens_.size()) {
      if (!apply_one(tokens_[next_++])) return false;
    }
    return true;
  }
  [[nodiscard]] bool narrowed() const { return narrowed_; }

 private:
  bool apply_one(const std::string& word) {
    if (contains(kFiller, word)) return true;
    if (const auto number = to_number(word)) return apply_size(*number);
    if (word == "hbm") {
      take_number();
      take("e");
      return true;
    }
    if (word == "sxm" || word == "pcie" || word == "nvl" || word == "oam") {
      if (word == "sxm" && next_ < tokens_.size() && tokens_[next_].size() == 1) take_number();
      return hint_.names_model && keep(hint_.variants, [&](auto& s) { return s.form == word; });
    }
    narrowed_ = true;
    if (const auto vendor = vendor_of(word); !vendor.empty()) {
      return keep(hint_.variants, [&](auto& spec) { return spec.vendor == vendor; });
    }
    if (word == "cc" || word == "sm") return apply_capability();
    std::string generation = word;
    if (next_ < tokens_.size() && generation_rank(word + tokens_[next_])) {
      generation += tokens_[next_++];
    }
    return keep(hint_.variants, [&](auto& spec) { return spec.generation == generation; });
  }

  bool apply_size(double gb) {
    const bool has_unit = take("gb") || take("g") || take("gib");
    const bool follows_label = next_ >= 2 && contains(kFiller, tokens_[next_ - 2]);
    // "gpu80" is a size, but "gpu2" or "gpu4" is more likely a count.
    if (!has_unit && !hint_.names_model && !(follows_label && gb > 10)) return false;
    hint_.vram_gb = gb;
    return !hint_.names_model || keep_size(hint_.variants, gb);
  }

  bool apply_capability() {
    const auto first = take_number();
    if (!first) return false;
    const auto minor = take_number();
    const double tenths = minor ? *first * 10 + *minor : *first;
    return keep(hint_.variants,
                [&](auto& spec) { return spec.cc && std::round(*spec.cc * 10) == tenths; });
  }

  bool take(std::string_view word) {
    const bool found = next_ < tokens_.size() && tokens_[next_] == word;
    if (found) ++next_;
    return found;
  }

  std::optional<double> take_number() {
    const auto number = next_ < tokens_.size() ? to_number(tokens_[next_]) : std::nullopt;
    if (number) ++next_;
    return number;
  }

  const Strings& tokens_;
  GpuHint& hint_;
  size_t next_ = 0;
  bool narrowed_ = false;
};

/// Takes "3g.20gb" or "1c.3g.20gb", and any "+me" after it, out of the tokens.
std::string take_mig_profile(Strings& tokens) {
  const auto number_then = [&](size_t i, std::string_view unit) {
    return i + 1 < tokens.size() && is_digit(tokens[i][0]) && tokens[i + 1] == unit;
  };
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (!number_then(i, "g") || tokens[i].size() > 1 || !number_then(i + 2, "gb")) continue;
    std::string profile = fmt::format("{}g.{}gb", tokens[i], tokens[i + 2]);
    const size_t end = i + 4 < tokens.size() && tokens[i + 4] == "me" ? i + 5 : i + 4;
    if (i >= 2 && number_then(i - 2, "c")) {
      i -= 2;
      profile = fmt::format("{}c.{}", tokens[i], profile);
    }
    tokens.erase(tokens.begin() + static_cast<ptrdiff_t>(i),
                 tokens.begin() + static_cast<ptrdiff_t>(end));
    return profile;
  }
  return "";
}

Variants common(Variants a, const Variants& b) {
  keep(a, [&](const GpuSpec& spec) { return contains(b, &spec); });
  return a;
}

/// Narrows `base` by every hint that fits it. Hints that fit it but not each other are
/// alternatives, so then each of them remains possible.
Variants narrow(const Variants& base, const std::vector<GpuHint>& hints, bool by_model) {
  Variants every = base;
  Variants any;
  for (const GpuHint& hint : hints) {
    if (hint.names_model != by_model) continue;
    Variants fitting = hint.variants.empty() ? base : common(base, hint.variants);
    if (!by_model && hint.vram_gb) keep_size(fitting, *hint.vram_gb);
    if (fitting.empty()) continue;
    every = common(std::move(every), fitting);
    for (const GpuSpec* spec : fitting) add_unique(any, spec);
  }
  return every.empty() ? any : every;
}

/// The one size that the hints state, if they agree.
std::optional<double> stated_size(const std::vector<GpuHint>& hints) {
  std::vector<double> sizes;
  for (const GpuHint& hint : hints) {
    if (hint.vram_gb) add_unique(sizes, *hint.vram_gb);
  }
  return sizes.size() == 1 ? std::optional(sizes[0]) : std::nullopt;
}

/// What a card is whose model no hint names. Within one generation the catalogue is taken to have
/// every kind of card, so those of the stated size stand for it. Otherwise it may be one that the
/// catalogue lacks, and all that holds is what was stated.
GpuModel unnamed_model(Variants kind, std::optional<double> vram_gb, std::string_view name) {
  const auto model_of = [&](std::string_view fallback) {
    std::vector<GpuSpec> cards;
    for (const GpuSpec* spec : kind) cards.push_back(*spec);
    return make_gpu_model(std::move(cards), fallback);
  };
  const GpuModel any_size = model_of("");
  GpuSpec card{.vendor = any_size.shared(&GpuSpec::vendor),
               .generation = any_size.shared(&GpuSpec::generation),
               .vram_gb = vram_gb,
               .cc = any_size.shared(&GpuSpec::cc),
               .target = any_size.shared(&GpuSpec::target)};
  std::string label(name.empty() ? card.generation : name);
  if (label.empty()) label = "GPU";
  if (!card.generation.empty() && (!vram_gb || keep_size(kind, *vram_gb))) return model_of(label);
  return make_gpu_model({std::move(card)}, label);
}

}  // namespace

bool GpuHint::admits(const GpuSpec& spec) const {
  const std::string suffix = mig_profile.empty() ? "" : "-" + mig_profile;
  return std::ranges::any_of(variants, [&](auto* known) { return spec.id == known->id + suffix; });
}

GpuCatalogue::GpuCatalogue(std::vector<GpuSpec> specs) : specs_(std::move(specs)) {
  for (size_t index = 0; index < specs_.size(); ++index) index_aliases(index);
}

void GpuCatalogue::index_aliases(size_t index) {
  for (const std::string& alias : specs_[index].aliases)
    by_alias_.emplace(join(name_tokens(alias), ""), index);
}

void GpuCatalogue::add(GpuSpec spec) {
  const auto old = std::ranges::find(specs_, spec.id, &GpuSpec::id);
  const auto index = static_cast<size_t>(old - specs_.begin());
  if (old == specs_.end()) {
    specs_.emplace_back();
  } else {
    std::erase_if(by_alias_, [&](const auto& entry) { return entry.second == index; });
  }
  specs_[index] = std::move(spec);
  index_aliases(index);
}

const GpuSpec* GpuCatalogue::find(std::string_view id) const {
  const auto found = std::ranges::find(specs_, id, &GpuSpec::id);
  return found == specs_.end() ? nullptr : &*found;
}

Strings GpuCatalogue::aliases() const {
  Strings names;
  for (const auto& entry : by_alias_) {
    if (names.empty() || names.back() != entry.first) names.push_back(entry.first);
  }
  return names;
}

std::optional<GpuHint> GpuCatalogue::read_tokens(Strings tokens) const {
  if (tokens.size() > kMaxTokens) return std::nullopt;
  GpuHint hint;
  hint.mig_profile = take_mig_profile(tokens);
  auto best_begin = tokens.end();
  auto best_end = tokens.end();
  std::string alias;
  for (auto begin = tokens.begin(); begin != tokens.end(); ++begin) {
    std::string run;
    for (auto end = begin; end != tokens.end();) {
      run += *end++;
      if (run.size() <= alias.size() || !by_alias_.contains(run)) continue;
      alias = run;
      best_begin = begin;
      best_end = end;
    }
  }
  hint.names_model = !alias.empty();
  const auto [first, last] = by_alias_.equal_range(alias);
  for (auto entry = first; entry != last; ++entry)
    add_unique(hint.variants, &specs_[entry->second]);
  if (!hint.names_model) {
    for (const GpuSpec& spec : specs_) hint.variants.push_back(&spec);
  }
  tokens.erase(best_begin, best_end);
  Qualifiers qualifiers(tokens, hint);
  if (!qualifiers.apply()) return std::nullopt;
  if (!hint.mig_profile.empty()) {
    const std::string_view whole =
        std::string_view(hint.mig_profile).substr(hint.mig_profile.contains("c.") ? 3 : 0);
    keep(hint.variants, [&](const GpuSpec& spec) { return contains(spec.mig_profiles, whole); });
    return hint;
  }
  if (hint.names_model || qualifiers.narrowed()) return hint;
  hint.variants.clear();
  return hint.vram_gb ? std::optional(hint) : std::nullopt;
}

std::optional<GpuHint> GpuCatalogue::read_name(std::string_view name) const {
  auto hint = read_tokens(name_tokens(name));
  // An id that is also a loose name, such as a family's, keeps the loose meaning.
  if (const GpuSpec* exact = find(name); exact != nullptr && !(hint && hint->admits(*exact))) {
    return GpuHint{{exact}, true};
  }
  return hint;
}

std::optional<GpuHint> GpuCatalogue::read_tag(std::string_view tag) const {
  const std::string word = lower(tag);
  if (word == "amd" || word == "intel") return std::nullopt;
  auto hint = read_tokens(name_tokens(word));
  // "mem256" and "memory_64g" describe the host.
  const bool only_size = hint && hint->variants.empty();
  if (only_size && !word.contains("gpu") && !word.contains("vram") && !bare_size_gb(word)) {
    return std::nullopt;
  }
  return hint;
}

GpuModel GpuCatalogue::identify(std::string_view name, const Strings& tags, bool alone) const {
  const std::optional<GpuHint> named = read_name(name);
  const bool name_gives_model = named && named->names_model;
  const std::string profile = named ? named->mig_profile : "";
  std::vector<GpuHint> hints;
  if (named) hints.push_back(*named);
  for (const std::string& tag : tags) {
    auto hint = read_tag(tag);
    if (!hint || !hint->mig_profile.empty()) continue;
    // On a mixed node a tag can refine a named model, but not say which set an unnamed one is.
    if (!alone && !(hint->names_model && (name_gives_model || !profile.empty()))) continue;
    if (!alone || profile.empty() || !hint->variants.empty()) hints.push_back(std::move(*hint));
  }
  const auto constrains = [](const GpuHint& hint) { return !hint.variants.empty(); };
  Variants base = named ? named->variants : Variants();
  if (base.empty() && profile.empty() && std::ranges::any_of(hints, constrains)) {
    for (const GpuSpec& spec : specs_) base.push_back(&spec);
  }
  const bool model_known = std::ranges::any_of(hints, [&](const GpuHint& hint) {
    return hint.names_model && !common(base, hint.variants).empty();
  });

  if (!model_known && profile.empty()) {
    const auto vram_gb = stated_size(hints);
    for (GpuHint& hint : hints) hint.vram_gb.reset();
    return unnamed_model(narrow(base, hints, false), vram_gb, name);
  }
  std::vector<GpuSpec> variants;
  for (const GpuSpec* spec : narrow(narrow(base, hints, true), hints, false)) {
    variants.push_back(profile.empty() ? *spec : slice_of(*spec, profile));
  }
  if (variants.empty() && !profile.empty()) variants.push_back(slice_of({}, profile));
  return make_gpu_model(std::move(variants), name.empty() ? "GPU" : name);
}

std::optional<double> bare_size_gb(std::string_view tag) {
  const Strings tokens = name_tokens(tag);
  if (tokens.size() != 2 || (tokens[1] != "gb" && tokens[1] != "g")) return std::nullopt;
  return to_number(tokens[0]);
}

}  // namespace hetq
