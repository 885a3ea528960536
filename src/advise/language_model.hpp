// A language model's dimensions, from a Hugging Face config.json or guessed from its size.
#pragma once

#include <optional>

#include "model/error.hpp"
#include "model/text.hpp"

namespace hetq {

/// Counts are doubles, since their products must not overflow whatever a file says.
struct LanguageModel {
  std::string name;
  std::string architecture;  ///< Empty where the shape is only typical of its size.
  double parameters = 0;
  double embeddings = 0;  ///< With the output head and a vision tower: what stays in 16 bits.
  double experts = 0;     ///< In routed experts.
  double active = 0;      ///< Those that one token uses.

  double layers = 0;
  double hidden = 0;
  double mlp_width = 0;  ///< That one token passes through.
  double vocabulary = 0;
  int heads = 0;
  double most_context = 0;  ///< Zero where unknown.

  std::string attention;       ///< "MHA", "GQA" or "MLA".
  int cache_heads = 0;         ///< The cache divides among at most this many GPUs.
  double cache_per_token = 0;  ///< Values, in one layer.
  double full_layers = 0;
  double windowed_layers = 0;
  double window = 0;
  double recurrent_state = 0;  ///< Values for each sequence, in all linear-attention layers.

  std::string dtype;  ///< As stored.
};

inline constexpr size_t kMaxConfigBytes = size_t{4} << 20;

/// Fails, naming the key, on a file that is not such a configuration, and on an architecture whose
/// layers hetq cannot count.
Result<LanguageModel> read_model_config(std::string_view json);

/// For "70B", "1.5b" or "350M"; nothing for any other text.
std::optional<LanguageModel> model_of_size(std::string_view size);

}  // namespace hetq
