// Writing site files, importing them, and what is generated from them.
#include <fmt/format.h>

#include "advise/toolkits.hpp"
#include "model/gpu_tags.hpp"
#include "model/identify.hpp"
#include "site/drift.hpp"
#include "site/host_layout.hpp"
#include "site/hwloc_xml.hpp"
#include "site/import.hpp"
#include "site/published.hpp"
#include "site/site_file.hpp"
#include "site/site_writer.hpp"
#include "site/slurm_files.hpp"
#include "support.hpp"

namespace hetq {
namespace {

Cluster stated(const std::string& text) {
  Cluster site = must(parse_site(text, "site.toml"));
  identify_hardware(site);
  return site;
}

std::string imported(const std::string& slurm_conf, const std::string& gres_conf = "") {
  const ConfFiles files{"gres.conf", "", [&](const std::string& /*path*/) { return gres_conf; }};
  return must(site_text(must(inventory_of(from_conf(slurm_conf), files)), {}));
}

struct GeneratedConf {
  std::string slurm;
  std::string gres;
};

GeneratedConf generated(const std::string& site) {
  const SlurmFiles made = must(slurm_files(as_published(stated(site))));
  return {made.files[0].text + made.files[1].text, made.files[2].text};
}

std::string one_node(const std::string& keys) {
  return "version = 1\n[[node]]\nnames = 'n1'\ncpus = 96\n" + keys;
}

TEST(SiteWriter, TheExamplesAreWrittenAsTheyAreRead) {
  for (const char* name : {"cosma", "discovery", "hpcats", "vacc"}) {
    const std::string once = must(site_text(example(name), {"A \"title\""}));
    EXPECT_EQ(must(site_text(stated(once), heading_of(once))), once);
    EXPECT_EQ(stated(once).tags(), example(name).tags());
    EXPECT_EQ(stated(once).compilers.size(), example(name).compilers.size());
  }
}

TEST(SiteWriter, AnyTextStaysText) {
  for_all([]() -> std::string {
    Cluster site = example("hpcats");
    const std::string text =
        "a" + Draw::text({"\"", "'", "\\", "\n", "#", "]", "é", "\t", "\x01", "[[node]]", " "}, 8) +
        "z";
    site.help = site.nodes[0].notes = site.partitions[0].purpose = text;
    const Cluster read = stated(must(site_text(site, {text})));
    return read.help == text && read.nodes[0].notes == text &&
                   read.nodes.size() == site.nodes.size()
               ? ""
               : text;
  });
}

std::string draw_conf() {
  std::string text = Draw::one_of({"", "NodeName=DEFAULT TmpDisk=100\n"});
  const int lines = Draw::number(1, 4);
  for (int line = 0; line < lines; ++line) {
    text += fmt::format(
        "NodeName=r{}n[8-11] {} RealMemory=64000 {} {} {}\n", line,
        Draw::one_of({"CPUs=8", "Sockets=2 CoresPerSocket=4 ThreadsPerCore=2",
                      "CPUs=8 Boards=1 SocketsPerBoard=2 CoresPerSocket=4 ThreadsPerCore=2"}),
        Draw::one_of({"", "Gres=gpu:4", "Gres=gpu:a100:2,shard:8", "Gres=gpu:volta:1,gpu:t4:2",
                      "Gres=gpu:mi300a:1", "Gres=gpu:a100_3g.20gb:2,fpga:no_consume:1"}),
        Draw::one_of({"", "Feature=ib,a100-80gb", "Features=zen3,GPU_MEM:32GB"}),
        Draw::one_of({"", "Weight=7", "MemSpecLimit=2000", "NodeAddr=d,c,b,a",
                      "State=DRAIN Reason=\"a fan\"", "State=CLOUD"}));
  }
  return text + "PartitionName=p Nodes=r0n[8-9] " +
         Draw::one_of({"", "Default=YES MaxTime=90 State=INACTIVE",
                       "AllowAccounts=a,b DefMemPerCPU=900 PriorityTier=3",
                       "DenyAccounts=x OverSubscribe=FORCE:4 MaxNodes=2"});
}

TEST(Import, GeneratingFromAnImportLosesNothingAndComesToRest) {
  for_all([]() -> std::string {
    const std::string conf = draw_conf();
    const std::string site = imported(conf);
    const GeneratedConf first = generated(site);
    for (const std::string& slurm : {conf, first.slurm}) {
      for (const Finding& finding : drift_from_slurm(stated(site), from_conf(slurm), "slurm"))
        return join({finding.summary, "in", slurm, site}, "\n");
    }
    for (const char* word : {"TmpDisk=100", "MemSpecLimit=2000", "NodeAddr=d,c,b,a", "State=CLOUD",
                             "State=INACTIVE", "FORCE:4", "no_consume", "Weight=7", "a fan"}) {
      if (conf.contains(word) && !first.slurm.contains(word))
        return fmt::format("{} is lost from\n{}", word, first.slurm);
    }
    const GeneratedConf second = generated(imported(first.slurm, first.gres));
    return generated(imported(second.slurm, second.gres)).slurm == second.slurm &&
                   second.gres == first.gres
               ? ""
               : first.gres + second.gres + second.slurm;
  });
}

TEST(Import, GresConfGivesFilesCoresAndTheModelOfAnUntypedGpu) {
  const std::string site =
      imported("NodeName=n[1-2] CPUs=8 RealMemory=9000 Gres=gpu:3,mps:300",
               "name=gpu type=l40s file=/dev/nvidia[0,2] cores=0-3\nNodeName=n[1-2] Name=gpu "
               "Type=l40s File=/dev/nvidia3 COREs=4-7\nName=mps Count=300");
  EXPECT_THAT(
      site,
      HasSubstr(
          R"({ model = "l40s", type = "", count = 3, device_files = ["/dev/nvidia[0,2-3]"], cores = ["0-3", "0-3", "4-7"] })"));
  EXPECT_THAT(
      generated(site).gres,
      HasSubstr("NodeName=n[1-2] Name=gpu File=/dev/nvidia[0,2] Cores=0-3 Flags=nvidia_gpu_env\n"
                "NodeName=n[1-2] Name=gpu File=/dev/nvidia3 Cores=4-7 Flags=nvidia_gpu_env\n"
                "NodeName=n[1-2] Name=mps Count=300\n"));
  EXPECT_THAT(generated(imported("NodeName=n1 RealMemory=9 Gres=gpu:2", "AutoDetect=nvml")).gres,
              testing::EndsWith("\nNodeName=n1 AutoDetect=nvml\n"));
}

TEST(SlurmFiles, MemoryBesideApusAndSuperchipsIsSafe) {
  const GeneratedConf apu =
      generated(one_node("memory = '512G'\ngpus = [{model = 'mi300a', count = 4}]"));
  EXPECT_THAT(apu.slurm, HasSubstr(fmt::format("RealMemory={} ", 4 * 118 * 1024)));
  EXPECT_THAT(apu.slurm, HasSubstr(fmt::format("DefMemPerGPU={}\n", 118 * 1024)));
  EXPECT_THAT(apu.gres, HasSubstr("File=/dev/dri/renderD131 Cores=72-95 Flags=amd_gpu_env"));
  EXPECT_THAT(generated(one_node("memory = '576G'\ngpus = [{model = 'gh200-96gb'}]")).slurm,
              HasSubstr(fmt::format("RealMemory={} ", 480 * 1024)));
}

TEST(SlurmFiles, NoTextCanAddASettingOrALine) {
  for (const char* keys :
       {"tags = ['a State=DOWN']", R"(tags = ["a\nInclude /x"])", "tags = ['a#']", "tags = ['a,b']",
        "gpus = [{model = 't4', type = 't4:8,gpu'}]",
        "gpus = [{model = 't4', device_files = ['/dev/x Count=9']}]",
        R"(gres_conf = ['Name="a b"'])"}) {
    EXPECT_THAT(message(slurm_files(as_published(stated(one_node("memory = '1G'\n") + keys)))),
                HasSubstr("site.toml:3: "))
        << keys;
  }
  EXPECT_THAT(generated(one_node(R"(state = 'down'
reason = "fan\" State=IDLE\n#")"))
                  .slurm,
              HasSubstr("State=DRAIN Reason=\"fan  State=IDLE? \"\n"));
}

TEST(GpuTags, ANodeGetsOnlyThoseThatHoldForAllItsGpus) {
  const Cluster site = stated(one_node("gpus = [{model = 'a100-pcie-40gb'}, {model = 'a40'}]"));
  EXPECT_THAT(gpu_tags_of(*site.nodes[0].hardware),
              ElementsAre("GPU_ANY", "GPU_FP:FP32", "GPU_GEN:AMPERE"));
}

TEST(GpuTags, EveryCardsTagsFitItAndAreReadBackAsIt) {
  for (const GpuSpec& spec : catalogue().specs()) {
    const Strings tags = gpu_tags_of(GpuModel{spec.name, {spec}});
    const GpuModel read = catalogue().identify(default_gres_type({spec.name, {spec}}), tags, true);
    EXPECT_TRUE(may_be_same(read, {spec.name, {spec}}))
        << spec.id << " is read as " << read.name << " from " << join(tags, ",");
  }
}

TEST(Toolkits, AReleaseMayBeTooOldOrTooNew) {
  const auto why = [](const std::string& version, const std::string& gpu) {
    return why_cannot_target({"nvcc", "cuda", version}, catalogue().identify(gpu, {}, true), "");
  };
  EXPECT_EQ(why("12.9.1", "v100"), "");
  EXPECT_EQ(why("13.0", "v100"), "CUDA 13.0 has dropped sm_70");
  EXPECT_EQ(why("11.7", "h100"), "sm_90 needs CUDA 11.8, and this is 11.7");
  EXPECT_EQ(why("12.0", "mi210"), "nvcc is for CUDA");
}

TEST(HostLayout, LscpuOnGraceAndOnAnOlderXeon) {
  const HostLayout grace = read_lscpu(
      "Architecture: aarch64\n  Model name: Neoverse-V2\n  CPU max MHz: 3447.0000\n  BogoMIPS: "
      "2000.00\n"
      "  L3: 114 MiB (1 instance)\n  NUMA node0 CPU(s): 0-1\n  NUMA node1 CPU(s): \n",
      "# CPU\n0,0,0\n1,1,0\n");
  EXPECT_EQ(grace.facts.uarch, "neoverse-v2");
  EXPECT_EQ(grace.facts.ghz, 3.45);
  EXPECT_THAT(grace.facts.numa, ElementsAre("0-1"));
  EXPECT_THAT(grace.facts.caches, ElementsAre("L3 114 MiB"));
  const HostLayout xeon = read_lscpu(
      "Architecture: x86_64\nVendor ID: GenuineIntel\nCPU family: 6\nModel: 85\nStepping: 7\n"
      "Model name: Intel(R) Xeon(R) Gold 5218 CPU @ 2.30GHz\nFlags: fpu sgx\n",
      "0,0,0\n1,1,1\n2,0,0\n3,1,1\n");
  EXPECT_EQ(xeon.facts.cpu + " " + xeon.facts.uarch, "Intel Xeon Gold 5218 cascadelake");
  EXPECT_EQ(xeon.facts.confidential, true);
  EXPECT_EQ(xeon.cores, 2);
  EXPECT_THAT(xeon.sockets, ElementsAre(ElementsAre(0, 2), ElementsAre(1, 3)));
}

TEST(HwlocXml, AnyTextIsReadOrRefusedWithItsFile) {
  for_all([]() -> std::string {
    const std::string text =
        "<topology>" +
        Draw::text(
            {"<object type='PU'/>", "<object type='Package' cpuset='0x1,,0xzz'>", "</object>",
             "<object type='L2Cache' depth='2' cache_size='-1'/>",
             "<object type='PCIDev' pci_type='0302 [10de:0000]'><object name='nvml0'/></object>",
             "<info name='CPUModel' value='@'/>",
             "<object local_memory='9223372036854775807' cpuset='0xf'/>", "<"},
            8) +
        "</topology>";
    const auto read = read_hwloc_xml(text, "node.xml", catalogue());
    return (read ? read->layout.cpus > 0 && read->layout.memory >= Bytes()
                 : read.error().place.starts_with("node.xml"))
               ? ""
               : text;
  });
}

}  // namespace
}  // namespace hetq
