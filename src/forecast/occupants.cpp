#include "forecast/occupants.hpp"

#include <numeric>

namespace hetq {

Occupants::Occupants(Casting& casting, Time now)
    : casting_(casting), cluster_(casting.stage().cluster), used_(cluster_.nodes.size()) {
  Stage& stage = casting.stage();
  for (size_t index = 0; index < cluster_.nodes.size(); ++index) {
    const Node& node = cluster_.nodes[index];
    vram_.emplace_back(static_cast<size_t>(node.hardware->gpu_count()));
    used_[index].gpus.resize(node.hardware->gpus.size());
    Share out{index};
    for (const GpuNote& note : node.gpu_notes) take(out, 1, note.set);
    if (node.state != NodeState::kUp || !out.gpus.empty())
      stage.outages.emplace_back(index, Service{node.state != NodeState::kUp, out.gpus});
  }
  for (const Reservation& reservation : cluster_.reservations) {
    if (reservation.end > now) book(reservation, stage);
  }
}

void Occupants::book(const Reservation& reservation, Stage& stage) const {
  Booking booking{reservation.name, reservation.start, reservation.end};
  for (const size_t node : casting_.nodes_in(join(reservation.nodes, ","))) {
    const Hardware& hardware = *cluster_.nodes[node].hardware;
    Share share{node, 0, hardware.cpus, hardware.memory};
    share.gpus.resize(static_cast<size_t>(hardware.gpu_count()));
    std::iota(share.gpus.begin(), share.gpus.end(), 0);
    if (reservation.gpus > 0 && reservation.gpus < hardware.gpu_count()) {
      share.gpus.erase(share.gpus.begin(), share.gpus.end() - reservation.gpus);
      share.cpus = hardware.cpus * reservation.gpus / hardware.gpu_count();
      share.memory = Bytes(hardware.memory.count() / hardware.gpu_count() * reservation.gpus);
    }
    booking.shares.push_back(std::move(share));
  }
  stage.bookings.push_back(std::move(booking));
}

void Occupants::take(Share& share, int gpus, std::optional<size_t> set) {
  const Hardware& hardware = *cluster_.nodes[share.node].hardware;
  Usage& used = used_[share.node];
  share.cpus = std::clamp(share.cpus, 0, std::max(0, hardware.cpus - used.cpus));
  share.memory =
      cluster_.memory_is_counted
          ? std::clamp(share.memory, Bytes(), std::max(Bytes(), hardware.memory - used.memory))
          : Bytes();
  used.cpus += share.cpus;
  used.memory += share.memory;
  std::vector<Bytes>& vram = vram_[share.node];
  for (int gpu = 0; gpu < std::ssize(vram) && gpus > 0; ++gpu) {
    const size_t own_set = hardware.set_of(gpu);
    Bytes& taken = vram[static_cast<size_t>(gpu)];
    const bool joins =
        share.vram > Bytes() && taken + share.vram <= shareable(*hardware.gpus[own_set].model);
    if (set.value_or(own_set) != own_set || (taken > Bytes() && !joins)) continue;
    if (taken == Bytes()) ++used.gpus[own_set];
    taken = share.vram > Bytes() ? taken + share.vram : Occupancy::kWholeGpu;
    share.gpus.push_back(gpu);
    --gpus;
  }
}

Allocation Occupants::seat(const Job& job) {
  Allocation held{cluster_.find_partition(job.partition), job.time_limit.value_or(kForever)};
  const std::vector<size_t> nodes = casting_.nodes_in(job.nodes);
  const auto count = static_cast<int>(nodes.size());
  for (int i = 0; i < count; ++i) {
    const auto part = [&](int whole) { return whole / count + (i < whole % count ? 1 : 0); };
    Share share{nodes[static_cast<size_t>(i)], 1, part(job.cpus),
                Bytes(job.memory.count() / count)};
    share.vram = job.request->gpu_share.value_or(Bytes());
    const std::vector<GpuSet>& sets = cluster_.nodes[share.node].hardware->gpus;
    const auto set = std::ranges::find_if(sets, [&](const GpuSet& each) {
      return !job.gpu.empty() && (each.type == job.gpu || each.model->name == job.gpu);
    });
    take(share, part(job.gpus),
         set != sets.end() ? std::optional<size_t>(set - sets.begin()) : std::nullopt);
    // A job on GPUs of two types is reported with one of them.
    if (const int missing = part(job.gpus) - static_cast<int>(share.gpus.size()); missing > 0) {
      Share rest{share.node};
      take(rest, missing, std::nullopt);
      share.gpus.insert(share.gpus.end(), rest.gpus.begin(), rest.gpus.end());
    }
    held.shares.push_back(std::move(share));
  }
  return held;
}

std::vector<Share> Occupants::unexplained(bool hidden) {
  std::vector<Share> shares;
  for (size_t index = 0; index < used_.size(); ++index) {
    const Usage& shown = cluster_.nodes[index].used;
    if (shown.cpus <= used_[index].cpus || (used_[index].cpus > 0 && !hidden)) continue;
    Share& share = shares.emplace_back(
        Share{index, 1, shown.cpus - used_[index].cpus, shown.memory - used_[index].memory});
    take(share, 0, std::nullopt);
    for (size_t set = 0; set < shown.gpus.size(); ++set) {
      Share part{index};
      take(part, shown.gpus[set] - used_[index].gpus[set], set);
      share.gpus.insert(share.gpus.end(), part.gpus.begin(), part.gpus.end());
    }
  }
  return shares;
}

}  // namespace hetq
