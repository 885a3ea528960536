#include "sys/process_table.hpp"

#include <fmt/format.h>

#include "sys/file.hpp"

namespace hetq {

std::optional<ProcessInfo> process_info(pid_t pid) {
  const std::string text = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  const auto first_number = [&](std::string_view key) {
    return to_integer(cut(property(text, key, ':'), '\t').first).value_or(0);
  };
  // A process whose first thread has exited shows as a zombie while its others run on.
  const bool dead = property(text, "State", ':').starts_with('Z') && first_number("Threads") <= 1;
  if (text.empty() || dead) return std::nullopt;
  return ProcessInfo{
      pid, static_cast<pid_t>(first_number("PPid")), static_cast<pid_t>(first_number("NSsid")),
      static_cast<uid_t>(first_number("Uid")), std::string(property(text, "Name", ':'))};
}

ProcessTable::ProcessTable() {
  for (const std::string& name : list_folder("/proc")) {
    const auto pid = to_integer(name);
    if (const auto info = pid ? process_info(static_cast<pid_t>(*pid)) : std::nullopt)
      by_parent_.emplace(info->parent, *info);
  }
}

std::vector<pid_t> ProcessTable::below(pid_t root, const Test& spared) const {
  std::vector<pid_t> found = {root};
  // Numbers can be reused while /proc is read, so the size guards against a cycle.
  for (size_t i = 0; i < found.size() && i <= by_parent_.size(); ++i) {
    const auto [first, last] = by_parent_.equal_range(found[i]);
    for (auto child = first; child != last; ++child) {
      if (!spared || !spared(child->second)) found.push_back(child->second.pid);
    }
  }
  found.erase(found.begin());
  return found;
}

std::vector<pid_t> ProcessTable::in_session(pid_t session) const {
  std::vector<pid_t> found;
  for (const auto& entry : by_parent_) {
    if (entry.second.session == session) found.push_back(entry.second.pid);
  }
  return found;
}

}  // namespace hetq
