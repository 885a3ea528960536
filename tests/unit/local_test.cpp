#include <fmt/format.h>

#include "engine/local/environment.hpp"
#include "engine/local/protocol.hpp"
#include "match/shape.hpp"
#include "site/gpu_reading.hpp"
#include "site/wiring.hpp"
#include "slurmtext/columns.hpp"
#include "slurmtext/control_text.hpp"
#include "support.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

/// A folder of that name with those files.
std::string mock_folder(const std::string& name, const std::map<std::string, std::string>& files) {
  std::string root = testing::TempDir() + "hetq-" + name;
  remove_tree(root);
  for (const auto& [path, text] : files) {
    const std::string file = fmt::format("{}/{}", root, path);
    EXPECT_TRUE(make_private_folder(parent_folder(file)) && replace_file(file, text));
  }
  return root;
}

TEST(ControlText, FoldedTasksReadBack) {
  for_all([]() -> std::string {
    std::string text = Draw::text({"0", "1", "7", "20", "-", "-", ",", ":", "%", "[", "]"}, 9);
    const auto array = parse_array(text);
    if (!array) return array.error().cause.contains("array") ? "" : array.error().cause;
    return must(parse_array(fold_tasks(array->tasks))).tasks == array->tasks ? "" : text;
  });
  EXPECT_EQ(fold_tasks(must(parse_array("9,1-7:2%3")).tasks), "1-9:2");
  EXPECT_THAT(message(parse_array("0-999999")), HasSubstr("at most 200000"));
}

TEST(ControlText, DependenciesReadBack) {
  for_all([]() -> std::string {
    std::string text = Draw::text(
        {"afterok:", "after:", "AfterAny:", "singleton", "12", "_3", "+5", ":", ",", "?"}, 7);
    const auto read = parse_dependencies(text);
    if (!read) return "";
    const std::string written = dependency_text(*read);
    return dependency_text(must(parse_dependencies(written))) == written ? "" : text;
  });
  EXPECT_EQ(dependency_text(must(parse_dependencies("7,afterok:8_2:9"))),
            "afterany:7,afterok:8_2,afterok:9");
}

TEST(Columns, AnyFormatMakesOneLine) {
  for_all([]() -> std::string {
    std::string text = Draw::text({"%", "%.", "9", "i", "#", "|", ":", ",", "name"}, 8);
    for (const OutputFormat& format : {parse_short_format(text), parse_long_format(text)}) {
      if (std::ranges::count(format.line(Strings(format.columns.size(), "a\nb")), '\n') != 1)
        return text;
    }
    return "";
  });
  EXPECT_EQ(parse_short_format("[%.4i|%2j%%").line({"7", "name"}), "[   7|na%\n");
}

TEST(Moments, AsSlurmSpellsThem) {
  const Time now = must(parse_moment("2027-03-10T15:00", Time()));
  const auto read = [&](std::string_view text) {
    return format_time(must(parse_moment(text, now)), "%m-%d %T");
  };
  EXPECT_THAT((Strings{read("now+90"), read("NOW-2days"), read("4pm"), read("9:30"),
                       read("tomorrow"), read("04/01/27-08:00"), read("2027-03-11 07:05:09")}),
              ElementsAre("03-10 15:01:30", "03-08 15:00:00", "03-10 16:00:00", "03-11 09:30:00",
                          "03-11 00:00:00", "04-01 08:00:00", "03-11 07:05:09"));
  for (const char* text : {"", "now+", "now+3fortnights", "25:00", "soon"})
    EXPECT_THAT(message(parse_moment(text, now)), HasSubstr("is not a time"));
}

TEST(Codec, DamagedCallsAreRefusedOrReadButNeverTrusted) {
  const std::string whole = encode(Call{.operation = Operation::kSubmit,
                                        .job = NewJob{"token", Mode::kRun, {"--gpus=1", "\xff"}},
                                        .selection = {{JobId("1_2")}}});
  EXPECT_EQ(encode(must(decode<Call>(whole))), whole);
  for_all([&]() -> std::string {
    std::string bytes = whole;
    for (int i = Draw::number(1, 4); i > 0; --i)
      bytes[static_cast<size_t>(Draw::number(0, static_cast<int>(bytes.size()) - 1))] =
          static_cast<char>(Draw::number(0, 255));
    const auto call = decode<Call>(bytes);
    if (decode<Call>(whole.substr(
            0, static_cast<size_t>(Draw::number(0, static_cast<int>(whole.size()) - 1)))))
      return "a cut call was read";
    return !call || encode(*call).size() < 100 * whole.size() ? ""
                                                              : "a small call became a large one";
  });
}

TEST(Codec, RecordsOfOtherVersionsAreRead) {
  using namespace std::string_literals;
  EXPECT_EQ(encode(Report{JobKey{5}, 1}), "\x0d\0\0\0\x0a\x02\x07\0\0\0\0\0\0\0\0\0\0"s);
  const Report older = must(decode<Report>("\x01\0\0\0\x0a"s));
  EXPECT_EQ(std::pair(number_of(older.job), older.restarts), std::pair(int64_t{5}, 0));
  EXPECT_EQ(must(decode<Report>("\x09\0\0\0\x0a\x02\0\0\0\0new"s)).restarts, 1);
}

Machine machine_with(std::vector<Device> devices) {
  return {.name = "n", .cpus = 96, .memory = Bytes::gib(512), .devices = std::move(devices)};
}

TEST(Inventory, AnApusMemoryIsCountedOnce) {
  const Device apu{.vendor = "amd", .pci_id = "1002:74a0", .memory = Bytes::gib(128), .simds = 912};
  const Cluster cluster = must(make_inventory({machine_with({apu, apu, apu, apu})})).cluster;
  const Hardware& hardware = *cluster.nodes[0].hardware;
  EXPECT_EQ(hardware.memory, Bytes::gib(512));
  EXPECT_EQ(usage_on(must(try_request("-G1")), hardware, cluster.partitions[0], 1, 1).memory,
            Bytes::gib(128));
}

TEST(Discovery, ASuperchipsHbmIsNotHostMemory) {
  EXPECT_EQ(host_memory(
                Bytes::gib(576), {{.vendor = "nvidia", .name = "NVIDIA GH200 480GB"}}, catalogue(),
                mock_folder("numa", {{"node0/cpulist", "0-71\n"},
                                     {"node0/meminfo", "Node 0 MemTotal:   503316480 kB\n"},
                                     {"node1/cpulist", "\n"},
                                     {"node1/meminfo", "Node 1 MemTotal:   100663296 kB\n"}})),
            Bytes::gib(480));
}

TEST(Discovery, AMigSliceHasItsCardsFileAndItsOwnCapabilities) {
  std::vector<Device> devices = {{.selector = "MIG-a", .card = "GPU-1"},
                                 {.selector = "MIG-b", .card = "GPU-1"}};
  const std::string report =
      "\nGPU 0000:09\n    MIG Device\n  GPU Instance ID : 2\n  Compute Instance ID : 0\n    MIG "
      "Device\n"
      "  GPU Instance ID : 9\n  Compute Instance ID : 1\n  GPU UUID : GPU-1\n  Minor Number : 3\n";
  add_nvidia_files(devices, report,
                   mock_folder("caps", {{"gpu3/mig/gi9/access", "DeviceFileMinor: 84\n"},
                                        {"gpu3/mig/gi9/ci1/access", "DeviceFileMinor: 86\n"}}));
  EXPECT_THAT(devices[1].files, ElementsAre("/dev/nvidia3", "/dev/nvidia-caps/nvidia-cap84",
                                            "/dev/nvidia-caps/nvidia-cap86"));
}

TEST(Discovery, AmdProcessesAndErrorsAreRead) {
  const GpuReading reading = read_gpus(
      {{.vendor = "amd", .card = "77", .files = {"/dev/dri/renderD129"}}},
      mock_folder("class", {{"kfd/kfd/proc/41/vram_77", "1073741824\n"},
                            {"kfd/kfd/proc/42/vram_77", "4096\n"},
                            {"drm/renderD129/device/ras/umc_err_count", "ue: 2\nce: 9\n"}}));
  ASSERT_EQ(reading.processes.size(), 1U);
  EXPECT_EQ(std::pair(reading.processes[0].pid, reading.processes[0].memory),
            std::pair(41, Bytes::gib(1)));
  EXPECT_EQ(reading.ecc_errors.at("77"), 2);
}

TEST(Environment, EachVendorGetsItsOwnVariableAndNoOther) {
  const auto visible = [](const Surroundings& where, const std::string& vendor,
                          const std::string& selector) {
    Assignment job{.where = where};
    job.job.run.nodes = {{.gpus = {{.number = 3, .vendor = vendor, .selector = selector}}}};
    Strings lines =
        script_environment(job, {}, {"HIP_VISIBLE_DEVICES=1", "CUDA_VISIBLE_DEVICES=0"});
    std::erase_if(lines, [](const std::string& line) {
      return !line.contains("VISIBLE") && !line.contains("MASK");
    });
    return lines;
  };
  EXPECT_THAT(visible({.real_vendors = {"amd", "nvidia"}}, "amd", "3"),
              ElementsAre("ROCR_VISIBLE_DEVICES=3"));
  EXPECT_THAT(visible({.real_vendors = {"amd"}, .cgroups = {.devices = "/x"}}, "amd", "3"),
              ElementsAre("ROCR_VISIBLE_DEVICES=0"));
  EXPECT_THAT(visible({.real_vendors = {"intel"}}, "intel", "3"),
              ElementsAre("ZE_AFFINITY_MASK=3"));
  EXPECT_THAT(visible({.real_vendors = {"nvidia"}}, "nvidia", "GPU-a"),
              ElementsAre("CUDA_VISIBLE_DEVICES=GPU-a"));
  EXPECT_THAT(visible({.real_vendors = {"amd", "nvidia"}}, "nvidia", "GPU-a"),
              ElementsAre("ROCR_VISIBLE_DEVICES=-1", "CUDA_VISIBLE_DEVICES=GPU-a"));
}

}  // namespace
}  // namespace hetq
