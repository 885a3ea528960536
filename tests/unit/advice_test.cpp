// Workloads, model memory, toolchains and GPU code.
#include <fmt/format.h>
#include <zlib.h>

#include <cmath>

#include "advise/binary.hpp"
#include "advise/model_memory.hpp"
#include "advise/recipe.hpp"
#include "advise/workloads.hpp"
#include "forecast/run_times.hpp"
#include "model/kernels.hpp"
#include "site/site_file.hpp"
#include "site/site_writer.hpp"
#include "site/workload_file.hpp"
#include "support.hpp"

namespace hetq {
namespace {

Workload profile(const std::string& name, const Cluster& site = {}) {
  return must(find_workload(name, must(workloads_of(site))));
}

TEST(Workloads, ASiteChangesAndAddsProfilesAndTheyAreWrittenBack) {
  const Cluster site = must(parse_site(R"(version = 1
    workload = [{name = "VLLM", memory_percent = 95},
                {name = "swift", like = "cfd", backends = ["cuda"], needs = "vram>=40G"}])",
                                       "site.toml"));
  EXPECT_EQ(profile("vllm", site).memory_percent, 95);
  EXPECT_EQ(profile("vllm", site).needs, profile("vllm").needs);
  EXPECT_EQ(with_needs("a|b", needs_of(profile("Swift", site), {}, site)),
            "a|b&fp64&cuda&vram>=40G");
  Cluster again = must(parse_site(must(site_text(site, {})), "site.toml"));
  ASSERT_EQ(again.workloads.size(), 2U);
  for (size_t i = 0; i < 2; ++i) again.workloads[i].place = site.workloads[i].place;
  EXPECT_EQ(again.workloads, site.workloads);
  EXPECT_THAT(
      message(parse_site("version = 1\n[[workload]]\nname = 'x'\nneeds = 'fp46'", "s.toml")),
      testing::AllOf(HasSubstr("s.toml:4"), HasSubstr("'fp64'")));
}

TEST(Workloads, SeveralBackEndsAreNoChoiceOfAVendor) {
  EXPECT_EQ(with_needs("", needs_of(profile("ollama"), {}, example("cosma"))),
            "vendor!=intel&(cc>=5.0|vendor!=nvidia)");
  EXPECT_THAT(needs_of(profile("rendering"), {}, example("hpcats")), IsEmpty())
      << "it has no RT cores";
}

struct Measured {
  const char* workload;
  std::vector<std::pair<const char*, double>> speeds;  ///< The A100 first.
  int mean_error_percent;
};

// The sources, and these errors, are in docs/workloads.md.
TEST(Workloads, EstimatesDifferFromPublishedSpeedsAsTheDocsSay) {
  const char* a100 = "a100-sxm-80gb";
  for (const Measured& each : std::vector<Measured>{
           {"cfd",
            {{a100, 10228},
             {"v100-sxm-16gb", 5128},
             {"h100-sxm", 17602},
             {"h200-sxm", 23056},
             {"mi210", 6517},
             {"mi300x", 22867},
             {"l40s", 3788}},
            13},
           {"training",
            {{a100, 152}, {"v100-sxm-16gb", 57}, {"h100-sxm", 301}, {"h200-sxm", 350}},
            15},
           {"training", {{a100, 271}, {"h100-sxm", 795}, {"mi300x", 668}}, 28},
           {"ollama", {{a100, 53.2}, {"h100-pcie", 67.8}, {"l40s", 43.4}}, 21},
           {"md", {{a100, 46.1}, {"h100-sxm", 70.2}, {"h200-sxm", 78.6}, {"l40s", 77.8}}, 20},
           {"gromacs", {{a100, 20.6}, {"v100-sxm-16gb", 13.7}}, 7},
           {"chemistry", {{a100, 13}, {"h100-sxm", 39.5}}, 15}}) {
    const auto estimate = [&](const char* id) {
      return estimated_speed(profile(each.workload), catalogue().identify(id, {}, true)).value();
    };
    double sum = 0;
    for (const auto& [id, speed] : each.speeds)
      sum += std::abs(estimate(id) / estimate(a100) / (speed / each.speeds[0].second) - 1);
    EXPECT_EQ(std::lround(100 * sum / static_cast<double>(each.speeds.size() - 1)),
              each.mean_error_percent)
        << each.workload;
  }
}

TEST(Workloads, OneRunOnEachModelTeachesSpeedsOnlyIfTheyWereSubmittedTogether) {
  const GpuModel slow;
  const GpuModel fast;
  const JobKind kind{"ann", "bench", 1};
  for (const int apart : {2, 3600}) {
    RunTimes times;
    times.assume(kind, {{{&slow, 1}, {&fast, 0.1}}});
    times.learn(kind, Duration(150), &slow, true, Time());
    EXPECT_EQ(times.estimate(kind)->pace->on(&fast), 0.1);
    times.learn(kind, Duration(100), &fast, true, Time(Duration(apart)));
    const auto pace = times.estimate(kind)->pace;
    EXPECT_NEAR(*pace->on(&slow) / *pace->on(&fast), apart == 2 ? 1.5 : 1, 1e-4);
  }
}

constexpr const char* kTinyModel =
    R"({"model_type": "llama", "num_hidden_layers": 2, "hidden_size": 64,
  "num_attention_heads": 8, "num_key_value_heads": 2, "intermediate_size": 100, "vocab_size": 1000)";

ModelTask tiny(const std::string& more_keys, const Strings& flags = {}) {
  return must(
      read_model_task(must(read_model_config(kTinyModel + more_keys + "}")), settings_of(flags)));
}

TEST(ModelMemory, CountsWeightsAndEachKindOfCacheAsByHand) {
  const Strings flags = {"--context-length=1k", "--batch-size=3"};
  const auto cache = [&](const std::string& keys, int gpus = 1) {
    return memory_bill(tiny(keys, flags), gpus).part("KV cache").count();
  };
  EXPECT_EQ(tiny("").model.parameters,
            2 * 64'000 + 2 * (2 * 64 * 64 + 2 * 64 * 16 + 3 * 6400 + 128) + 64);
  EXPECT_EQ(cache(""), 3 * 1024 * 2 * (2 * 2 * 8) * 2);
  EXPECT_EQ(cache("", 8), cache("") / 2) << "two heads are copied among eight GPUs";
  EXPECT_EQ(cache(R"(, "sliding_window": 256)"), cache("") / 4);
  EXPECT_EQ(cache(R"(, "sliding_window": 256, "use_sliding_window": false)"), cache(""));
  EXPECT_EQ(
      cache(R"(, "sliding_window": 256, "layer_types": ["sliding_attention", "full_attention"])"),
      cache("") * 5 / 8);
  const std::string latent =
      R"(, "kv_lora_rank": 10, "qk_rope_head_dim": 2, "qk_nope_head_dim": 4, "v_head_dim": 4)";
  EXPECT_EQ(cache(latent, 4), 3 * 1024 * 2 * 12 * 2);
  EXPECT_THAT(gpu_counts(tiny("")), ElementsAre(1, 2, 4, 8));
}

TEST(ModelMemory, ShardsTrainingAsZeroDoes) {
  for (const auto& [stage, bytes] :
       {std::pair("none", 16.0), {"zero1", 4 + 12.0 / 8}, {"ZeRO-2", 2 + 14.0 / 8}, {"fsdp", 2}}) {
    const MemoryBill bill = memory_bill(
        must(read_model_task(*model_of_size("1B"),
                             settings_of({"--train=full", fmt::format("--shard={}", stage)}))),
        8);
    EXPECT_EQ((bill.part("weights") + bill.part("gradients") + bill.part("optimiser")).count(),
              std::llround(bytes * 1e9))
        << stage;
  }
}

TEST(ModelMemory, NamesWhatIsWrongWithAConfiguration) {
  EXPECT_THAT(message(read_model_config(R"({"model_type": "mamba"})")),
              HasSubstr("'mamba' is unknown"));
  EXPECT_THAT(message(read_model_config(R"({"model_type": "llama"})")),
              HasSubstr("num_hidden_layers is missing"));
  EXPECT_THAT(message(read_model_config(kTinyModel)), HasSubstr("cut short"));
  EXPECT_THAT(message(read_model_config(std::string(100'000, '[') + std::string(100'000, ']'))),
              HasSubstr("deeper"));
  EXPECT_THAT(message(read_model_config(kTinyModel + std::string(R"(, "head_dim": "8"})"))),
              HasSubstr("head_dim is not"));
}

TEST(ModelMemory, MoreGpusOrLessContextNeverTakeMoreOfWhatIsDivided) {
  for_all([]() -> std::string {
    const std::string text = fmt::format(
        R"({}, "{}": {}}})", kTinyModel,
        Draw::one_of({"num_experts", "head_dim", "sliding_window", "num_key_value_heads",
                      "hidden_size", "text_config", "vision_config", "quantization_config"}),
        Draw::one_of({"0", "1", "7", "1000000000", "-1", "1e99", "null", "[]", "{}", "\"x\""}));
    const Result<LanguageModel> model = read_model_config(text);
    if (!model) return model.error().remedy.empty() ? text : "";
    const ModelTask task = must(read_model_task(
        *model, settings_of({"--train=" + Draw::one_of({"none", "full", "qlora"})})));
    const MemoryBill one = memory_bill(task, 1);
    const bool sound =
        Bytes() < one.least && one.least <= one.total && one.total <= one.most &&
        memory_bill(task, Draw::number(2, 64)).part("weights") <= one.part("weights");
    return sound ? "" : text;
  });
}

TEST(Kernels, FollowEachVendorsRules) {
  const auto runs_on = [](const std::string& target) {
    Strings ids = {"v100-pcie-32gb", "a100-sxm-80gb", "l40s",  "h100-sxm",
                   "b200",           "mi210",         "mi300x"};
    std::erase_if(ids,
                  [&](const std::string& id) { return !may_run({target}, *catalogue().find(id)); });
    return join(ids, " ");
  };
  EXPECT_EQ(runs_on("sm_80"), "a100-sxm-80gb l40s");
  EXPECT_EQ(runs_on("sm_86"), "l40s");
  EXPECT_EQ(runs_on("compute_86"), "l40s h100-sxm b200");
  EXPECT_EQ(runs_on("compute_90a"), "h100-sxm");
  EXPECT_EQ(runs_on("gfx90a:xnack+"), "mi210");
  EXPECT_EQ(runs_on("gfx9-generic"), "");
  EXPECT_EQ(runs_on("gfx9-4-generic"), "mi300x");
  EXPECT_TRUE(may_run({"compute_100f"}, {.vendor = "nvidia", .cc = 10.3}));
  EXPECT_FALSE(may_run({"compute_100f"}, {.vendor = "nvidia", .cc = 12.0}));
  EXPECT_TRUE(may_run({"sm_90"}, {})) << "unknown never rules a GPU out";
}

std::string little_endian(uint64_t value, size_t width) {
  std::string bytes;
  for (size_t i = 0; i < width; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

std::string hip_bundle(const std::string& target, int packed_version) {
  const std::string id = "hipv4-amdgcn-amd-amdhsa--" + target;
  std::string plain = "__CLANG_OFFLOAD_BUNDLE__" + little_endian(1, 8) + little_endian(200, 8) +
                      little_endian(100, 8) + little_endian(id.size(), 8) + id;
  plain.resize(300);
  if (packed_version == 0) return plain;
  std::string packed(1000, '\0');
  uLongf size = packed.size();
  compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<Bytef*>(plain.data()),
           plain.size());
  const size_t width = packed_version == 3 ? 8 : 4;
  return "CCOB" + little_endian(static_cast<uint64_t>(packed_version), 4) +
         (packed_version > 1 ? little_endian(size + 16 + 2 * width, width) : "") +
         little_endian(plain.size(), width) + "its hash" + packed.substr(0, size);
}

SectionBytes section_of(const std::string& bytes) {
  return {bytes.size(), [&](uint64_t offset, size_t length) -> Result<std::string> {
            EXPECT_LE(offset + length, bytes.size());
            return bytes.substr(offset, length);
          }};
}

TEST(GpuCode, ReadsEveryVersionOfHipBundleAndSurvivesDamage) {
  std::string bytes;
  for (const auto& [target, version] :
       {std::pair("gfx908", 1), {"gfx90a:xnack-", 0}, {"gfx9-4-generic", 2}, {"gfx1100", 3}}) {
    bytes += hip_bundle(target, version);
    bytes.resize((bytes.size() / 512 + 1) * 512);
  }
  GpuCode code;
  ASSERT_EQ(message(add_hip_code(section_of(bytes), code)), "no error");
  EXPECT_THAT(code.targets(), ElementsAre("gfx908", "gfx90a:xnack-", "gfx1100", "gfx9-4-generic"));
  for_all([&]() -> std::string {
    std::string damaged = bytes.substr(0, static_cast<size_t>(Draw::number(1, 2048)));
    damaged[static_cast<size_t>(Draw::number(0, static_cast<int>(damaged.size()) - 1))] =
        static_cast<char>(Draw::number(0, 255));
    GpuCode found;
    const Status read = add_hip_code(section_of(damaged), found);
    return read || read.error().cause.contains("corrupt") ? "" : read.error().cause;
  });
}

TEST(Recipes, PickTheCompilerThatServesMostAndMindTheDriver) {
  const Cluster site = must(parse_site(R"(version = 1
    node = [{names = "a", arch = "x86_64", gpus = [{model = "v100-pcie-32gb"}]},
            {names = "b", arch = "x86_64", gpus = [{model = "h100-sxm", driver = "535.1"}]},
            {names = "c", arch = "x86_64", gpus = [{model = "b200", driver = "550.1"}]}]
    compiler = [{name = "nvcc", backend = "cuda", version = "12.4", module = "cuda/12; id"},
                {name = "nvcc", backend = "cuda", version = "13.0"}])",
                                       "site.toml"));
  const std::vector<Recipe> recipes = recipes_for(build_targets(site), site, "x86_64");
  ASSERT_EQ(recipes.size(), 2U);
  EXPECT_THAT(recipes[0].targets, ElementsAre("sm_70", "sm_90"));
  EXPECT_THAT(shell_text(recipes[0]), testing::StartsWith("module load 'cuda/12;' id\n"));
  EXPECT_THAT(recipes[1].problems,
              ElementsAre("CUDA 13.0 needs driver 580, and the B200 has 550.1."));
  const Binary ptx{"a.out", false, "x86_64", {{{"compute_90"}}, 805}};
  EXPECT_EQ(judge_binary(ptx, site).front().why, "its PTX needs driver 555, and this is 535.1");
}

}  // namespace
}  // namespace hetq
