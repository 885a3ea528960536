#include "engine/local/daemon/upkeep.hpp"

#include <fmt/format.h>

#include <csignal>

#include "sys/host.hpp"
#include "sys/process_table.hpp"
#include "sys/users.hpp"

namespace hetq {
namespace {

Status check_operator(const Principal& caller) {
  if (caller.is_operator) return {};
  return at("operator",
            answer_no("only an operator may do that",
                      "Operators are root, and those that the site file names in `operators`."));
}

void record(Ledger& ledger, Outage outage) {
  std::erase_if(ledger.outages, [&](const Outage& old) {
    return old.node == outage.node && old.gpu == outage.gpu;
  });
  ledger.outages.push_back(std::move(outage));
}

/// The job that a process belongs to: the nearest above it that has a keeper or a client.
std::optional<JobKey> job_of_process(pid_t pid, const std::map<pid_t, JobKey>& roots) {
  for (auto process = process_info(pid); process; process = process_info(process->parent)) {
    if (const auto root = roots.find(process->pid); root != roots.end()) return root->second;
  }
  return std::nullopt;
}

std::string outsider_words(const GpuProcess& process) {
  const auto info = process_info(process.pid);
  if (!info) return fmt::format("used outside the queue by process {}", process.pid);
  return fmt::format("used outside the queue by {} ({}, process {})", user_name(info->uid),
                     info->name, process.pid);
}

bool overlap(const Reservation& a, const Reservation& b) {
  return a.start < b.end && b.start < a.end;
}

}  // namespace

Status Upkeep::load() {
  ledger_ = HETQ_TRY(queue_.table().store().ledger());
  apply();
  return {};
}

Status Upkeep::adopt(Ledger ledger) {
  const Time now = clock_now();
  std::erase_if(ledger.reservations,
                [&](const Booked& booked) { return booked.reservation.end <= now; });
  HETQ_TRY(queue_.table().store().save(ledger));
  ledger_ = std::move(ledger);
  apply();
  return {};
}

Result<std::vector<size_t>> Upkeep::find_nodes(const Strings& names) const {
  const Cluster& cluster = inventory_.cluster;
  if (names.empty() && cluster.nodes.size() > 1)
    return at("nodelist", bad_input("no node is named", "`hetq nodes` lists them."));
  if (names.empty()) return std::vector<size_t>{0};
  const auto index = cluster.node_index();
  std::set<size_t> nodes;
  for (const std::string& name : names) {
    const auto found = index.find(name);
    if (found != index.end()) {
      nodes.insert(found->second);
    } else if (name == "ALL" || (name == "localhost" && cluster.nodes.size() == 1)) {
      for (const Partition& partition : cluster.partitions)
        nodes.insert(partition.nodes.begin(), partition.nodes.end());
    } else {
      return at("nodelist",
                bad_input(fmt::format("there is no node '{}'", name), "`hetq nodes` lists them."));
    }
  }
  return std::vector(nodes.begin(), nodes.end());
}

Status Upkeep::set_service(const Principal& caller, const ServiceChange& change) {
  HETQ_TRY(check_operator(caller));
  Ledger ledger = ledger_;
  for (const size_t node : HETQ_TRY(find_nodes(change.nodes))) {
    Outage outage{inventory_.cluster.nodes[node].name,
                  "",
                  change.state,
                  change.reason,
                  caller.who.user,
                  clock_now()};
    if (change.gpus.empty()) record(ledger, outage);
    for (const std::string& name : change.gpus) {
      const std::vector<Unit>& units = inventory_.gpus[node];
      const auto unit = std::ranges::find_if(units, [&](const Unit& each) {
        return to_integer(name) ? each.number == to_integer(name) : each.device.selector == name;
      });
      if (unit == units.end()) {
        return bad_input(
            fmt::format("{} has no GPU '{}'", outage.node, name),
            fmt::format("It has {}, numbered from 0.", counted(std::ssize(units), "GPU")));
      }
      outage.gpu = unit->device.selector;
      record(ledger, outage);
    }
  }
  return adopt(std::move(ledger));
}

/// Of one model if that can be, and those that are idle and in service first.
Result<Strings> Upkeep::choose_gpus(size_t node, const Reservation& reservation) const {
  const std::string& name = inventory_.cluster.nodes[node].name;
  std::vector<Unit> units = inventory_.gpus[node];
  for (const Booked& other : ledger_.reservations) {
    const Strings& theirs = other.reservation.nodes;
    const auto position = static_cast<size_t>(std::ranges::find(theirs, name) - theirs.begin());
    if (!overlap(other.reservation, reservation) || position == theirs.size()) continue;
    std::erase_if(units, [&](const Unit& unit) {
      return contains(other.gpus[position], unit.device.selector);
    });
    if (reservation.gpus == 0 || other.reservation.gpus == 0 ||
        std::ssize(units) < reservation.gpus) {
      return at("overlap", answer_no(fmt::format("the reservation '{}' has that part of {} then",
                                                 other.reservation.name, name),
                                     "Choose another time, or fewer GPUs."));
    }
  }
  if (std::ssize(units) < reservation.gpus)
    return answer_no(fmt::format("{} has {}", name, counted(std::ssize(units), "GPU")),
                     "Reserve fewer.");
  const Hardware& hardware = *inventory_.cluster.nodes[node].hardware;
  const auto held =
      queue_.scheduler().timeline().occupancy(node, {reservation.start, reservation.end});
  std::ranges::stable_sort(units, {}, [&](const Unit& unit) {
    const int index = *inventory_.find_gpu(node, unit.device.selector);
    const size_t set = hardware.set_of(index);
    return std::tuple(hardware.gpus[set].count < reservation.gpus, set,
                      held && held->vram[static_cast<size_t>(index)] > Bytes());
  });
  if (reservation.gpus > 0) units.resize(static_cast<size_t>(reservation.gpus));
  Strings selectors;
  for (const Unit& unit : units) selectors.push_back(unit.device.selector);
  return selectors;
}

Result<Strings> Upkeep::reserve(const Principal& caller, Reservation reservation) {
  HETQ_TRY(check_operator(caller));
  const Time now = clock_now();
  HETQ_TRY(check_reservation(reservation, now));
  for (const Booked& other : ledger_.reservations) {
    if (other.reservation.name == reservation.name && other.reservation.end > now)
      return at("duplicate",
                bad_input(fmt::format("there is a reservation '{}' already", reservation.name),
                          "Delete it, or choose another name."));
  }
  const std::vector<size_t> nodes = HETQ_TRY(find_nodes(reservation.nodes));
  reservation.nodes = inventory_.cluster.node_names(nodes);
  Booked booked{reservation};
  int64_t in_the_way = 0;
  for (const size_t node : nodes) {
    const Strings& gpus = booked.gpus.emplace_back(HETQ_TRY(choose_gpus(node, reservation)));
    in_the_way +=
        std::ranges::count_if(queue_.scheduler().timeline().holds(node), [&](const Hold& hold) {
          const auto reserved = [&](int gpu) {
            return contains(gpus, inventory_.gpus[node][static_cast<size_t>(gpu)].device.selector);
          };
          return hold.kind == Hold::Kind::kRunning && hold.until > reservation.start &&
                 (reservation.gpus == 0 || std::ranges::any_of(hold.share.gpus, reserved));
        });
  }
  Ledger ledger = ledger_;
  ledger.reservations.push_back(std::move(booked));
  HETQ_TRY(adopt(std::move(ledger)));
  if (in_the_way == 0) return {};
  return Strings{fmt::format("{} that may still run then will not be ended for it",
                             counted(in_the_way, "job"))};
}

Status Upkeep::unreserve(const Principal& caller, const std::string& name) {
  HETQ_TRY(check_operator(caller));
  Ledger ledger = ledger_;
  if (std::erase_if(ledger.reservations,
                    [&](const Booked& booked) { return booked.reservation.name == name; }) == 0)
    return at("reservation", answer_no(fmt::format("there is no reservation '{}'", name),
                                       "`hetq reserve` lists them."));
  return adopt(std::move(ledger));
}

void Upkeep::apply() {
  Cluster& cluster = inventory_.cluster;
  for (size_t node = 0; node < cluster.nodes.size(); ++node) {
    Service service{service_of(node).state != NodeState::kUp};
    for (const auto& note : notes_on(node)) service.gpus_out.push_back(note.first);
    queue_.scheduler().set_service(node, std::move(service));
  }
  const auto index = cluster.node_index();
  std::vector<Booking> bookings;
  cluster.reservations.clear();
  for (const auto& [reservation, gpus] : ledger_.reservations) {
    cluster.reservations.push_back(reservation);
    Booking& booking =
        bookings.emplace_back(Booking{reservation.name, reservation.start, reservation.end});
    for (size_t i = 0; i < reservation.nodes.size(); ++i) {
      const auto node = index.find(reservation.nodes[i]);
      if (node == index.end()) continue;
      // Reserved GPUs come with their part of the CPUs and memory.
      const Hardware& hardware = *cluster.nodes[node->second].hardware;
      const int whole = std::max({1, hardware.gpu_count(), reservation.gpus});
      const int part = reservation.gpus > 0 ? reservation.gpus : whole;
      Share share{node->second, 0, hardware.cpus * part / whole,
                  Bytes::mib(hardware.memory.in_mib() * part / whole)};
      for (const std::string& selector : gpus[i]) {
        if (const auto gpu = inventory_.find_gpu(node->second, selector))
          share.gpus.push_back(*gpu);
      }
      booking.shares.push_back(std::move(share));
    }
  }
  queue_.scheduler().set_bookings(std::move(bookings));
}

const Outage* Upkeep::outage_of(size_t node, const std::string& gpu) const {
  const auto found = std::ranges::find_if(ledger_.outages, [&](const Outage& outage) {
    return outage.gpu == gpu && outage.node == inventory_.cluster.nodes[node].name;
  });
  return found != ledger_.outages.end() ? &*found : nullptr;
}

Outage Upkeep::service_of(size_t node) const {
  const Node& stated = inventory_.cluster.nodes[node];
  const Outage* decided = outage_of(node, "");
  return decided != nullptr ? *decided : Outage{stated.name, "", stated.state, stated.reason};
}

std::vector<std::pair<int, GpuNote>> Upkeep::notes_on(size_t node) const {
  std::vector<std::pair<int, GpuNote>> notes;
  for (int index = 0; index < std::ssize(inventory_.gpus[node]); ++index) {
    const Unit& unit = inventory_.gpus[node][static_cast<size_t>(index)];
    GpuNote note{inventory_.cluster.nodes[node].hardware->set_of(index), unit.number};
    const Outage* outage = outage_of(node, unit.device.selector);
    const auto outside = outside_.find(unit.device.card);
    note.drained = outage != nullptr && outage->state != NodeState::kUp;
    if (!note.drained && outside == outside_.end()) continue;
    note.reason = note.drained ? outage->reason : outside->second;
    notes.emplace_back(index, std::move(note));
  }
  return notes;
}

std::vector<NodeStatus> Upkeep::status() const {
  std::vector<NodeStatus> nodes;
  const Scheduler& scheduler = queue_.scheduler();
  const std::set<size_t> contended = scheduler.contended_nodes();
  for (size_t node = 0; node < inventory_.cluster.nodes.size(); ++node) {
    NodeStatus& status =
        nodes.emplace_back(NodeStatus{.service = service_of(node),
                                      .contended = contended.contains(node),
                                      .attached = scheduler.timeline().attached(node)});
    for (const Hold& hold : scheduler.timeline().holds(node)) {
      if (hold.kind != Hold::Kind::kRunning) continue;
      status.used.cpus += hold.share.cpus;
      status.used.memory += hold.share.memory;
      for (const int gpu : hold.share.gpus) add_unique(status.busy_gpus, gpu);
    }
    std::ranges::sort(status.busy_gpus);
    std::vector<int> taken = status.busy_gpus;
    for (auto& [index, note] : notes_on(node)) {
      add_unique(taken, index);
      status.notes.push_back(std::move(note));
    }
    const Hardware& hardware = *inventory_.cluster.nodes[node].hardware;
    status.used.gpus.resize(hardware.gpus.size());
    for (const int gpu : taken) ++status.used.gpus[hardware.set_of(gpu)];
  }
  return nodes;
}

bool Upkeep::jobs_share_gpus() const {
  return std::ranges::any_of(queue_.table().running(), [](const auto& job) {
    return job.second.run.nodes.front().vram > Bytes();
  });
}

void Upkeep::take_reading(const GpuReading& reading) {
  std::map<pid_t, JobKey> roots;
  for (const auto& [key, job] : queue_.table().running()) {
    roots[job.run.keeper_pid] = key;
    const auto spec = queue_.table().spec(job.spec);
    if (spec && (*spec)->mode != Mode::kBatch) roots[(*spec)->client] = key;
  }
  std::map<std::string, std::string> outside = reading.silent;
  std::map<JobKey, Bytes> used;
  for (const GpuProcess& process : reading.processes) {
    const std::optional<JobKey> job = job_of_process(process.pid, roots);
    if (job) used[*job] += process.memory;
    const auto on_this_card = [&](const GrantedGpu& gpu) {
      const auto index = inventory_.find_gpu(0, gpu.selector);
      return index &&
             inventory_.gpus.front()[static_cast<size_t>(*index)].device.card == process.card;
    };
    if (!job || std::ranges::none_of(queue_.table().running().at(*job).run.nodes.front().gpus,
                                     on_this_card))
      outside.try_emplace(process.card, outsider_words(process));
  }
  for (const auto& [key, memory] : used) {
    const JobRecord& job = queue_.table().running().at(key);
    const Bytes declared = job.run.nodes.front().vram;
    if (declared == Bytes() || memory <= declared || job.run.ending) continue;
    queue_.stop(job, JobState::kOutOfMemory,
                fmt::format("it used {} of GPU memory, and had declared {}", memory_words(memory),
                            memory_words(declared)));
    // Its neighbours cannot wait out a grace period.
    queue_.send_signal(queue_.table().running().at(key), {SIGKILL});
  }
  if (std::exchange(outside_, outside) != outside) apply();
  drain_on_errors(reading);
}

void Upkeep::drain_on_errors(const GpuReading& reading) {
  Ledger ledger = ledger_;
  bool changed = false;
  for (const auto& [card, errors] : reading.ecc_errors) {
    auto known = std::ranges::find(ledger.ecc, card, &EccCount::card);
    if (known == ledger.ecc.end()) known = ledger.ecc.insert(known, {card});
    const int64_t before = std::exchange(known->errors, errors);
    changed |= errors != before;
    // A count that has fallen was reset, so any errors in it are new.
    for (const Unit& unit :
         errors != before && errors > 0 ? inventory_.gpus.front() : std::vector<Unit>()) {
      if (unit.device.card != card) continue;
      record(ledger,
             {inventory_.cluster.nodes.front().name, unit.device.selector, NodeState::kDraining,
              counted(errors, "uncorrectable ECC error"), "hetq", clock_now()});
    }
  }
  if (!changed || adopt(ledger)) return;
  ledger_ = std::move(ledger);  // The disk is full, but the GPU must not be used.
  apply();
}

}  // namespace hetq
