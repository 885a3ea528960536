#include "engine/compose/fabric.hpp"

#include <fmt/format.h>

#include <thread>

#include "sys/host.hpp"
#include "sys/process.hpp"

namespace hetq {

Result<std::string> PoolFabric::call(Strings command, const Strings& words,
                                     const std::string& input) const {
  const std::string what = fmt::format(
      "`{} {}`", base_name(command.front()),
      join({words.begin(),
            words.begin() + std::min<ptrdiff_t>(std::ssize(words), input.empty() ? 3 : 2)},
           " "));
  command.insert(command.end(), words.begin(), words.end());
  Strings environment = current_environment();
  set_variable(environment, "HETQ_POOL", pool_.name);
  const CommandOutput output = HETQ_TRY(run_command({command, environment, input, pool_.timeout}));
  if (output.timed_out)
    return engine_failure(fmt::format("{} took over {}", what, duration_words(pool_.timeout)), "");
  if (output.status == 0) return output.out;
  return engine_failure(
      fmt::format("{} failed: {}", what,
                  trim(output.err).empty() ? fmt::format("status {}", output.status)
                                           : trim(output.err).substr(0, 500)),
      "");
}

Result<std::string> PoolFabric::ask_fabric(const Strings& words) const {
  if (pool_.redfish.empty()) return call(pool_.command, words);
  const std::string program = installed_part({"hetq-redfish", "../libexec/hetq/hetq-redfish"});
  if (program.empty())
    return engine_failure("hetq-redfish is not installed beside hetq", "Install all of hetq.");
  return call({program, "--url=" + pool_.redfish, "--credentials=" + pool_.credentials,
               "--ca-file=" + pool_.ca_file, "--zone=" + pool_.zone},
              words);
}

Result<bool> PoolFabric::await(const std::function<Result<bool>()>& ready) const {
  using std::chrono::milliseconds;
  const auto deadline = std::chrono::steady_clock::now() + pool_.timeout;
  for (milliseconds pause(20); !HETQ_TRY(ready());
       pause = std::min(pause * 3 / 2, milliseconds(3000))) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

Result<PoolFabric::Places> PoolFabric::places() const {
  Places found;
  const auto settled = [&]() -> Result<bool> {
    found.clear();
    const std::string text = HETQ_TRY(ask_fabric({"list"}));
    for (const std::string_view whole : split(text, '\n')) {
      const std::string_view line = trim(whole);
      if (line.empty()) continue;
      const size_t gap = std::min(line.find_first_of(" \t"), line.size());
      const std::string_view host = trim(line.substr(gap));
      if (host.empty() || line.starts_with('-') ||
          !found.emplace(line.substr(0, gap), host == "-" ? "" : host).second)
        return engine_failure(
            fmt::format("the fabric's list has the line '{}'", line.substr(0, 200)),
            "Print each GPU once, as GPU HOST, with - for no host.");
    }
    return std::ranges::none_of(found, [](const auto& each) { return each.second == "?"; });
  };
  if (!HETQ_TRY(await(settled)))
    return engine_failure("a GPU is still in transit", "Look at the fabric's tasks.");
  const auto is_ours = [&](const auto& each) {
    return each.second.empty() || contains(pool_.hosts, each.second);
  };
  const auto ours = std::ranges::count_if(found, is_ours);
  // Neither may pass for a layout: the first would take other pools' GPUs, the second empty the
  // hosts.
  if ((pool_.gpus > 0 && ours > pool_.gpus) || ours == 0)
    return engine_failure(fmt::format("the fabric shows {} for the pool, which has {}",
                                      counted(ours, "GPU"), pool_.gpus),
                          "Check the pool's gpus, its zone, and the names of its hosts.");
  std::erase_if(found, std::not_fn(is_ours));
  return found;
}

Result<Layout> PoolFabric::layout() const {
  Layout counts = {{"", 0}};
  for (const std::string& host : pool_.hosts) counts[host] = 0;
  for (const auto& [gpu, host] : HETQ_TRY(places())) ++counts[host];
  return counts;
}

Status PoolFabric::move_to(const Layout& target,
                           const std::function<void(std::string_view)>& say) const {
  Places now = HETQ_TRY(places());
  const auto held_by = [&](const std::string& host) {
    return std::ranges::count(now, host, &Places::value_type::second);
  };
  for (auto& [gpu, host] : now) {
    if (!target.contains(host) || held_by(host) <= target.at(host)) continue;
    say(fmt::format("detaching {} from {}", gpu, host));
    HETQ_TRY(ask_fabric({"detach", gpu, std::exchange(host, "")}));
  }
  for (const auto& [host, count] : target) {
    for (auto& [gpu, holder] : now) {
      if (!holder.empty() || held_by(host) >= count) continue;
      say(fmt::format("attaching {} to {}", gpu, host));
      HETQ_TRY(ask_fabric({"attach", gpu, holder = host}));
    }
  }
  now = HETQ_TRY(places());
  for (const auto& [host, count] : target) {
    if (held_by(host) != count)
      return engine_failure(fmt::format("the fabric shows {} on {}, and not {}",
                                        counted(held_by(host), "GPU"), host, count),
                            "");
  }
  return {};
}

Status PoolFabric::release(const std::string& host) const {
  return call(pool_.host_command, {"release", host}).transform([](const std::string&) {});
}

Status PoolFabric::verify(const std::string& host, int gpus) const {
  std::string seen;
  const auto agrees = [&]() -> Result<bool> {
    seen = trim(HETQ_TRY(call(pool_.host_command, {"count", host})));
    return to_integer(seen) == gpus;
  };
  if (HETQ_TRY(await(agrees))) return {};
  return engine_failure(
      fmt::format("{} sees {} of its {}", host, seen.substr(0, 40), counted(gpus, "GPU")), "");
}

Status PoolFabric::register_host(const std::string& host, const std::string& node_conf,
                                 const std::string& gres_conf) const {
  return call(pool_.host_command, {"register", host, node_conf}, gres_conf)
      .transform([](const std::string&) {});
}

bool PoolFabric::in_use(const std::string& host) const {
  return trim(call(pool_.host_command, {"busy", host}).value_or("")) != "no";
}

}  // namespace hetq
