// Finds the model that --model names.
#pragma once

#include "advise/language_model.hpp"

namespace hetq {

/// The names in the Hugging Face cache, as OWNER/MODEL.
Strings cached_models();

/// A config.json, a folder with one, a name in the Hugging Face cache, or a size. Nothing is
/// downloaded.
Result<LanguageModel> find_model(const std::string& name);

}  // namespace hetq
