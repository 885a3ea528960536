// A capture is a folder with what a host's tools and kernel said of its hardware. Discovery always
// reads one, so a host that is reached by ssh needs no hetq, and every reading can be replayed.
#pragma once

#include "sys/ssh.hpp"

namespace hetq {

/// The files of a capture, beside parts of sys/ and proc/. Any may be missing.
namespace captured {
inline constexpr const char* kHostName = "/hostname.txt";
inline constexpr const char* kLscpu = "/lscpu.txt";
inline constexpr const char* kCpuTable = "/lscpu-p.txt";
inline constexpr const char* kHwloc = "/hwloc.xml";
inline constexpr const char* kPci = "/pci.txt";
inline constexpr const char* kNvidiaTable = "/query-gpu.csv";
inline constexpr const char* kNvidiaListing = "/L.txt";
inline constexpr const char* kNvidiaTopology = "/topo-m.txt";
inline constexpr const char* kNvidiaReport = "/q.txt";
inline constexpr const char* kXpuSmi = "/xpu-smi.json";
inline constexpr const char* kProblems = "/problems.txt";  ///< A line for each driver that failed.
inline constexpr const char* kKfd = "/sys/class/kfd/kfd/topology";
}  // namespace captured

/// Of this machine where `ssh` is null. `folder` must be empty or missing.
Status take_capture(const Ssh* ssh, const std::string& folder);

/// The folder to read for what a user names: a capture, one of its files, a KFD topology, or a
/// tar.gz of any of these. It is laid out in `scratch` where need be.
Result<std::string> open_capture(const std::string& path, const std::string& scratch);

}  // namespace hetq
