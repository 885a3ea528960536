#include "sys/cgroup.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/bpf.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cstring>

#include "sys/host.hpp"

namespace hetq {
namespace {

Status write_setting(const std::string& path, std::string_view value) {
  const Fd file = open_file(path, O_WRONLY);
  if (!file || !write_all(file.get(), value)) return os_failure("write " + path);
  return {};
}

/// This process's folder under a version 1 controller or, for an empty name, in version 2.
std::string own_folder(std::string_view controller) {
  const std::string groups = read_file("/proc/self/cgroup").value_or("");
  const std::string mounts = read_file("/proc/self/mountinfo").value_or("");
  for (const std::string_view line : split(groups, '\n')) {
    const auto [names, path] = cut(cut(line, ':').second, ':');
    if (path.empty() || !contains(split(names, ','), controller)) continue;
    for (const std::string_view mount : split(mounts, '\n')) {
      // id, parent, device, root, mount point, options..., type, source, options
      const auto fields = split(mount, ' ');
      if (fields.size() < 10 || !path.starts_with(fields[3])) continue;
      const std::string_view type = fields[fields.size() - 3];
      const bool mounted =
          controller.empty() ? type == "cgroup2"
                             : type == "cgroup" && contains(split(fields.back(), ','), controller);
      if (mounted)
        return real_path(fmt::format("{}/{}/.", fields[4], path.substr(fields[3].size())));
    }
  }
  return "";
}

/// Version 2 has no list of devices: it asks a small program, which here refuses the denied ones.
Status attach_device_filter(const std::string& folder, const std::vector<dev_t>& denied) {
  const auto load = [](uint8_t target, int16_t offset) {
    return bpf_insn{BPF_LDX | BPF_MEM | BPF_W, static_cast<uint8_t>(target & 0xF), BPF_REG_1,
                    offset, 0};
  };
  const auto skip_unless = [](uint8_t source, unsigned value, int16_t count) {
    return bpf_insn{BPF_JMP | BPF_JNE | BPF_K, static_cast<uint8_t>(source & 0xF), 0, count,
                    static_cast<int32_t>(value)};
  };
  const auto answer = [](int32_t allowed) {
    return bpf_insn{BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, allowed};
  };
  const bpf_insn leave{BPF_JMP | BPF_EXIT};
  std::vector<bpf_insn> code = {load(BPF_REG_2, offsetof(bpf_cgroup_dev_ctx, access_type)),
                                {BPF_ALU | BPF_AND | BPF_K, BPF_REG_2, 0, 0, 0xFFFF},
                                load(BPF_REG_3, offsetof(bpf_cgroup_dev_ctx, major)),
                                load(BPF_REG_4, offsetof(bpf_cgroup_dev_ctx, minor))};
  for (const dev_t device : denied) {
    code.insert(code.end(), {skip_unless(BPF_REG_2, BPF_DEVCG_DEV_CHAR, 4),
                             skip_unless(BPF_REG_3, major(device), 3),
                             skip_unless(BPF_REG_4, minor(device), 2), answer(0), leave});
  }
  code.insert(code.end(), {answer(1), leave});
  bpf_attr call;  // NOLINT(cppcoreguidelines-pro-type-member-init): all of the union must be zero.
  std::memset(&call, 0, sizeof call);
  call.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  call.insn_cnt = static_cast<uint32_t>(code.size());
  call.insns = reinterpret_cast<uintptr_t>(code.data());
  call.license = reinterpret_cast<uintptr_t>("MIT");
  const Fd program(static_cast<int>(syscall(SYS_bpf, BPF_PROG_LOAD, &call, sizeof call)));
  if (!program) return os_failure("load a device filter");
  const Fd group = open_file(folder, O_RDONLY | O_DIRECTORY);
  std::memset(&call, 0, sizeof call);
  call.target_fd = static_cast<uint32_t>(group.get());
  call.attach_bpf_fd = static_cast<uint32_t>(program.get());
  call.attach_type = BPF_CGROUP_DEVICE;
  call.attach_flags = BPF_F_ALLOW_MULTI;
  if (syscall(SYS_bpf, BPF_PROG_ATTACH, &call, sizeof call) != 0)
    return os_failure("attach a device filter to " + folder);
  return {};
}

Status deny_devices(const std::string& folder, const Strings& paths) {
  std::vector<dev_t> denied;
  for (const std::string& path : paths) {
    struct stat file{};
    if (stat(path.c_str(), &file) == 0 && S_ISCHR(file.st_mode)) denied.push_back(file.st_rdev);
  }
  if (denied.empty()) return {};
  if (!path_exists(folder + "/devices.deny")) return attach_device_filter(folder, denied);
  for (const dev_t device : denied)
    HETQ_TRY(write_setting(folder + "/devices.deny",
                           fmt::format("c {}:{} rwm", major(device), minor(device))));
  return {};
}

Status limit_memory(const std::string& folder, Bytes memory) {
  const bool first_version = path_exists(folder + "/memory.limit_in_bytes");
  const std::string size = std::to_string(memory.count());
  HETQ_TRY(
      write_setting(folder + (first_version ? "/memory.limit_in_bytes" : "/memory.max"), size));
  const std::string swap =
      folder + (first_version ? "/memory.memsw.limit_in_bytes" : "/memory.swap.max");
  return path_exists(swap) ? write_setting(swap, first_version ? size : "0") : Status();
}

bool works(const CgroupRoots& roots) {
  const Cgroup trial(roots, "hetq-trial-" + random_word());
  const bool made = trial.create(Bytes::gib(1), {"/dev/full"}).has_value();
  trial.remove();
  return made;
}

}  // namespace

CgroupRoots find_cgroup_roots() {
  // In version 2, a group that has processes cannot give controllers to groups below it.
  std::string unified = own_folder("");
  while (unified.ends_with('/')) unified.pop_back();
  if (path_exists(parent_folder(unified) + "/cgroup.procs")) unified = parent_folder(unified);
  CgroupRoots roots{own_folder("memory"), own_folder("devices")};
  if (roots.memory.empty() && !unified.empty()) {
    static_cast<void>(write_setting(unified + "/cgroup.subtree_control", "+memory"));
    roots.memory = unified;
  }
  if (roots.devices.empty()) roots.devices = unified;
  if (!works({.memory = roots.memory})) roots.memory.clear();
  if (!works({.devices = roots.devices})) roots.devices.clear();
  return roots;
}

Cgroup::Cgroup(const CgroupRoots& roots, const std::string& name)
    : memory_(roots.memory.empty() ? "" : roots.memory + "/" + name),
      devices_(roots.devices.empty() ? "" : roots.devices + "/" + name) {}

Strings Cgroup::folders() const {
  Strings all;
  for (const std::string& folder : {memory_, devices_}) {
    if (!folder.empty()) add_unique(all, folder);
  }
  return all;
}

Status Cgroup::create(Bytes memory, const Strings& denied_devices) const {
  for (const std::string& folder : folders()) {
    // Runtimes read their own limits there, so everyone may look.
    if (mkdir(folder.c_str(), 0755) != 0 || chmod(folder.c_str(), 0755) != 0)
      return os_failure("create " + folder);
  }
  if (!memory_.empty() && memory > Bytes()) HETQ_TRY(limit_memory(memory_, memory));
  return devices_.empty() ? Status() : deny_devices(devices_, denied_devices);
}

Status Cgroup::add(pid_t pid) const {
  for (const std::string& folder : folders())
    HETQ_TRY(write_setting(folder + "/cgroup.procs", std::to_string(pid)));
  return {};
}

void Cgroup::remove() const {
  for (const std::string& folder : folders()) rmdir(folder.c_str());
}

std::vector<pid_t> Cgroup::members() const {
  if (memory_.empty() && devices_.empty()) return {};
  const std::string text = read_file(folders().front() + "/cgroup.procs").value_or("");
  std::vector<pid_t> pids;
  for (const std::string_view line : split(text, '\n')) {
    if (const auto pid = to_integer(line); pid > 0) pids.push_back(static_cast<pid_t>(*pid));
  }
  return pids;
}

bool Cgroup::ran_out_of_memory() const {
  if (memory_.empty()) return false;
  return std::ranges::any_of(Strings{"/memory.events", "/memory.oom_control"}, [&](auto& name) {
    return to_integer(property(read_file(memory_ + name).value_or(""), "oom_kill", ' ')) > 0;
  });
}

}  // namespace hetq
