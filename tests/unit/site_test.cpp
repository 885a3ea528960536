#include "model/identify.hpp"
#include "site/overlay.hpp"
#include "site/site_file.hpp"
#include "slurmtext/slurm_conf.hpp"
#include "support.hpp"

namespace hetq {
namespace {

Result<Cluster> site(const std::string& text) {
  return parse_site("version = 1\n" + text, "site.toml");
}

const GpuModel& first_model(const Cluster& cluster, size_t node = 0) {
  return *cluster.nodes.at(node).hardware->gpus.at(0).model;
}

Cluster overlaid(const std::string& conf, const std::string& text) {
  Cluster cluster = must(read_slurm_conf("", [&](auto&) { return conf; }));
  add_site_facts(cluster, must(site(text)));
  identify_hardware(cluster);
  return cluster;
}

TEST(SiteFile, FaultsNameTheLineTheCauseAndTheRemedy) {
  const std::string node = "[[node]]\nnames = 'n[1-2]'\n";
  for (const auto& [text, expected] : std::vector<std::pair<std::string, std::string>>{
           {node + "memroy = '4G'",
            "site.toml:4: 'memroy' is not a key here\n  Did you mean 'memory'?"},
           {node + "memory = 'lots'", "site.toml:4: 'lots' is not an amount of memory"},
           {node + "cpus = 'many'", "site.toml:4: cpus must be a number"},
           {node + "state = 'broken'", "Use up, draining, down or dead."},
           {node + "gpus = [{model = 'a1OO'}]", "site.toml:4: 'a1OO' is not a GPU that hetq knows"},
           {node + "gpus = [{model = 'a30', pool = 'p'}]", "no [[pool]] is named 'p'"},
           {node + node, "site.toml:5: node n[1-2] is defined twice"},
           {node + "[[partition]]\nname = 'p'\nnodes = 'n[1-3]'",
            "site.toml:6: no [[node]] is named 'n3'"},
           {node + "[[partition]]\nnodes = 'ALL'", "site.toml:4: this entry has no name"},
           {node + "access = ['ssh']\n[[partition]]\nname = 'p'\nnodes = 'n1'",
            "node n1 has no Slurm access"},
           {"name\u00A0= 'x'", "no-break space"},
           {"name = vacc", "site.toml:2: "}}) {
    EXPECT_THAT(message(site(text)), HasSubstr(expected));
  }
  EXPECT_THAT(message(parse_site("name = 'x'", "f")), HasSubstr("version = 1"));
  EXPECT_THAT(message(parse_site("version = 2", "f")), HasSubstr("Upgrade hetq"));
}

TEST(SiteFile, ReadsAsPeopleTypeIt) {
  const Cluster cluster = must(
      parse_site("\xEF\xBB\xBFVersion = 1\r\n\r\n[[Node]]\r\nNames = ['a', 'b']\r\nCPUs = "
                 "'8'\r\nmemory = '1.5 TB'\r\nState = 'Down'\r\n"
                 "tags = 'x, y'\r\narch = 'ARM64'\r\ngpus = {model = 'NVIDIA A100-SXM4-80GB'}\r\n",
                 "f"));
  const Hardware& hardware = *cluster.nodes.at(1).hardware;
  EXPECT_EQ(std::tuple(hardware.cpus, hardware.memory, hardware.host.arch),
            std::tuple(8, Bytes::gib(1536), "aarch64"));
  EXPECT_THAT(hardware.tags, ElementsAre("x", "y"));
  EXPECT_EQ(cluster.nodes[1].state, NodeState::kDown);
  EXPECT_EQ(hardware.gpus.at(0).type, "a100");
}

TEST(SiteFile, AnyTextIsReadOrRefusedWithAPlace) {
  for_all([]() -> std::string {
    const std::string text = Draw::text(
        {"[[node]]\n", "[[partition]]\n", "[[gpu]]\n", "names = 'n[1-2]'\n", "name = 'p'\n",
         "nodes = 'n1'\n", "id = 'g'\n", "gpus = [{model = 'g'}]\n", "gpus = 3\n", "cpus = -1\n",
         "like = 'a30'\n", "mig = ['x']\n", "state = ''\n", "="},
        7);
    const auto cluster = site(text);
    return cluster || cluster.error().place.starts_with("site.toml:") ? "" : text;
  });
}

TEST(SiteFile, ExtendsTheCatalogue) {
  const Cluster cluster =
      overlaid("NodeName=a Gres=gpu:h100:1\nNodeName=b Gres=gpu:z9:1\nNodeName=c Gres=gpu:t4:1", R"(
    [[gpu]]
    id = "h100-64"
    like = "h100-pcie"
    vram_gb = 64
    [[gpu]]
    id = "z9"
    vram_gb = 512
    [[gpu]]
    id = "t4"
    fp32_tflops = 7
    [[node]]
    names = "a"
    gpus = [{ model = "h100-64" }])");
  EXPECT_EQ(first_model(cluster, 0).span(&GpuSpec::vram_gb), "64");
  EXPECT_EQ(first_model(cluster, 0).shared(&GpuSpec::generation), "hopper");
  EXPECT_EQ(first_model(cluster, 1).span(&GpuSpec::vram_gb), "512");
  EXPECT_EQ(first_model(cluster, 2).span(&GpuSpec::fp32_tflops), "7");
  EXPECT_EQ(first_model(cluster, 2).span(&GpuSpec::vram_gb), "16");
}

TEST(Overlay, AddsFactsButNeverContradictsSlurm) {
  const std::string file =
      "[[node]]\nnames = 'n'\ncpus = 99\nghz = 3\ngpus = [{model = 'a100-sxm-80gb', count = 8}]";
  const Cluster agreed = overlaid("NodeName=n CPUs=4 Gres=gpu:a100:2", file);
  EXPECT_EQ(first_model(agreed).name, "A100 SXM 80GB");
  const Hardware& hardware = *agreed.nodes[0].hardware;
  EXPECT_EQ(std::tuple(hardware.cpus, hardware.gpu_count(), hardware.host.ghz),
            std::tuple(4, 2, 3.0));
  EXPECT_EQ(first_model(overlaid("NodeName=n Gres=gpu:2", file)).name, "A100 SXM 80GB");
  EXPECT_EQ(first_model(overlaid("NodeName=n Gres=gpu:v100:2", file)).name, "V100");
  EXPECT_EQ(first_model(overlaid("NodeName=n Gres=gpu:a100:2 Feature=a100-40gb", file)).name,
            "A100 40GB");
}

}  // namespace
}  // namespace hetq
