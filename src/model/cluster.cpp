#include "model/cluster.hpp"

#include <fmt/format.h>

#include <set>

namespace hetq {

int Hardware::gpu_count() const {
  int total = 0;
  for (const GpuSet& set : gpus) total += set.count;
  return total;
}

size_t Hardware::set_of(int gpu) const {
  size_t set = 0;
  while (gpu >= gpus[set].count) gpu -= gpus[set++].count;
  return set;
}

int Node::free_gpus(size_t set) const {
  if (state != NodeState::kUp) return 0;
  return std::max(0, gpus_in(set) - (set < used.gpus.size() ? used.gpus[set] : 0));
}

std::string_view Node::state_word() const {
  switch (state) {
    case NodeState::kDraining: return "draining";
    case NodeState::kDown: return "down";
    case NodeState::kDead: return "dead";
    case NodeState::kUp: break;
  }
  if (used.cpus == 0) return "idle";
  return used.cpus < hardware->cpus ? "mixed" : "allocated";
}

Status check_reservation(const Reservation& reservation, Time now) {
  const auto plain = [](char c) {
    return is_letter(c) || is_digit(c) || contains(std::string_view("._-"), c);
  };
  if (reservation.name.empty() || !std::ranges::all_of(reservation.name, plain)) {
    return bad_input(fmt::format("'{}' is not a name for a reservation", reservation.name),
                     "Use letters, digits, dots, _ and -.");
  }
  if (reservation.users.empty() && reservation.accounts.empty())
    return bad_input("the reservation is for nobody", "Name users or accounts.");
  if (reservation.end <= std::max(reservation.start, now) || reservation.gpus < 0)
    return bad_input("the reservation would end before it begins, or has ended",
                     "Give a later end.");
  return {};
}

std::string_view setting_of(const SlurmSettings& settings, std::string_view key) {
  for (const auto& [name, value] : settings) {
    if (same_key(name, key)) return value;
  }
  return "";
}

bool AccessList::admits(std::string_view name) const {
  return allowed.empty() ? !contains(denied, name) : contains(allowed, name);
}

const Partition* Cluster::find_partition(std::string_view wanted) const {
  const auto found = std::ranges::find(partitions, wanted, &Partition::name);
  return found == partitions.end() ? nullptr : &*found;
}

const Partition* Cluster::default_partition() const {
  const auto found = std::ranges::find_if(partitions, &Partition::is_default);
  return found == partitions.end() ? nullptr : &*found;
}

const UserLimit& Cluster::limit_for(std::string_view person) const {
  static const UserLimit none;
  const UserLimit* general = &none;
  for (const UserLimit& limit : limits) {
    if (contains(limit.users, person)) return limit;
    if (limit.users.empty()) general = &limit;
  }
  return *general;
}

User Cluster::user_named(const std::string& person) const {
  User holder{.name = person};
  for (const Account& account : accounts) {
    if (account.users.empty() || contains(account.users, person))
      holder.accounts.push_back(account);
  }
  if (!holder.accounts.empty()) holder.default_account = holder.accounts.front().name;
  return holder;
}

std::vector<const Hardware*> Cluster::hardware_classes() const {
  std::set<const Hardware*> seen;
  std::vector<const Hardware*> classes;
  for (const Node& node : nodes) {
    if (seen.insert(node.hardware.get()).second) classes.push_back(node.hardware.get());
  }
  return classes;
}

std::vector<const GpuModel*> Cluster::gpu_models() const {
  std::vector<const GpuModel*> models;
  for (const Hardware* hardware : hardware_classes()) {
    for (const GpuSet& set : hardware->gpus) add_unique(models, set.model.get());
  }
  return models;
}

std::shared_ptr<const TagCounts> Cluster::tag_counts() const {
  if (counted_tags) return counted_tags;
  std::map<std::string_view, size_t> counts;
  for (const Hardware* hardware : hardware_classes()) {
    for (const std::string& tag : hardware->tags) ++counts[tag];
  }
  return std::make_shared<const TagCounts>(counts.begin(), counts.end());
}

Strings Cluster::tags() const {
  const auto counts = tag_counts();
  Strings names;
  names.reserve(counts->size());
  for (const auto& entry : *counts) names.push_back(entry.first);
  return names;
}

std::map<std::string_view, size_t> Cluster::node_index() const {
  std::map<std::string_view, size_t> index;
  for (size_t i = 0; i < nodes.size(); ++i) index.emplace_hint(index.end(), nodes[i].name, i);
  return index;
}

Strings Cluster::node_names(const std::vector<size_t>& indices) const {
  Strings names;
  for (const size_t index : indices) names.push_back(nodes[index].name);
  return names;
}

std::vector<std::vector<const Partition*>> Cluster::partitions_by_node() const {
  std::vector<std::vector<const Partition*>> holders(nodes.size());
  for (const Partition& partition : partitions) {
    for (const size_t node : partition.nodes) holders[node].push_back(&partition);
  }
  return holders;
}

void change_hardware(Cluster& cluster, const std::function<void(Hardware&)>& change) {
  std::map<std::shared_ptr<const Hardware>, std::shared_ptr<const Hardware>> done;
  for (Node& node : cluster.nodes) {
    auto& changed = done[node.hardware];
    if (!changed) {
      Hardware hardware = *node.hardware;
      change(hardware);
      changed = std::make_shared<const Hardware>(std::move(hardware));
    }
    node.hardware = changed;
  }
}

}  // namespace hetq
