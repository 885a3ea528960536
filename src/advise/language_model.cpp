#include "advise/language_model.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

namespace hetq {
namespace {

using ConfigJson = nlohmann::json;

/// What a config.json leaves to the architecture's code.
struct Family {
  std::string_view types;
  int mlp_matrices = 3;  ///< Three where the MLP is gated.
  bool tied = false;
  int full_every = 0;  ///< With a sliding window, each such layer still sees everything.
  bool learned_positions = false;
  double head_dim = 0;
};

constexpr auto kFamilies = std::to_array<Family>({
    {"llama mistral ministral mixtral qwen2 qwen2_moe qwen2_vl qwen2_vl_text qwen2_5_vl "
     "qwen2_5_vl_text qwen3 qwen3_moe qwen3_next qwen3_vl_text qwen3_vl_moe_text qwen3_5_text "
     "qwen3_5_moe_text phi3 phimoe olmo olmo2 olmoe granite granitemoe internlm2 internlm3 "
     "stablelm glm glm4 glm4_moe exaone deepseek deepseek_v2 deepseek_v3 kimi_k2"},
    {.types = "gpt_oss", .full_every = 2},
    {.types = "gemma", .tied = true, .head_dim = 256},
    {.types = "gemma2", .tied = true, .full_every = 2, .head_dim = 256},
    {.types = "gemma3_text", .tied = true, .full_every = 6, .head_dim = 256},
    {.types = "cohere smollm3", .tied = true},
    {.types = "gpt_neox gptj phi", .mlp_matrices = 2},
    {.types = "starcoder2 bloom", .mlp_matrices = 2, .tied = true},
    {.types = "gpt2 gpt_bigcode opt", .mlp_matrices = 2, .tied = true, .learned_positions = true},
});

/// Typed access that keeps the first error, so that a reader can take its keys in a row.
class ConfigKeys {
 public:
  using Names = std::initializer_list<const char*>;

  explicit ConfigKeys(const ConfigJson& object) : object_(object) {}

  [[nodiscard]] const ConfigJson* find(const char* name) const {
    const auto found = object_.find(name);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }

  /// The first of those keys that is there.
  double count(Names names, double otherwise = 0) {
    constexpr double kMost = 1e9;
    for (const char* name : names) {
      const ConfigJson* value = find(name);
      if (value == nullptr) continue;
      const double number = value->is_number() ? value->get<double>() : -1;
      if (number >= 0 && number <= kMost && number == std::floor(number)) return number;
      fail(fmt::format("{} is not a whole number up to a billion", name));
    }
    return otherwise;
  }

  double required(Names names) {
    const double number = count(names);
    if (number == 0) fail(fmt::format("{} is missing or zero", *names.begin()));
    return std::max(number, 1.0);
  }

  [[nodiscard]] bool flag(const char* name, bool otherwise = false) const {
    const ConfigJson* value = find(name);
    return value != nullptr && value->is_boolean() ? value->get<bool>() : otherwise;
  }

  [[nodiscard]] std::string text(const char* name) const {
    const ConfigJson* value = find(name);
    return value != nullptr && value->is_string() ? lower(value->get<std::string>()) : "";
  }

  [[nodiscard]] double items(const char* name, std::string_view equal_to = "") const {
    const ConfigJson* list = find(name);
    if (list == nullptr || !list->is_array()) return 0;
    return static_cast<double>(std::ranges::count_if(*list, [&](const ConfigJson& item) {
      return equal_to.empty() || (item.is_string() && item.get<std::string>() == equal_to);
    }));
  }

  void fail(std::string cause) {
    if (status)
      status =
          bad_input(std::move(cause), "Use the model's own config.json, or its size, such as 70B.");
  }

  Status status;

 private:
  const ConfigJson& object_;
};

class LayerCounter {
 public:
  LayerCounter(const ConfigJson& text, const Family& family) : keys_(text), family_(family) {}

  Result<LanguageModel> count(bool tied) {
    model_.layers = keys_.required({"num_hidden_layers", "n_layer", "num_layers"});
    model_.hidden = keys_.required({"hidden_size", "n_embd", "n_embed"});
    model_.heads = static_cast<int>(keys_.required({"num_attention_heads", "n_head"}));
    model_.vocabulary = keys_.required({"vocab_size"});
    model_.most_context = keys_.count({"max_position_embeddings", "n_positions"});
    const double linear_layers = sort_layers();
    const double attention =
        keys_.find("kv_lora_rank") != nullptr ? latent_attention() : attention_heads();
    model_.embeddings =
        model_.hidden * (model_.vocabulary * (keys_.flag("tie_word_embeddings", tied) ? 1 : 2) +
                         (family_.learned_positions ? model_.most_context : 0));
    const double norms = (2 * model_.layers + 1) * model_.hidden;
    model_.parameters = model_.embeddings + norms + (model_.layers - linear_layers) * attention +
                        linear_attention(linear_layers);
    add_mlps();
    HETQ_TRY(keys_.status);
    return model_;
  }

 private:
  /// Returns how many have linear attention, and so no cache.
  double sort_layers() {
    const double layers = model_.layers;
    const bool slides = keys_.flag("use_sliding_window", true);
    model_.window = slides ? keys_.count({"sliding_window"}) : 0;
    const double full_every = keys_.count({"sliding_window_pattern"}, family_.full_every);
    const double interval = keys_.count({"full_attention_interval"});
    double linear = interval > 0 ? layers - std::floor(layers / interval) : 0;
    double windowed =
        layers - (full_every > 0 ? std::floor(layers / full_every)
                                 : std::min(layers, keys_.count({"max_window_layers"})));
    if (const double listed = keys_.items("layer_types"); listed > 0) {
      if (listed != layers) keys_.fail("layer_types does not have one entry for each layer");
      linear = keys_.items("layer_types", "linear_attention");
      windowed = keys_.items("layer_types", "sliding_attention");
    }
    model_.windowed_layers = model_.window > 0 ? std::min(windowed, layers - linear) : 0;
    model_.full_layers = layers - linear - model_.windowed_layers;
    return linear;
  }

  double attention_heads() {
    const double heads = model_.heads;
    const double width =
        keys_.count({"head_dim"}, family_.head_dim > 0 ? family_.head_dim : model_.hidden / heads);
    const double shared =
        std::max(1.0, keys_.count({"num_key_value_heads"}, keys_.flag("multi_query") ? 1 : heads));
    model_.attention = shared < heads ? "GQA" : "MHA";
    model_.cache_heads = static_cast<int>(shared);
    model_.cache_per_token = 2 * shared * width;
    const bool gated =
        keys_.flag("attn_output_gate", keys_.find("linear_num_key_heads") != nullptr);
    return model_.hidden * ((gated ? 3 : 2) * heads * width + model_.cache_per_token);
  }

  double latent_attention() {
    const double heads = model_.heads;
    const double rank = keys_.required({"kv_lora_rank"});
    const double rotary = keys_.required({"qk_rope_head_dim"});
    const double plain = keys_.required({"qk_nope_head_dim"});
    const double value = keys_.required({"v_head_dim"});
    const double query_rank = keys_.count({"q_lora_rank"});
    const double queries = heads * (plain + rotary);
    model_.attention = "MLA";
    model_.cache_heads = 1;
    model_.cache_per_token = rank + rotary;
    return (query_rank > 0 ? query_rank * (model_.hidden + queries) : model_.hidden * queries) +
           model_.hidden * (rank + rotary + heads * value) + rank * heads * (plain + value);
  }

  double linear_attention(double layers) {
    if (layers == 0) return 0;
    const double key_width = keys_.required({"linear_key_head_dim"});
    const double value_heads = keys_.required({"linear_num_value_heads"});
    const double keys = keys_.required({"linear_num_key_heads"}) * key_width;
    const double values = value_heads * keys_.required({"linear_value_head_dim"});
    model_.recurrent_state = layers * values * key_width;
    return layers * model_.hidden * (2 * keys + 3 * values + 2 * value_heads);
  }

  void add_mlps() {
    const double dense =
        family_.mlp_matrices == 3
            ? keys_.required({"intermediate_size"})
            : keys_.count({"intermediate_size", "n_inner", "ffn_dim"}, 4 * model_.hidden);
    const double per_width = family_.mlp_matrices * model_.hidden;
    const double experts = keys_.count({"n_routed_experts", "num_local_experts", "num_experts"});
    const double step = std::max(1.0, keys_.count({"decoder_sparse_step", "moe_layer_freq"}));
    const double dense_first =
        keys_.count({"first_k_dense_replace"}) + keys_.items("mlp_only_layers");
    const double sparse_layers =
        experts > 0 ? std::floor(std::max(0.0, model_.layers - dense_first) / step) : 0;
    const double width = keys_.count({"moe_intermediate_size"}, dense);
    const double shared =
        keys_.count({"shared_expert_intermediate_size"}, keys_.count({"n_shared_experts"}) * width);
    const double chosen =
        std::min(experts, keys_.count({"num_experts_per_tok", "experts_per_token"}, 1));
    model_.experts = sparse_layers * experts * width * per_width;
    model_.parameters += model_.experts + (model_.layers - sparse_layers) * dense * per_width +
                         sparse_layers * (shared * per_width + experts * model_.hidden);
    model_.active = model_.parameters - sparse_layers * (experts - chosen) * width * per_width;
    model_.mlp_width = sparse_layers > 0 ? chosen * width + shared : dense;
  }

  ConfigKeys keys_;
  const Family& family_;
  LanguageModel model_;
};

/// Its transformer, without the small adapter that joins it to the text model.
Result<double> vision_parameters(const ConfigJson& vision) {
  ConfigKeys keys(vision);
  const double hidden = keys.count({"embed_dim", "hidden_size"});
  const double layers = keys.count({"depth", "num_hidden_layers"});
  const double width = keys.count({"intermediate_size"}, 4 * hidden);
  HETQ_TRY(keys.status);
  return layers * hidden * (4 * hidden + (keys.text("hidden_act") == "silu" ? 3 : 2) * width);
}

std::string quantised_type(const ConfigJson& settings) {
  ConfigKeys keys(settings);
  std::string method = keys.text("quant_method");
  if (method == "mxfp4") return method;
  if (method.contains("fp8")) return "fp8";
  double bits = keys.count({"bits", "w_bit"}, keys.flag("load_in_8bit") ? 8 : 0);
  if (keys.flag("load_in_4bit")) bits = 4;
  const ConfigJson::json_pointer weights("/config_groups/group_0/weights");
  if (settings.contains(weights)) {
    ConfigKeys group(settings[weights]);
    bits = group.count({"num_bits"});
    if (bits == 8 && group.text("type") == "float") return "fp8";
  }
  if (bits == 0 || bits > 8) return "";
  return bits > 4 ? "int8" : "int4";
}

std::string stored_type(const ConfigKeys& top, const ConfigKeys& text) {
  for (const ConfigKeys* keys : {&top, &text}) {
    const ConfigJson* settings = keys->find("quantization_config");
    if (std::string type = settings != nullptr ? quantised_type(*settings) : ""; !type.empty())
      return type;
  }
  for (const std::string& type :
       {text.text("dtype"), text.text("torch_dtype"), top.text("dtype"), top.text("torch_dtype")}) {
    if (type == "bfloat16") return "bf16";
    if (type == "float16" || type == "float32") return "fp" + type.substr(5);
  }
  return "";
}

Result<ConfigJson> parse_config(std::string_view json) {
  constexpr int kDeepest = 64;
  const std::string remedy = "Download it again, or give the model's size, such as 70B.";
  try {
    ConfigJson config = ConfigJson::parse(json);
    std::vector<const ConfigJson*> level = {&config};
    for (int depth = 0; !level.empty(); ++depth) {
      if (depth > kDeepest)
        return bad_input(fmt::format("it nests deeper than {}", kDeepest), remedy);
      for (const ConfigJson* outer : std::exchange(level, {})) {
        for (const ConfigJson& inner : *outer) {
          if (inner.is_structured()) level.push_back(&inner);
        }
      }
    }
    return config;
  } catch (const ConfigJson::exception& error) {
    const std::string_view words = cut(cut(error.what(), ' ').second, ';').first;
    return bad_input(fmt::format("it is cut short, or is not JSON ({})", words.substr(0, 200)),
                     remedy);
  }
}

}  // namespace

Result<LanguageModel> read_model_config(std::string_view json) {
  constexpr double kMostParameters = 1e15;
  const ConfigJson config = HETQ_TRY(parse_config(json));
  const ConfigKeys top(config);
  const ConfigJson& text = top.find("text_config") != nullptr ? config["text_config"] : config;
  const std::string type = ConfigKeys(text).text("model_type");
  const auto* family = std::ranges::find_if(
      kFamilies, [&](const Family& each) { return contains(split(each.types, ' '), type); });
  if (family == kFamilies.end()) {
    return bad_input(type.empty()
                         ? "the architecture is unknown, since there is no model_type"
                         : fmt::format("the architecture '{}' is unknown", type.substr(0, 60)),
                     "Give the model's size instead, such as --model 7B, for a typical shape.");
  }
  LanguageModel model =
      HETQ_TRY(LayerCounter(text, *family).count(top.flag("tie_word_embeddings", family->tied)));
  if (const ConfigJson* vision = top.find("vision_config")) {
    const double tower = HETQ_TRY(vision_parameters(*vision));
    for (double* count : {&model.parameters, &model.embeddings, &model.active}) *count += tower;
  }
  if (model.parameters > kMostParameters)
    return bad_input("its dimensions give over 10^15 parameters", "Check them.");
  model.architecture = type;
  model.dtype = stored_type(top, ConfigKeys(text));
  return model;
}

std::optional<LanguageModel> model_of_size(std::string_view size) {
  struct Typical {
    double billions, layers, hidden, mlp_width;
    int heads;
  };
  constexpr auto kShapes = std::to_array<Typical>({{1, 16, 2048, 8192, 32},
                                                   {3, 28, 3072, 8192, 32},
                                                   {8, 32, 4096, 14336, 32},
                                                   {14, 40, 5120, 17408, 40},
                                                   {32, 64, 5120, 25600, 64},
                                                   {70, 80, 8192, 28672, 64},
                                                   {405, 126, 16384, 53248, 128}});
  const std::string text = lower(trim(size));
  const size_t unit = text.empty() ? std::string::npos : std::string_view("mbt").find(text.back());
  const auto number = to_number(trim(std::string_view(text).substr(0, text.size() - 1)));
  if (unit == std::string::npos || !(number > 0 && number < 1000 * (unit == 2 ? 1 : 100)))
    return std::nullopt;
  const double parameters = std::round(*number * std::pow(1000, static_cast<double>(unit) + 2));
  const Typical shape = std::ranges::min(kShapes, {}, [&](const Typical& each) {
    return std::abs(std::log(each.billions * 1e9 / (parameters + 1)));
  });
  constexpr double kVocabulary = 128'256;
  return LanguageModel{.name = upper(text),
                       .parameters = parameters,
                       .embeddings = std::min(parameters / 5, 2 * kVocabulary * shape.hidden),
                       .active = parameters,
                       .layers = shape.layers,
                       .hidden = shape.hidden,
                       .mlp_width = shape.mlp_width,
                       .vocabulary = kVocabulary,
                       .heads = shape.heads,
                       .attention = "GQA",
                       .cache_heads = 8,
                       .cache_per_token = 2 * 8 * 128,
                       .full_layers = shape.layers};
}

}  // namespace hetq
