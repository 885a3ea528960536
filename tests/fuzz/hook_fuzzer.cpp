// Feeds the submit hook any job, and checks what it answers. scripts/fuzz runs it.
//
// The first byte picks a site, and whether this is an update. Then each line is a field, which its
// first byte picks.
#include <cstdlib>

#include "hook/submit_hook.hpp"
#include "site/published.hpp"
#include "site/site_file.hpp"
#include "sys/file.hpp"

namespace hetq {
namespace {

/// 10,000 nodes with no tags, some of them with two models.
constexpr const char* kLargeSite = R"(version = 1
gpu_tags = false
unconstrained_gpu_jobs = "reject"
node = [
  {names = "a[1-4000]", cpus = 64, memory = "256G", gpus = [{model = "a100-sxm-80gb", count = 4}]},
  {names = "b[1-3000]", cpus = 32, memory = "128G", gpus = [{model = "t4"}, {model = "l40s", count = 2}]},
  {names = "c[1-2990]", cpus = 128, memory = "1T", tags = ["big", "ib"], gres = ["shard:4"]},
  {names = "d[1-10]", cpus = 8, memory = "64G", state = "dead", gpus = [{model = "mi210", type = ""}]}]
partition = [
  {name = "all", nodes = "ALL", default = true, max_time = "60"},
  {name = "gpu", nodes = "a[1-4000],b[1-10]", max_nodes = 4, slurm = "MinNodes=2 MaxMemPerCPU=4000"}]
)";

struct FuzzedSite {
  Cluster cluster;
  SubmitHook hook{cluster, "x86_64", "gres:"};
  std::string partitions;

  explicit FuzzedSite(const std::string& text)
      : cluster(as_published(parse_site(text, "").value())) {
    for (const Partition& partition : cluster.partitions)
      partitions += partition.name + (partition.is_default ? "=1*," : "=1,");
    cluster.counted_tags = cluster.tag_counts();
  }
};

FuzzedSite& site_for(unsigned char choice) {
  const auto example = [](const std::string& name) {
    return read_file(HETQ_SOURCE_DIR "/examples/" + name + ".toml").value();
  };
  static std::array sites = {FuzzedSite(example("vacc")), FuzzedSite(example("cosma")),
                             FuzzedSite(example("discovery")), FuzzedSite(kLargeSite)};
  return sites[choice % sites.size()];
}

void fuzz_hook(std::string_view input) {
  if (input.empty()) return;
  const auto choice = static_cast<unsigned char>(input[0]);
  FuzzedSite& site = site_for(choice);
  HookCall call{.partitions = site.partitions, .by_root = (choice & 8U) != 0};
  if ((choice & 4U) != 0) call.old.emplace();
  for (const std::string_view line : split(input.substr(1), '\n')) {
    if (line.empty()) continue;
    const auto field = static_cast<unsigned char>(line[0]);
    JobDescription& job = call.old && field >= 128 ? *call.old : call.job;
    job.values[field % 64 % kHookFields.size()] = line.substr(1);
  }
  const HookVerdict& verdict = site.hook.decide(call);
  if (!verdict.accepted && (verdict.message.empty() || !verdict.changes.empty())) std::abort();
  for (const auto& [field, value] : verdict.changes) {
    if (!contains(kHookFields, field)) std::abort();
    if (field == "features" && mentions_needs(value, site.cluster)) std::abort();
  }
}

}  // namespace
}  // namespace hetq

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  hetq::fuzz_hook({data, size});
  return 0;
}
