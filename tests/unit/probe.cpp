// Prints what hetq reads from a file, for tests that compare it with what Slurm or a driver says.
//
//   hetq_probe script FILE    each component's options, as "component<TAB>name<TAB>value"
//   hetq_probe kfd FOLDER     the AMD GPUs in a captured topology, as
//   "selector<TAB>model<TAB>links" hetq_probe topo FILE      each GPU in `nvidia-smi topo -m`, as
//   "links<TAB>near CPUs"
#include <fmt/format.h>

#include "app/read_submission.hpp"
#include "match/shape.hpp"
#include "site/catalogue_file.hpp"
#include "site/discover.hpp"
#include "site/wiring.hpp"
#include "slurmtext/control_text.hpp"
#include "slurmtext/request_text.hpp"
#include "sys/file.hpp"

namespace hetq {
namespace {

Status print_script(const std::string& path) {
  const Submission submission = HETQ_TRY(read_submission(Purpose::kSubmit, {path}));
  for (size_t i = 0; i < submission.components.size(); ++i) {
    HETQ_TRY(check_counts(submission.requests[i]));
    for (const Setting& setting : submission.components[i]) {
      if (!setting.known) return unknown_option(setting, job_option_rules(submission.command));
      fmt::print("{}\t{}\t{}\n", i, setting.name, setting.value);
    }
    for (const std::string& flag : request_flags(submission.requests[i])) {
      fmt::print("{}\t{}\t{}\n", i, cut(flag, '=').first, cut(flag, '=').second);
    }
  }
  return {};
}

Status print_kfd(const std::string& path) {
  const auto catalogue = HETQ_TRY(builtin_catalogue());
  for (const Device& device : read_amd_devices(path, "")) {
    fmt::print("{}\t{}\t{}\n", device.selector, identify_device(device, *catalogue).name,
               device.peers.size());
  }
  return {};
}

Status print_topology(const std::string& path) {
  const std::string matrix = HETQ_TRY(read_file(path));
  Strings cards;
  std::vector<Device> devices;
  while (has_text(matrix, fmt::format("\nGPU{}", cards.size()))) {
    cards.push_back(std::to_string(cards.size()));
    devices.push_back({.selector = cards.back(), .card = cards.back()});
  }
  add_nvidia_topology(devices, cards, matrix);
  for (const Device& device : devices)
    fmt::print("{}\t{}\n", join(device.peers, ","), fold_ranges(device.near_cpus));
  return {};
}

}  // namespace
}  // namespace hetq

int main(int argc, char** argv) {
  const hetq::Strings words(argv, argv + argc);
  if (words.size() != 3) return 2;
  auto* print = words[1] == "kfd" ? hetq::print_kfd : hetq::print_script;
  if (words[1] == "topo") print = hetq::print_topology;
  const hetq::Status done = print(words[2]);
  if (!done) fmt::print(stderr, "{}\n", hetq::describe(done.error()));
  return done ? 0 : 2;
}
