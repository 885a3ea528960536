#include "site/capture.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "site/discover.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

constexpr const char* kKernelFiles =
    "grep -sH '' /proc/meminfo /proc/driver/nvidia/version"
    " /proc/driver/nvidia/capabilities/gpu*/mig/gi*/access"
    " /proc/driver/nvidia/capabilities/gpu*/mig/gi*/ci*/access"
    " /sys/devices/system/node/node*/cpulist /sys/devices/system/node/node*/meminfo"
    " /sys/class/infiniband/*/ports/*/state /sys/class/infiniband/*/ports/*/link_layer"
    " /sys/class/drm/card*/device/vendor /sys/class/drm/card*/device/device"
    " /sys/class/drm/card*/device/local_cpulist /sys/class/drm/card*/device/drm/render*/dev"
    " /sys/class/kfd/kfd/topology/nodes/*/gpu_id /sys/class/kfd/kfd/topology/nodes/*/properties"
    " /sys/class/kfd/kfd/topology/nodes/*/mem_banks/*/properties"
    " /sys/class/kfd/kfd/topology/nodes/*/io_links/*/properties"
    " /sys/module/amdgpu/version /sys/module/kvm_amd/parameters/sev_snp"
    " /sys/module/kvm_intel/parameters/tdx";

Status save(const std::string& path, std::string_view text) {
  HETQ_TRY(make_private_folder(parent_folder(path)));
  return text.empty() ? Status() : replace_file(path, text, 0666);
}

/// From grep's "path:line". The host is not trusted to name files outside the folder.
Status unpack_lines(std::string_view lines, const std::string& folder) {
  std::map<std::string_view, std::string> files;
  for (const std::string_view line : split(lines, '\n')) {
    const auto [path, content] = cut(line, ':');
    if ((path.starts_with("/sys/") || path.starts_with("/proc/")) && !path.contains(".."))
      files[path].append(content).push_back('\n');
  }
  for (const auto& [path, text] : files) HETQ_TRY(save(folder + std::string(path), text));
  return {};
}

Status capture_nvidia(const CommandRunner& run, const std::string& folder) {
  const Result<NvidiaReports> reports = ask_nvidia_smi(run, true);
  if (!reports) return save(folder + captured::kProblems, reports.error().cause + "\n");
  for (const auto& [name, text] : {std::pair(captured::kNvidiaTable, &reports->table),
                                   {captured::kNvidiaListing, &reports->listing},
                                   {captured::kNvidiaTopology, &reports->topology},
                                   {captured::kNvidiaReport, &reports->details}})
    HETQ_TRY(save(folder + name, *text));
  return {};
}

/// The folder, or one that it wraps; empty if there is none.
std::string find_below(std::string folder,
                       const std::function<bool(const std::string&)>& is_wanted) {
  constexpr int kMostLevels = 6;
  for (int level = 0; level < kMostLevels; ++level) {
    if (is_wanted(folder)) return folder;
    Strings inside = list_folder(folder);
    std::erase_if(inside,
                  [&](const std::string& name) { return !is_folder(join({folder, name}, "/")); });
    if (inside.size() != 1) break;
    folder += "/" + inside[0];
  }
  return "";
}

bool is_kfd_topology(const std::string& folder) { return is_folder(folder + "/nodes"); }

bool is_capture(const std::string& folder) {
  const auto names = {captured::kLscpu,          captured::kHwloc,  captured::kNvidiaTable,
                      captured::kNvidiaTopology, captured::kXpuSmi, captured::kKfd};
  return std::ranges::any_of(names, [&](const char* name) { return path_exists(folder + name); });
}

Failure not_a_capture(const std::string& path) {
  return at(path, bad_input("this is not a capture of a host's hardware",
                            "Give a folder from `hetq discover --save`, hwloc's XML, a KFD "
                            "topology, or output of nvidia-smi or xpu-smi."));
}

const char* name_for_content(std::string_view text) {
  if (text.contains("<topology")) return captured::kHwloc;
  if (text.contains("\"device_list\"")) return captured::kXpuSmi;
  if (cut(text, '\n').first.contains("uuid")) return captured::kNvidiaTable;
  return text.contains("\nGPU0") ? captured::kNvidiaTopology : nullptr;
}

}  // namespace

Status take_capture(const Ssh* ssh, const std::string& folder) {
  static constexpr Duration kTimeout{60};
  const CommandRunner run = [ssh](std::vector<Command> commands) {
    for (Command& command : commands) {
      // A missing tool then has an exit status, here as there.
      command.argv.insert(command.argv.begin(), {"env", "LC_ALL=C"});
      command.environment = current_environment();
      // There they run one after another.
      if (ssh != nullptr || command.timeout == kForever) command.timeout = kTimeout;
    }
    return ssh != nullptr ? ssh->run(commands) : run_commands(commands);
  };
  const std::vector<std::pair<const char*, Strings>> questions = {
      {nullptr, {"sh", "-c", kKernelFiles}},
      {nullptr, {"sh", "-c", "command -v nvidia-smi"}},
      {captured::kHostName, {"uname", "-n"}},
      {captured::kLscpu, {"lscpu"}},
      {captured::kCpuTable, {"lscpu", "-p=CPU,CORE,SOCKET"}},
      // With I/O objects, hwloc would load the GPU drivers' libraries, and hang where they do.
      {captured::kHwloc, {"lstopo-no-graphics", "--whole-system", "--no-io", "--of", "xml"}},
      {captured::kPci,
       {"sh", "-c",
        "grep -sH -e ^DRIVER= -e ^PCI_CLASS= -e ^PCI_ID= /sys/bus/pci/devices/*/uevent"}}};
  std::vector<Command> commands;
  for (const auto& question : questions) commands.push_back({question.second});
  const std::vector<CommandOutput> answers = HETQ_TRY(run(commands));
  if (answers[0].timed_out)
    return engine_failure("reading /sys hangs, as it does when a driver has", "");
  HETQ_TRY(unpack_lines(answers[0].out, folder));
  for (size_t i = 0; i < questions.size(); ++i) {
    if (questions[i].first != nullptr && answers[i].status == 0)
      HETQ_TRY(save(folder + questions[i].first, answers[i].out));
  }
  return answers[1].status == 0 ? capture_nvidia(run, folder) : Status();
}

Result<std::string> open_capture(const std::string& path, const std::string& scratch) {
  std::string folder = path;
  if (!is_folder(path)) {
    const std::string text = HETQ_TRY(read_file(path));
    if (const char* name = text.starts_with("\x1f\x8b") ? nullptr : name_for_content(text)) {
      HETQ_TRY(save(scratch + name, without_bom(text)));
      return scratch;
    }
    folder = scratch + "/unpacked";
    HETQ_TRY(make_private_folder(folder));
    constexpr Duration kTimeout{30};
    const Strings tar = {"tar", "--no-same-owner", "-C", folder, "-xzf", "-"};
    if (HETQ_TRY(run_command({tar, current_environment(), text, kTimeout})).status != 0)
      return not_a_capture(path);
  }
  if (std::string found = find_below(folder, is_capture); !found.empty()) return found;
  const std::string topology = find_below(folder, is_kfd_topology);
  if (topology.empty()) return not_a_capture(path);
  HETQ_TRY(make_private_folder(parent_folder(scratch + captured::kKfd)));
  if (symlink(real_path(topology).c_str(), (scratch + captured::kKfd).c_str()) != 0)
    return os_failure("make a link in " + scratch);
  return scratch;
}

}  // namespace hetq
