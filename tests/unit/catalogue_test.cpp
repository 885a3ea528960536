#include <set>
#include <span>

#include "site/catalogue_file.hpp"
#include "site/discover.hpp"
#include "support.hpp"
#include "sys/file.hpp"

namespace hetq {
namespace {

std::string name_of(const std::string& type, const Strings& tags = {}, bool alone = true) {
  return catalogue().identify(type, tags, alone).name;
}

std::string vram_of(const std::string& type, const Strings& tags = {}, bool alone = true) {
  return catalogue().identify(type, tags, alone).span(&GpuSpec::vram_gb);
}

TEST(Catalogue, TheBuiltInOneHasEveryFactOfItsFiles) {
  const std::string folder = HETQ_SOURCE_DIR "/data/gpus/";
  GpuCatalogue parsed;
  for (const std::string& file : list_folder(folder))
    EXPECT_EQ(message(add_catalogue_file(must(read_file(folder + file)), file, parsed)),
              "no error");
  EXPECT_THAT(parsed.specs(), Not(IsEmpty()));
  EXPECT_TRUE(parsed.specs() == catalogue().specs());
  EXPECT_EQ(parsed.aliases(), catalogue().aliases());
}

TEST(Catalogue, RecognisesNamesAsTheyAreReallySpelled) {
  const std::string table = must(read_file(HETQ_SOURCE_DIR "/tests/data/gpu-names.tsv"));
  const auto lines = split(trim(table), '\n');
  ASSERT_GT(lines.size(), 100U);
  for (const std::string_view line : std::span(lines).subspan(1)) {
    const auto [name, expected] = cut(line, '\t');
    Strings ids;
    if (const auto hint = catalogue().read_name(name); hint && hint->names_model) {
      for (const GpuSpec* spec : hint->variants) ids.push_back(spec->id);
    }
    EXPECT_THAT(ids,
                testing::UnorderedElementsAreArray(split_list(expected == "-" ? "" : expected)))
        << name;
  }
}

TEST(Catalogue, EveryEntryIsCompleteAndCanBeNamed) {
  std::set<std::string> names;
  for (const GpuSpec& spec : catalogue().specs()) {
    SCOPED_TRACE(spec.id);
    EXPECT_TRUE(names.insert(spec.name).second);
    EXPECT_TRUE(spec.vram_gb && spec.bandwidth_gbs && spec.fp32_tflops && spec.abilities);
    EXPECT_FALSE(spec.vendor.empty() || spec.generation.empty() || spec.target.empty() ||
                 spec.source.empty());
    EXPECT_LE(spec.fp64_tflops, spec.fp32_tflops);
    for (const std::string& spelling : {spec.id, spec.name}) {
      const auto hint = catalogue().read_name(spelling);
      EXPECT_TRUE(hint && hint->admits(spec)) << spelling;
    }
  }
}

TEST(Catalogue, AnAmbiguousNameYieldsOnlySharedFacts) {
  const GpuModel loose = catalogue().identify("rtx6000", {}, true);
  EXPECT_EQ(loose.shared(&GpuSpec::vendor), "nvidia");
  EXPECT_EQ(loose.shared(&GpuSpec::generation), "");
  EXPECT_EQ(loose.span(&GpuSpec::vram_gb), "24-96");
  EXPECT_EQ(name_of("quadro_rtx_6000"), "Quadro RTX 6000");
  EXPECT_EQ(name_of("rtx_6000_ada"), "RTX 6000 Ada");
  EXPECT_EQ(name_of("rtx6000", {"GPU_GEN:BLACKWELL"}), "RTX PRO 6000");
}

TEST(Catalogue, TagsNarrowAType) {
  EXPECT_EQ(vram_of("a100"), "40-80");
  EXPECT_EQ(vram_of("a100", {"a100-80gb"}), "80");
  EXPECT_EQ(vram_of("a100", {"gpu40g"}), "40");
  EXPECT_EQ(vram_of("volta", {"volta32gb"}), "32");
  EXPECT_EQ(name_of("h200", {"GPU_SKU:H200", "GPU_SKU:H200_NVL", "GPU_MEM:140GB"}), "H200 NVL");
  EXPECT_EQ(name_of("", {"gpu_P100_16G", "amd"}), "P100 16GB");
  EXPECT_EQ(name_of("lgpu", {"l40s"}), "L40S");
}

TEST(Catalogue, AWrongMatchIsWorseThanNone) {
  EXPECT_EQ(vram_of("a100", {"v100", "mem80g"}), "40-80");
  EXPECT_EQ(vram_of("a100", {"GPU_MEM:80GB"}, false), "40-80");
  EXPECT_EQ(vram_of("", {"gpu4", "ib"}), "");
  EXPECT_EQ(vram_of("a100_shared"), "");
  EXPECT_EQ(catalogue().identify("", {"amd"}, true).shared(&GpuSpec::vendor), "");
  const GpuModel sized = catalogue().identify("", {"GPU_MEM:40GB"}, true);
  EXPECT_EQ(sized.span(&GpuSpec::vram_gb), "40");
  EXPECT_EQ(sized.shared(&GpuSpec::vendor), "");
}

TEST(Catalogue, ASizeThatMayBeTheHostsIsNoClue) {
  const Cluster cluster =
      from_conf("NodeName=n CPUs=4 RealMemory=31000 Gres=gpu:v100:1 Feature=32gb");
  EXPECT_EQ(cluster.nodes[0].hardware->gpus[0].model->span(&GpuSpec::vram_gb), "16-32");
}

TEST(Catalogue, MigSlicesHaveTheirOwnSize) {
  EXPECT_EQ(name_of("a100_3g.20gb", {"GPU_MEM:40GB"}), "A100 3g.20gb");
  EXPECT_EQ(vram_of("nvidia_a100_80gb_pcie_1g.10gb", {"a100-80gb"}), "10");
  EXPECT_EQ(vram_of("1g.5gb"), "5");
  EXPECT_EQ(vram_of("9g.77gb"), "77");
  EXPECT_EQ(catalogue().identify("a100_1g.5gb", {}, true).span(&GpuSpec::fp32_tflops), "2.79");
}

TEST(Catalogue, AnyNameGivesAModel) {
  for_all([]() -> std::string {
    const Strings pieces = {"a100", "_",  "-",  "3g",    ".",   "20gb", "80",  "c", "rtx",
                            "6000", "sm", "cc", "volta", "hbm", "sxm",  "gpu", "1"};
    const std::string name = Draw::text(pieces, 6);
    const GpuModel model = catalogue().identify(
        name, {Draw::text(pieces, 4), Draw::text(pieces, 4)}, Draw::number(0, 1) == 1);
    return model.variants.empty() || model.name.empty() ? "no model for " + name : "";
  });
}

TEST(Discovery, TheDriversFiguresWin) {
  const auto found = [](const std::string& name, int mib, double cc) {
    return identify_device({.vendor = "nvidia", .name = name, .memory = Bytes::mib(mib), .cc = cc},
                           catalogue());
  };
  EXPECT_EQ(found("NVIDIA GeForce RTX 3060", 12288, 8.6).span(&GpuSpec::vram_gb), "12");
  EXPECT_EQ(found("NVIDIA H100 80GB HBM3", 81559, 9.0).span(&GpuSpec::vram_gb), "80");
  EXPECT_EQ(found("NVIDIA H100", 65536, 9.0).span(&GpuSpec::vram_gb), "64");
  const GpuModel unknown = found("NVIDIA GeForce RTX 4090 Laptop GPU", 16376, 8.9);
  EXPECT_EQ(unknown.span(&GpuSpec::vram_gb), "16");
  EXPECT_EQ(unknown.span(&GpuSpec::fp32_tflops), "");
  EXPECT_THAT(message(read_nvidia_devices("uuid, name\nUnable to determine the device handle", "")),
              HasSubstr("Unable"));
}

TEST(Discovery, IntelCardsAreFoundByPciId) {
  const std::string drm = testing::TempDir() + "hetq-drm";
  for (const auto& [card, id] : {std::pair("card0", "0x46a6"), std::pair("card1", "0x0bda")}) {
    const std::string folder = drm + "/" + card + "/device";
    ASSERT_TRUE(make_private_folder(folder) && replace_file(folder + "/vendor", "0x8086\n") &&
                replace_file(folder + "/device", id));
  }
  const auto devices = read_intel_devices(drm, catalogue());
  ASSERT_EQ(devices.size(), 1U);
  EXPECT_EQ(identify_device(devices[0], catalogue()).name, "Max 1100");
}

}  // namespace
}  // namespace hetq
