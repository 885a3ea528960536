// Feeds the reader of config.json any text, and checks the memory that is worked out from it.
#include <cstdlib>

#include "advise/model_memory.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace hetq;
  Result<LanguageModel> model = read_model_config({data, size});
  if (const auto sized = model_of_size({data, size})) model = *sized;
  if (!model) return 0;
  for (const char* way : {"--train=none", "--train=full", "--train=qlora"}) {
    const ModelTask task = read_model_task(*model, settings_of({way})).value();
    const int gpus = fewest_gpus(task, Bytes::gib(80)).value_or(1);
    const MemoryBill bill = memory_bill(task, gpus);
    if (bill.least <= Bytes() || bill.least > bill.total || bill.total > bill.most) std::abort();
    if (arithmetic_lines(task, gpus).empty() || needs_of(task, gpus).empty()) std::abort();
  }
  return 0;
}
