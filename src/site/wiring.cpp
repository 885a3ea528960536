#include "site/wiring.hpp"

#include <fmt/format.h>
#include <sched.h>

#include "sys/file.hpp"

namespace hetq {
namespace {

Strings words_of(std::string_view line) {
  std::string text(line);
  std::ranges::replace_if(text, is_space, ' ');
  Strings words;
  for (const std::string_view word : split(text, ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

std::string capability_file(const std::string& folder) {
  const std::string text = read_file(folder + "/access").value_or("");
  return fmt::format("/dev/nvidia-caps/nvidia-cap{}", property(text, "DeviceFileMinor", ':'));
}

}  // namespace

std::vector<int> parse_cpu_list(std::string_view text) {
  std::vector<int> cpus;
  for (const std::string_view item : split(text, ',')) {
    const auto [from, to] = cut(item, '-');
    const auto first = to_integer(from);
    const auto last = to.empty() ? first : to_integer(to);
    if (!first || !last) return {};
    for (int64_t cpu = *first; cpu <= *last && cpu < CPU_SETSIZE; ++cpu)
      cpus.push_back(static_cast<int>(cpu));
  }
  std::ranges::sort(cpus);
  return cpus;
}

std::vector<int> usable_cpus() {
  cpu_set_t left;
  CPU_ZERO(&left);
  sched_getaffinity(0, sizeof left, &left);
  std::vector<int> cpus;
  for (size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &left) == 0) continue;
    std::vector<int> core = parse_cpu_list(first_line_of(
        fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)));
    add_unique(core, static_cast<int>(cpu));
    for (const int thread : core) {
      if (CPU_ISSET(static_cast<size_t>(thread), &left) != 0) cpus.push_back(thread);
      CPU_CLR(static_cast<size_t>(thread), &left);
    }
  }
  return cpus;
}

void add_nvidia_topology(std::vector<Device>& devices, const Strings& cards,
                         std::string_view matrix) {
  for (const std::string_view line : split(matrix, '\n')) {
    const Strings words = words_of(line);
    // The title line has no X, which stands where a row meets its own column.
    if (!contains(words, "X") || !words[0].starts_with("GPU")) continue;
    const auto row = to_integer(std::string_view(words[0]).substr(3));
    if (!(row >= 0) || *row >= std::ssize(cards)) continue;
    Device wired;
    for (size_t column = 1; column < words.size() && wired.near_cpus.empty(); ++column) {
      if (column <= cards.size() && words[column].starts_with("NV"))
        wired.peers.push_back(cards[column - 1]);
      wired.near_cpus = parse_cpu_list(words[column]);
    }
    for (Device& device : devices) {
      if (device.card != cards[static_cast<size_t>(*row)]) continue;
      device.near_cpus = wired.near_cpus;
      if (device.selector == device.card) device.peers = wired.peers;  // A MIG slice has no links.
    }
  }
}

std::vector<Device> cards_in_topology(std::string_view matrix) {
  constexpr size_t kMostCards = 256;
  Strings cards;
  std::vector<Device> devices;
  while (cards.size() < kMostCards && matrix.contains(fmt::format("\nGPU{}", cards.size()))) {
    cards.push_back(std::to_string(cards.size()));
    devices.push_back({.vendor = "nvidia", .selector = cards.back(), .card = cards.back()});
  }
  add_nvidia_topology(devices, cards, matrix);
  return devices;
}

void add_nvidia_files(std::vector<Device>& devices, std::string_view report,
                      const std::string& capabilities) {
  for (const std::string_view section : split(report, "\nGPU ")) {
    const std::string_view card = property(section, "GPU UUID", ':');
    const std::string_view minor = property(section, "Minor Number", ':');
    if (!to_integer(minor)) continue;
    const auto slices = split(section, "MIG Device\n");
    size_t slice = 0;
    for (Device& device : devices) {
      if (device.card != card) continue;
      device.files = {fmt::format("/dev/nvidia{}", minor)};
      if (device.selector == device.card || ++slice >= slices.size()) continue;
      const std::string instance = fmt::format("{}/gpu{}/mig/gi{}", capabilities, minor,
                                               property(slices[slice], "GPU Instance ID", ':'));
      device.files.push_back(capability_file(instance));
      device.files.push_back(capability_file(
          fmt::format("{}/ci{}", instance, property(slices[slice], "Compute Instance ID", ':'))));
    }
  }
}

}  // namespace hetq
