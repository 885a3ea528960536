#include "advise/model_memory.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace hetq {
namespace {

struct NumberType {
  std::string_view spellings;  ///< The first is its name.
  double bytes;                ///< With its scales.
  std::string_view need;

  [[nodiscard]] std::string name() const { return std::string(cut(spellings, ' ').first); }
};

constexpr auto kNumberTypes = std::to_array<NumberType>({
    {"fp32 float32 f32", 4, ""},
    {"fp16 float16 f16 half", 2, ""},
    {"bf16 bfloat16", 2, "bf16"},
    {"fp8 float8 e4m3", 1, "fp8"},
    {"int8 8bit q8", 1, ""},
    {"int4 4bit q4 nf4 awq gptq", 4.5 / 8, ""},
    {"mxfp4", 4.25 / 8, "bf16"},
});

constexpr double kGib = 1 << 30;
constexpr double kRuntime = 0.55 * kGib;
constexpr double kCommunication = 1.5 * kGib;
constexpr double kPrefillTokens = 2048;
constexpr double kLoraRank = 16;

const NumberType* number_type(std::string_view spelling) {
  const auto* found = std::ranges::find_if(kNumberTypes, [&](const NumberType& type) {
    return contains(split(type.spellings, ' '), spelling);
  });
  return found == kNumberTypes.end() ? nullptr : found;
}

Bytes in_bytes(double count) {
  constexpr double kMost = 1e15;  // So that sums and products with a GPU count stay in range.
  return Bytes(std::llround(std::min(count, kMost)));
}

Result<double> read_amount(const Settings& settings, std::string_view name, double otherwise) {
  const Setting* setting = find_setting(settings, name);
  if (setting == nullptr) return otherwise;
  std::string text = lower(trim(setting->value));
  std::erase_if(text, [](char c) { return c == ',' || c == '_'; });
  const size_t power = text.empty() ? 0 : std::string_view("km").find(text.back()) + 1;
  const auto number = to_integer(text.substr(0, text.size() - (power > 0 ? 1 : 0)));
  const double amount = static_cast<double>(number.value_or(0)) * std::pow(1024, power);
  if (amount >= 1 && amount <= 1e9) return amount;
  return at(setting->place, bad_input(fmt::format("'{}' is not a count", setting->value),
                                      "Write a whole number such as 8, 4096 or 32k."));
}

/// The index of the option's value among `words`.
Result<size_t> read_word(const Settings& settings, std::string_view name, const Strings& words,
                         size_t otherwise) {
  const Setting* setting = find_setting(settings, name);
  if (setting == nullptr) return otherwise;
  const auto found = std::ranges::find(words, join(name_tokens(setting->value), ""));
  if (found != words.end()) return static_cast<size_t>(found - words.begin());
  return at(setting->place,
            bad_input(fmt::format("'{}' is not a value for --{}", setting->value, name),
                      fmt::format("Write {}.", in_words(words, "or"))));
}

Result<std::string> read_dtype(const ModelTask& use, const Settings& settings) {
  const Setting* setting = find_setting(settings, "dtype");
  if (setting == nullptr || lower(setting->value) == "auto") {
    const std::string stored = use.model.dtype.empty() ? "fp16" : use.model.dtype;
    return use.training == Training::kFull && number_type(stored)->bytes < 2 ? "bf16" : stored;
  }
  const NumberType* type = number_type(join(name_tokens(setting->value), ""));
  if (type == nullptr) {
    return at(setting->place,
              bad_input(fmt::format("'{}' is not a type for weights", setting->value),
                        "Write fp32, fp16, bf16, fp8, int8 or int4."));
  }
  if (use.training == Training::kFull && type->bytes < 2 && type->name() != "fp8") {
    return at(setting->place,
              bad_input(fmt::format("weights in {} cannot be trained", type->name()),
                        "Use --train=qlora, or another type."));
  }
  return type->name();
}

class Reckoning {
 public:
  Reckoning(const ModelTask& use, int gpus)
      : use_(use), model_(use.model), gpus_(gpus), width_(use.dtype == "fp32" ? 4 : 2) {}

  MemoryBill draw_up() {
    add_weights();
    use_.training == Training::kNone ? add_inference() : add_training();
    add("overhead", kRuntime + (gpus_ > 1 ? kCommunication : 0),
        gpus_ > 1 ? "the runtime, and buffers for talking to other GPUs" : "the runtime");
    bill_.least = bill_.total - in_bytes(avoidable_);
    bill_.most = bill_.total + in_bytes(possible_);
    return std::move(bill_);
  }

 private:
  /// Returns what each GPU holds.
  double add(std::string name, double bytes, std::string arithmetic, double among = 1) {
    if (among > 1) arithmetic = fmt::format("({}) / {:g}", arithmetic, among);
    bill_.parts.push_back({std::move(name), in_bytes(bytes / among), std::move(arithmetic)});
    bill_.total += bill_.parts.back().size;
    return std::min(bytes / among, static_cast<double>(bill_.parts.back().size.count()));
  }

  [[nodiscard]] double among(Sharding from) const {
    return use_.training == Training::kNone || use_.sharding >= from ? gpus_ : 1;
  }

  void add_weights() {
    const std::string type = use_.training == Training::kQlora ? "int4" : use_.dtype;
    const double bytes = use_.training == Training::kFull ? width_ : number_type(type)->bytes;
    const bool only_experts = type == "mxfp4" && model_.experts > 0;
    const double packed = only_experts ? model_.experts : model_.parameters - model_.embeddings;
    const double wide = bytes < 2 ? model_.parameters - packed : 0;
    std::string words =
        fmt::format("{} x {:g} bytes", parameter_words(model_.parameters - wide), bytes);
    if (wide > 0) words += fmt::format(" + {} x 2", parameter_words(wide));
    const double all = (model_.parameters - wide) * bytes + wide * 2;
    add("weights", all, words, among(Sharding::kWeights));
    if (use_.training != Training::kNone && among(Sharding::kWeights) > 1)
      add("gathered", 2 * all / model_.layers, "two whole layers at a time");
  }

  void add_inference() {
    const double in_window = std::min(use_.context, model_.window);
    const double tokens = model_.full_layers * use_.context + model_.windowed_layers * in_window;
    Strings layers;
    if (model_.full_layers > 0)
      layers.push_back(
          fmt::format("{:g} layers x {:.0f} tokens", model_.full_layers, use_.context));
    if (model_.windowed_layers > 0)
      layers.push_back(fmt::format("{:g} windowed x {:.0f}", model_.windowed_layers, in_window));
    add("KV cache", use_.batch * tokens * model_.cache_per_token * width_,
        fmt::format("{:.0f} x ({}) x {:g} values ({}) x {:g} bytes", use_.batch,
                    join(layers, " + "), model_.cache_per_token, model_.attention, width_),
        std::min<double>(gpus_, model_.cache_heads));
    if (model_.recurrent_state > 0) {
      add("linear state", use_.batch * model_.recurrent_state * 4,
          fmt::format("{:.0f} x {} values x 4 bytes", use_.batch,
                      parameter_words(model_.recurrent_state)),
          gpus_);
    }
    const double at_once = std::min(kPrefillTokens, use_.batch * use_.context);
    const double values = model_.mlp_width + 2 * model_.hidden;
    add("activations", at_once * values * width_,
        fmt::format("{:.0f} tokens at once x {:g} values x {:g} bytes", at_once, values, width_));
  }

  void add_training() {
    // Adapters sit on the seven matrices of a layer.
    const double trained =
        use_.training == Training::kFull
            ? model_.parameters
            : kLoraRank * model_.layers *
                  (9 * model_.hidden + model_.cache_per_token + 3 * model_.mlp_width);
    const std::string count = parameter_words(trained);
    if (use_.training != Training::kFull)
      add("adapters", trained * width_,
          fmt::format("rank {:g}: {} x {:g} bytes", kLoraRank, count, width_));
    possible_ += add("gradients", trained * width_, fmt::format("{} x {:g} bytes", count, width_),
                     among(Sharding::kGradients)) *
                 (width_ == 2 ? 1 : 0);
    // With weights and gradients, Adam comes to 16 bytes; 8 if it keeps 16 bits throughout.
    const double adam = 16 - 2 * width_;
    avoidable_ +=
        add("optimiser", trained * adam, fmt::format("Adam: {} x {:g} bytes", count, adam),
            among(Sharding::kOptimiser)) *
        (width_ == 2 ? 8 / adam : 0);
    const double tokens = use_.batch * use_.context;
    const double values = 6 * model_.hidden + 3 * model_.mlp_width;
    avoidable_ += add("checkpoints", tokens * model_.layers * model_.hidden * width_,
                      fmt::format("{:.0f} tokens x {:g} layers x {:g} values x {:g} bytes", tokens,
                                  model_.layers, model_.hidden, width_));
    possible_ += add("activations", tokens * values * width_,
                     fmt::format("one layer: {:.0f} tokens x {:g} values x {:g} bytes", tokens,
                                 values, width_)) *
                 (model_.layers - 1);
    avoidable_ += add(
        "logits", 3 * 4 * tokens * model_.vocabulary,
        fmt::format("3 copies x {:.0f} tokens x {:g} words x 4 bytes", tokens, model_.vocabulary));
  }

  const ModelTask& use_;
  const LanguageModel& model_;
  const double gpus_;
  const double width_;  ///< Of the numbers that it computes with, in bytes.
  MemoryBill bill_;
  double avoidable_ = 0;
  double possible_ = 0;
};

std::string gib_words(Bytes size) {
  return fmt::format("{:.1f} GiB", static_cast<double>(size.count()) / kGib);
}

std::string use_words(const ModelTask& use, int gpus) {
  constexpr auto kPurposes = std::to_array({"inference", "full training", "LoRA", "QLoRA"});
  constexpr auto kShardings = std::to_array({"no sharding", "ZeRO-1", "ZeRO-2", "FSDP or ZeRO-3"});
  const LanguageModel& model = use.model;
  std::string words = fmt::format(
      "{} parameters ({}{}), {} in {}, {:.0f} x {:.0f} tokens", parameter_words(model.parameters),
      model.architecture.empty() ? "a typical shape is assumed" : model.architecture,
      model.experts > 0 ? fmt::format(", {} active", parameter_words(model.active)) : "",
      kPurposes.at(static_cast<size_t>(use.training)), use.dtype, use.batch, use.context);
  if (gpus > 1 && use.training != Training::kNone)
    words += fmt::format(", {}", kShardings.at(static_cast<size_t>(use.sharding)));
  return gpus > 1 ? fmt::format("{}; on each of {} GPUs", words, gpus) : words;
}

}  // namespace

const Strings& model_task_options() {
  static const Strings names = {"dtype", "context-length", "batch-size", "train", "shard"};
  return names;
}

Strings model_option_words(std::string_view option) {
  if (option == "train") return {"none", "full", "lora", "qlora"};
  if (option == "shard") return {"none", "zero1", "zero2", "zero3", "fsdp"};
  Strings names;
  for (const NumberType& type : kNumberTypes) names.push_back(type.name());
  return option == "dtype" ? names : Strings();
}

Result<ModelTask> read_model_task(LanguageModel model, const Settings& settings) {
  constexpr double kUsualContext = 4096;
  ModelTask use{std::move(model)};
  const double longest = use.model.most_context;
  use.training =
      static_cast<Training>(HETQ_TRY(read_word(settings, "train", model_option_words("train"), 0)));
  use.sharding = static_cast<Sharding>(
      std::min<size_t>(3, HETQ_TRY(read_word(settings, "shard", model_option_words("shard"), 3))));
  if (const Setting* shard = find_setting(settings, "shard");
      shard != nullptr && use.training == Training::kNone)
    return at(shard->place,
              bad_input("only training is sharded", "Add --train=full, lora or qlora."));
  use.dtype = HETQ_TRY(read_dtype(use, settings));
  use.context = HETQ_TRY(read_amount(
      settings, "context-length", longest > 0 ? std::min(longest, kUsualContext) : kUsualContext));
  use.batch = HETQ_TRY(read_amount(settings, "batch-size", 1));
  if (longest > 0 && use.context > longest)
    use.warnings.push_back(
        fmt::format("the model is configured for at most {:.0f} tokens", longest));
  return use;
}

Bytes MemoryBill::part(std::string_view name) const {
  const auto found = std::ranges::find(parts, name, &MemoryPart::name);
  return found == parts.end() ? Bytes() : found->size;
}

MemoryBill memory_bill(const ModelTask& use, int gpus) { return Reckoning(use, gpus).draw_up(); }

Bytes memory_needed(const ModelTask& use, int gpus) {
  const double share = use.memory_percent / 100.0;
  const double tenths =
      std::ceil(static_cast<double>(memory_bill(use, gpus).total.count()) / share / kGib * 10);
  return in_bytes(tenths / 10 * kGib);
}

std::vector<int> gpu_counts(const ModelTask& use) {
  constexpr int kMostGpus = 1024;
  const int heads = use.model.heads;
  const int shared = use.training == Training::kNone ? use.model.cache_heads : 1;
  std::vector<int> counts;
  for (int gpus = 1; gpus <= std::min(heads, kMostGpus); ++gpus) {
    if (heads % gpus == 0 && (shared % gpus == 0 || gpus % shared == 0)) counts.push_back(gpus);
  }
  return counts;
}

std::optional<int> fewest_gpus(const ModelTask& use, Bytes memory, int at_least) {
  for (const int gpus : gpu_counts(use)) {
    if (gpus >= at_least && memory_needed(use, gpus) <= memory) return gpus;
  }
  return std::nullopt;
}

AddedNeeds needs_of(const ModelTask& use, int gpus) {
  const std::string where = gpus > 1 ? fmt::format("each of {} GPUs", gpus) : "one GPU";
  std::string why =
      fmt::format("it takes {} on {}", gib_words(memory_bill(use, gpus).total), where);
  if (use.memory_percent < 100) why += fmt::format(", and may use {}% of it", use.memory_percent);
  const double gib = static_cast<double>(memory_needed(use, gpus).count()) / kGib;
  AddedNeeds added = {{"--model", fmt::format("usable>={:.1f}G", gib), why}};
  if (const std::string_view need = number_type(use.dtype)->need; !need.empty())
    added.push_back(
        {"--model", std::string(need), fmt::format("its weights are in {}", use.dtype)});
  return added;
}

std::string parameter_words(double count) {
  if (count >= 0.9995e12) return fmt::format("{:.3g}T", count / 1e12);
  return count >= 0.9995e9 ? fmt::format("{:.3g}B", count / 1e9)
                           : fmt::format("{:.3g}M", count / 1e6);
}

Strings arithmetic_lines(const ModelTask& use, int gpus) {
  const MemoryBill each = memory_bill(use, gpus);
  Strings lines = {fmt::format("{}: {}", use.model.name, use_words(use, gpus))};
  const auto add = [&](std::string_view name, Bytes size, std::string_view words) {
    lines.emplace_back(trim(fmt::format("{:<12} {:>10}  {}", name, gib_words(size), words)));
    lines.back().insert(0, "  ");
  };
  for (const MemoryPart& part : each.parts) add(part.name, part.size, part.arithmetic);
  add("total", each.total,
      use.training == Training::kNone
          ? ""
          : fmt::format("from {} with the leanest recipe to {} with no gradient checkpointing",
                        gib_words(each.least), gib_words(each.most)));
  return lines;
}

}  // namespace hetq
