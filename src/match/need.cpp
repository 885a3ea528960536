#include "match/need.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "model/identify.hpp"
#include "model/kernels.hpp"

namespace hetq {

enum class FactKind {
  kGpuNumber,
  kGpuWord,
  kGpuModel,
  kGeneration,
  kAbility,
  kBackEnd,
  kLink,
  kSlice,
  kUsable,
  kKernels,
  kAnyGpu,
  // The host's facts follow.
  kHostWord,
  kElf,
  kClock,
  kInfiniband,
  kConfidential,
};

struct Fact {
  std::string_view name;
  FactKind kind;
  std::string_view example;  ///< Empty for a name that only stands alone.
  std::optional<double> GpuSpec::* number = nullptr;
  std::string_view unit;  ///< For a back end, its vendor.
  std::string GpuSpec::* word = nullptr;
  std::string HostFacts::* host_word = nullptr;

  [[nodiscard]] bool stands_alone() const { return example.empty() || name == "fp64"; }
  [[nodiscard]] bool ordered() const {
    return number != nullptr || kind == FactKind::kGeneration || kind == FactKind::kClock ||
           kind == FactKind::kUsable;
  }
};

namespace {

using enum FactKind;

constexpr auto kFacts = std::to_array<Fact>({
    {"vram", kGpuNumber, "vram>=80G", &GpuSpec::vram_gb, " GB"},
    {"cc", kGpuNumber, "cc>=8.0", &GpuSpec::cc, ""},
    {"fp64", kGpuNumber, "fp64>=20", &GpuSpec::fp64_tflops, " FP64 TFLOPS"},
    {"fp32", kGpuNumber, "fp32>=60", &GpuSpec::fp32_tflops, " FP32 TFLOPS"},
    {"bandwidth", kGpuNumber, "bandwidth>=2T", &GpuSpec::bandwidth_gbs, " GB/s"},
    {"gpu", kGpuModel, "gpu=h100"},
    {.name = "gen", .kind = kGeneration, .example = "gen>=ampere", .word = &GpuSpec::generation},
    {.name = "vendor", .kind = kGpuWord, .example = "vendor=amd", .word = &GpuSpec::vendor},
    {.name = "target", .kind = kGpuWord, .example = "target=gfx942", .word = &GpuSpec::target},
    {"bf16", kAbility},
    {"fp8", kAbility},
    {"tensor", kAbility},
    {"rt", kAbility},
    {"unified", kAbility},
    {"coherent", kAbility},
    {.name = "cuda", .kind = kBackEnd, .unit = "nvidia", .word = &GpuSpec::vendor},
    {.name = "hip", .kind = kBackEnd, .unit = "amd", .word = &GpuSpec::vendor},
    {.name = "sycl", .kind = kBackEnd, .unit = "intel", .word = &GpuSpec::vendor},
    {"nvlink", kLink},
    {"xgmi", kLink},
    {"mig", kSlice},
    {"whole", kSlice},
    {"anygpu", kAnyGpu},
    {"usable", kUsable, "usable>=71.5G"},
    {"kernels", kKernels, "kernels=sm_80+compute_90"},
    {"elf", kElf, "elf=aarch64"},
    {.name = "arch", .kind = kHostWord, .example = "arch=aarch64", .host_word = &HostFacts::arch},
    {.name = "cpu", .kind = kHostWord, .example = "cpu=epyc-7513", .host_word = &HostFacts::cpu},
    {.name = "uarch", .kind = kHostWord, .example = "uarch=zen3", .host_word = &HostFacts::uarch},
    {"ghz", kClock, "ghz>=3"},
    {"infiniband", kInfiniband},
    {"confidential", kConfidential},
});

constexpr auto kComparisons = std::to_array<std::pair<std::string_view, Comparison>>({
    {"", Comparison::kBare},
    {"=", Comparison::kEqual},
    {"==", Comparison::kEqual},
    {"!=", Comparison::kNotEqual},
    {"<", Comparison::kLess},
    {"<=", Comparison::kAtMost},
    {">", Comparison::kMore},
    {">=", Comparison::kAtLeast},
});

constexpr std::string_view kComparisonSigns = "<>=!";

Truth truth(bool value) { return value ? Truth::kTrue : Truth::kFalse; }

const Fact* find_fact(std::string_view name) {
  const auto* found = std::ranges::find(kFacts, lower(trim(name)), &Fact::name);
  return found == kFacts.end() ? nullptr : found;
}

/// Sizes count in the box's gigabytes and rates in decimal ones, as data sheets do.
std::optional<double> read_number(std::string_view value, const Fact& fact) {
  const size_t digits = std::min(value.find_first_not_of("0123456789."), value.size());
  const auto number = to_number(value.substr(0, digits));
  const std::string unit = lower(trim(value.substr(digits)));
  if (!number || unit.empty()) return number;
  if (fact.name == "vram" || fact.name == "usable" || fact.name == "bandwidth") {
    const double step = fact.name == "bandwidth" ? 1000 : 1024;
    if (!contains(Strings{"", "b", "ib", "b/s"}, unit.substr(1))) return std::nullopt;
    if (unit[0] == 'm') return *number / step;
    if (unit[0] == 't') return *number * step;
    return unit[0] == 'g' ? number : std::nullopt;
  }
  const bool flops = fact.name.starts_with("fp") && (unit == "t" || unit == "tflops");
  return flops || unit == fact.name ? number : std::nullopt;
}

/// Whether the tokens of `wanted` occur in order in `text`: "xeon-6130" in "Xeon Gold 6130".
bool has_tokens(std::string_view text, std::string_view wanted) {
  const Strings tokens = name_tokens(text);
  const Strings parts = name_tokens(wanted);
  auto next = tokens.begin();
  for (const std::string& part : parts) {
    next = std::find(next, tokens.end(), part);
    if (next == tokens.end()) return join(tokens, "") == join(parts, "");
    ++next;
  }
  return true;
}

Status one_of(const std::string& word, std::string_view what, const Strings& known) {
  if (contains(known, word)) return {};
  return bad_input(fmt::format("'{}' is not one of the {}", word, what),
                   suggest(word, known, listing(what, known)));
}

std::string fp64_share_words(const GpuModel& model) {
  const GpuSpec& spec = model.variants.front();
  if (!spec.fp64_tflops || !spec.fp32_tflops || *spec.fp64_tflops <= 0) return "";
  const double share = std::exp2(std::round(std::log2(*spec.fp32_tflops / *spec.fp64_tflops)));
  return fmt::format("FP64 at 1/{:.0f} rate", share);
}

std::optional<double> usable_gib(const GpuSpec& spec) {
  return spec.memory() > Bytes() ? std::optional(spec.memory().in_gib()) : std::nullopt;
}

std::string labelled(std::string_view label, const std::string& value) {
  return value.empty() ? "" : fmt::format("{} {}", label, value);
}

}  // namespace

bool Need::is_attempt(std::string_view text) {
  const size_t sign = text.find_first_of(kComparisonSigns);
  // Helper plugins allow "=" in tags, so "mode=flat" is a tag unless hetq knows the name.
  return find_fact(text.substr(0, sign)) != nullptr ||
         text.find_first_of("<>!") != std::string_view::npos;
}

Strings Need::beginnings() {
  Strings words;
  for (const Fact& fact : kFacts) {
    if (!fact.example.empty())
      words.emplace_back(fact.example.substr(0, fact.example.find('=') + 1));
  }
  return words;
}

Strings Need::bare_names() {
  Strings names;
  for (const Fact& fact : kFacts) {
    if (fact.stands_alone()) names.emplace_back(fact.name);
  }
  return names;
}

Result<Need> Need::parse(std::string_view text, const Cluster& cluster) {
  const size_t sign = std::min(text.find_first_of(kComparisonSigns), text.size());
  const size_t value = std::min(text.find_first_not_of(kComparisonSigns, sign), text.size());
  const std::string_view name = trim(text.substr(0, sign));
  Need need;
  need.fact_ = find_fact(name);
  if (need.fact_ == nullptr) {
    Strings names;
    for (const Fact& fact : kFacts) {
      if (!fact.example.empty()) names.emplace_back(fact.name);
    }
    return bad_input(fmt::format("'{}' is not a fact that can be compared", name),
                     suggest(name, names, listing("facts", names)));
  }
  const Fact& fact = *need.fact_;
  const std::string_view signs = text.substr(sign, value - sign);
  const auto* known = std::ranges::find(kComparisons, signs, [](auto& c) { return c.first; });
  if (known == kComparisons.end()) {
    return bad_input(fmt::format("'{}' is not a comparison", signs), "Use =, !=, <, <=, > or >=.");
  }
  need.comparison_ = known->second;
  if (need.comparison_ == Comparison::kBare) {
    if (fact.stands_alone()) return need;
    return bad_input(
        fmt::format("'{}' needs a comparison", name),
        fmt::format("Quote it, as in -C '{}': the shell takes an unquoted > or < as a redirection.",
                    fact.example));
  }
  if (fact.example.empty()) {
    return bad_input(fmt::format("'{}' cannot be compared", name),
                     fmt::format("Write {} alone.", fact.name));
  }
  if (need.comparison_ > Comparison::kNotEqual && !fact.ordered()) {
    return bad_input(fmt::format("'{}' has no order", name),
                     fmt::format("Use = or !=, as in {}.", fact.example));
  }
  HETQ_TRY(need.read_value(trim(text.substr(value)), cluster));
  return need;
}

Status Need::read_value(std::string_view value, const Cluster& cluster) {
  const auto malformed = [&] {
    return bad_input(fmt::format("'{}' is not a value for {}", value, fact_->name),
                     fmt::format("Write it like {}.", fact_->example));
  };
  word_ = lower(value);
  if (name_tokens(value).empty()) return malformed();
  if (fact_->number != nullptr || fact_->kind == kClock || fact_->kind == kUsable) {
    const auto number = read_number(value, *fact_);
    if (!number || (fact_->name == "cc" && *number >= 30)) return malformed();
    number_ = *number;
    return {};
  }
  if (fact_->kind == kGpuModel) return read_gpu_name(value, cluster);
  if (fact_->kind == kKernels || fact_->kind == kElf) {
    if (comparison_ != Comparison::kEqual) return malformed();
    for (const std::string_view target : split(word_, '+')) targets_.emplace_back(trim(target));
    if (fact_->kind == kKernels)
      return std::ranges::all_of(targets_, is_kernel_target) ? Status() : malformed();
  }
  if (fact_->kind == kGeneration) {
    if (word_.contains("lovelace")) word_ = "ada";
    return one_of(word_, "GPU generations", generation_names());
  }
  if (fact_->name == "vendor") return one_of(word_, "GPU vendors", {"nvidia", "amd", "intel"});
  if (fact_->name == "arch" || fact_->kind == kElf) {
    if (!canonical_arch(word_).empty()) word_ = canonical_arch(word_);
    return one_of(word_, "CPU architectures", {"x86_64", "aarch64", "ppc64le"});
  }
  if (fact_->name == "target") {
    Strings targets;
    for (const GpuSpec& spec : cluster.catalogue->specs()) {
      if (!spec.target.empty()) add_unique(targets, spec.target);
    }
    if (word_.starts_with("sm") && !word_.starts_with("sm_")) word_.insert(2, "_");
    return one_of(word_, "GPU targets", targets);
  }
  return {};
}

Status Need::read_gpu_name(std::string_view value, const Cluster& cluster) {
  hint_ = cluster.catalogue->read_name(value);
  if (hint_ && !hint_->variants.empty()) return {};
  hint_.reset();
  Strings known;
  for (const Hardware* hardware : cluster.hardware_classes()) {
    for (const GpuSet& set : hardware->gpus) {
      if (!set.type.empty()) add_unique(known, lower(set.type));
    }
  }
  if (contains(known, word_)) return {};
  const std::string otherwise =
      suggest(word_, cluster.catalogue->aliases(), "`hetq gpus` lists the models here.");
  return bad_input(fmt::format("'{}' is not a GPU that hetq knows", value),
                   suggest(word_, known, otherwise));
}

Truth Need::compare(std::optional<double> value) const {
  if (!value) return Truth::kUnknown;
  const double excess = std::abs(*value - number_) < 1e-9 ? 0 : *value - number_;
  switch (comparison_) {
    case Comparison::kLess: return truth(excess < 0);
    case Comparison::kAtMost: return truth(excess <= 0);
    case Comparison::kMore: return truth(excess > 0);
    case Comparison::kAtLeast: return truth(excess >= 0);
    default: return equal_if(true, excess == 0);
  }
}

Truth Need::equal_if(bool known, bool equal) const {
  return known ? truth(equal != (comparison_ == Comparison::kNotEqual)) : Truth::kUnknown;
}

Truth Need::judge_gpu(const GpuSpec& spec) const {
  switch (fact_->kind) {
    case kGpuNumber:
      if (comparison_ == Comparison::kBare) {
        return spec.has_fast_fp64() ? truth(*spec.has_fast_fp64()) : Truth::kUnknown;
      }
      if (fact_->name == "cc" && !spec.vendor.empty() && spec.vendor != "nvidia") {
        return equal_if(true, false);
      }
      return compare(spec.*fact_->number);
    case kGpuModel: {
      if (!hint_) return equal_if(true, false);
      const auto same_kind = [&](const GpuSpec* named) {
        return (spec.vendor.empty() || spec.vendor == named->vendor) &&
               (spec.generation.empty() || spec.generation == named->generation);
      };
      const bool known = !spec.id.empty() || std::ranges::none_of(hint_->variants, same_kind);
      return equal_if(known, hint_->admits(spec));
    }
    case kGeneration: {
      const auto has = generation_rank(spec.generation);
      const auto wanted = generation_rank(word_);
      if (!has || has->line != wanted->line) return equal_if(has.has_value(), false);
      return compare(static_cast<double>(has->step) - static_cast<double>(wanted->step));
    }
    case kGpuWord: return equal_if(!(spec.*fact_->word).empty(), spec.*fact_->word == word_);
    case kBackEnd: return equal_if(!spec.vendor.empty(), spec.vendor == fact_->unit);
    case kLink:
      return equal_if(!spec.link.empty(),
                      (spec.link == "nvswitch" ? "nvlink" : spec.link) == fact_->name);
    case kSlice: return truth(spec.is_slice == (fact_->name == "mig"));
    case kAnyGpu: return Truth::kTrue;
    case kUsable: return compare(usable_gib(spec));
    default:
      return spec.abilities ? truth(contains(*spec.abilities, fact_->name)) : Truth::kUnknown;
  }
}

Truth Need::judge_host(const HostFacts& host) const {
  switch (fact_->kind) {
    case kClock: return compare(host.ghz);
    case kElf: return truth(host.arch.empty() || host.arch == word_);
    case kInfiniband:
      return equal_if(host.infiniband_rails.has_value(), host.infiniband_rails.value_or(0) > 0);
    case kConfidential:
      return equal_if(host.confidential.has_value(), host.confidential.value_or(false));
    default: {
      const std::string& has = host.*fact_->host_word;
      return equal_if(!has.empty(), has_tokens(has, word_));
    }
  }
}

Truth Need::judge(Subject subject) const {
  if (!about_gpu()) return judge_host(subject.hardware->host);
  if (subject.gpus == nullptr) return Truth::kFalse;
  if (fact_->kind == kGpuModel && lower(subject.gpus->type) == word_) return equal_if(true, true);
  const auto& variants = subject.gpus->model->variants;
  if (fact_->kind == kKernels)
    return truth(
        std::ranges::any_of(variants, [&](auto& spec) { return may_run(targets_, spec); }));
  const Truth first = judge_gpu(variants.front());
  const auto agrees = [&](const GpuSpec& spec) { return judge_gpu(spec) == first; };
  return std::ranges::all_of(variants, agrees) ? first : Truth::kUnknown;
}

std::string Need::found_on(Subject subject) const {
  const HostFacts& host = subject.hardware->host;
  std::string lacks = judge(subject) == Truth::kFalse ? fmt::format("no {}", fact_->name) : "";
  if (fact_->kind == kClock) return host.ghz ? fmt::format("{:g} GHz", *host.ghz) : "";
  if (fact_->kind == kHostWord) return labelled(fact_->name, host.*fact_->host_word);
  if (fact_->kind == kElf) return labelled("arch", host.arch);
  if (!about_gpu()) return lacks;
  if (subject.gpus == nullptr) return "no GPU";
  const GpuModel& model = *subject.gpus->model;
  if (fact_->kind == kKernels) return labelled("target", model.shared(&GpuSpec::target));
  if (fact_->kind == kUsable)
    return model.least_memory() > Bytes() ? memory_words(model.least_memory()) : "";
  if (fact_->word != nullptr) {
    return labelled(fact_->kind == kBackEnd ? "vendor" : fact_->name, model.shared(fact_->word));
  }
  if (fact_->kind != kGpuNumber) return fact_->kind == kGpuModel ? "" : lacks;
  if (comparison_ == Comparison::kBare) return fp64_share_words(model);
  const std::string span = model.span(fact_->number);
  if (span.empty()) return lacks;
  return fact_->name == "cc" ? "compute capability " + span : span + std::string(fact_->unit);
}

std::optional<std::pair<double, std::string>> Need::tightest_for(Subject subject) const {
  if (comparison_ != Comparison::kAtLeast && comparison_ != Comparison::kMore) return std::nullopt;
  std::optional<double> value;
  if (fact_->kind == kClock) value = subject.hardware->host.ghz;
  if (fact_->number != nullptr && subject.gpus != nullptr) {
    value = std::ranges::min(subject.gpus->model->variants, {}, fact_->number).*fact_->number;
  }
  if (fact_->kind == kUsable && subject.gpus != nullptr)
    value = usable_gib(std::ranges::min(subject.gpus->model->variants, {}, &GpuSpec::memory));
  if (!value) return std::nullopt;
  const bool sized = fact_->kind == kUsable || fact_->name == "vram" || fact_->name == "bandwidth";
  const double floored = std::floor(*value * 100 + 1e-6) / 100;
  return std::pair(*value, fact_->name == "cc"
                               ? fmt::format("cc>={:.1f}", *value)
                               : fmt::format("{}>={:g}{}", fact_->name, floored, sized ? "G" : ""));
}

std::string_view Need::fact_name() const { return fact_->name; }

bool Need::about_gpu() const { return fact_->kind < kHostWord; }

bool Need::chooses_vendor() const {
  return comparison_ != Comparison::kNotEqual &&
         (fact_->word != nullptr || fact_->kind == kGpuModel || fact_->kind == kKernels);
}

bool Need::chooses_arch() const {
  return fact_->name == "arch" || fact_->kind == kElf ||
         (comparison_ == Comparison::kEqual &&
          (fact_->kind == kHostWord || fact_->kind == kGpuModel));
}

}  // namespace hetq
