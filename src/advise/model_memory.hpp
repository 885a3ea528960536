// How much GPU memory a language model takes, with the arithmetic. docs/workloads.md has the
// method.
#pragma once

#include "advise/added_need.hpp"
#include "advise/language_model.hpp"
#include "model/units.hpp"
#include "slurmtext/options.hpp"

namespace hetq {

enum class Training { kNone, kFull, kLora, kQlora };

/// Each stage also divides what those before it do.
enum class Sharding { kNone, kOptimiser, kGradients, kWeights };

struct ModelTask {
  LanguageModel model;
  std::string dtype;
  double context = 0;  ///< Tokens in each sequence.
  double batch = 1;    ///< Sequences at once; in training, on each GPU.
  Training training = Training::kNone;
  Sharding sharding = Sharding::kWeights;
  int memory_percent = 100;  ///< Of a GPU's, that the application will use.
  Strings warnings;
};

/// The words that --dtype, --train or --shard takes; none for another option.
Strings model_option_words(std::string_view option);

/// Reads --dtype, --context, --batch, --train and --shard.
Result<ModelTask> read_model_task(LanguageModel model, const Settings& settings);
/// Those options' names.
const Strings& model_task_options();

struct MemoryPart {
  std::string name;
  Bytes size;
  std::string arithmetic;
};

/// What each of a job's GPUs holds.
struct MemoryBill {
  std::vector<MemoryPart> parts;  ///< The weights come first.
  Bytes total;
  Bytes least;  ///< With the leanest usual recipe for training; else the total.
  Bytes most;   ///< With the heaviest.

  /// Zero if it has no such part.
  [[nodiscard]] Bytes part(std::string_view name) const;
};

MemoryBill memory_bill(const ModelTask& use, int gpus);

/// How much memory each GPU must have.
Bytes memory_needed(const ModelTask& use, int gpus);

/// The numbers of GPUs among which the attention heads divide, ascending.
std::vector<int> gpu_counts(const ModelTask& use);
/// The first of those with which GPUs of that memory will do.
std::optional<int> fewest_gpus(const ModelTask& use, Bytes memory, int at_least = 1);

AddedNeeds needs_of(const ModelTask& use, int gpus);

/// "70.6B".
std::string parameter_words(double count);
/// What was assumed, and then a line for each part.
Strings arithmetic_lines(const ModelTask& use, int gpus);

}  // namespace hetq
