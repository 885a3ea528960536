#include "site/model_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "sys/file.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

constexpr std::string_view kCachePrefix = "models--";

std::string hub_folder() {
  for (const auto& [variable, below] : {std::pair("HF_HUB_CACHE", ""),
                                        {"HUGGINGFACE_HUB_CACHE", ""},
                                        {"HF_HOME", "/hub"},
                                        {"XDG_CACHE_HOME", "/huggingface/hub"}}) {
    if (!env_value(variable).empty()) return env_value(variable) + below;
  }
  return env_value("HOME") + "/.cache/huggingface/hub";
}

/// The owner may be left out where only one has a model of that name.
Result<std::string> cached_folder(const std::string& name) {
  const std::string hub = hub_folder();
  const Strings known = cached_models();
  const auto folder_of = [&](std::string_view model) {
    return fmt::format("{}/{}{}", hub, kCachePrefix, fmt::join(split(model, '/'), "--"));
  };
  Strings matches;
  for (const std::string& model : known) {
    if (same_key(model, name)) return folder_of(model);
    if (same_key(base_name(model), name)) matches.push_back(model);
  }
  if (matches.size() == 1) return folder_of(matches[0]);
  if (!matches.empty())
    return bad_input(fmt::format("several cached models are named '{}'", name),
                     fmt::format("Write {}.", in_words(matches, "or")));
  return bad_input(
      fmt::format("'{}' is not a file, a folder, a size, or a model in {}", name, hub),
      suggest(name, known,
              "Download the model's config.json and give its path, or give a size such as 70B."));
}

/// A cache's folder for a model holds a snapshot of each revision.
std::string config_in(const std::string& folder) {
  Strings revisions = list_folder(folder + "/snapshots");
  revisions.insert(revisions.begin(), first_line_of(folder + "/refs/main"));
  for (const std::string& revision : revisions) {
    std::string path = fmt::format("{}/snapshots/{}/config.json", folder, revision);
    if (path_exists(path)) return path;
  }
  return folder + "/config.json";
}

}  // namespace

Strings cached_models() {
  Strings names;
  for (const std::string_view entry : list_folder(hub_folder())) {
    if (!entry.starts_with(kCachePrefix)) continue;
    const auto parts = split(entry.substr(kCachePrefix.size()), "--");
    names.push_back(join({parts.begin(), parts.end()}, "/"));
  }
  return names;
}

Result<LanguageModel> find_model(const std::string& name) {
  std::string path = name.starts_with("~/") ? env_value("HOME") + name.substr(1) : name;
  if (const auto sized = model_of_size(name); sized && !path_exists(path + "/config.json"))
    return *sized;
  if (!path_exists(path)) path = HETQ_TRY(cached_folder(name));
  if (is_folder(path)) path = config_in(path);
  for (const std::string_view ending : {".gguf", ".safetensors", ".bin", ".pt"}) {
    if (path.ends_with(ending))
      return at(path, bad_input("this holds weights, not the model's dimensions",
                                "Give its config.json, or a size such as 70B with --dtype."));
  }
  LanguageModel model =
      HETQ_TRY(at(path, read_model_config(HETQ_TRY(read_file(path, kMaxConfigBytes)))));
  model.name = name;
  return model;
}

}  // namespace hetq
