#include "schedule/discipline.hpp"

#include "schedule/fair_share.hpp"

namespace hetq {

const Booking* Board::find_booking(std::string_view name) const {
  const auto found = std::ranges::find(bookings, name, &Booking::name);
  return found != bookings.end() ? &*found : nullptr;
}

Ask Board::ask_of(const Terms& terms) const {
  const std::string& reservation = terms.demand->request.reservation;
  return {*terms.demand, terms.time_limit,
          reservation.empty() ? nullptr : find_booking(reservation),
          terms.limit_scales ? terms.pace.get() : nullptr};
}

bool Board::awaits_booking(const Ask& ask) const {
  if (ask.booking == nullptr) return !ask.demand.request.reservation.empty();
  return now < ask.booking->from || now >= ask.booking->until;
}

void Discipline::occupy(JobKey key, Running job) {
  const auto& demand = job.terms->demand;
  for (const Share& share : job.allocation.shares) {
    board_.timeline.add({Hold::Kind::kRunning, key, demand ? demand->request.reservation : "",
                         job.started, job.started + job.allocation.limit, share});
  }
  count(board_.running[key] = std::move(job), 1);
}

void Discipline::vacate(JobKey key) {
  const auto job = board_.running.extract(key);
  if (job.empty()) return;
  for (const Share& share : job.mapped().allocation.shares) board_.timeline.remove(share.node, key);
  count(job.mapped(), -1);
}

void Discipline::start(JobKey key, Allocation room, Decisions& decisions) {
  occupy(key, {board_.gates.find(key)->terms, room, board_.now});
  board_.gates.start(key, board_.now);
  decisions.starts.push_back({key, std::move(room)});
}

double rate_of(const Allocation& allocation, const Cluster& cluster) {
  double gpus = 0;
  for (const Share& share : allocation.shares) {
    const Hardware& hardware = *cluster.nodes[share.node].hardware;
    for (const int gpu : share.gpus) {
      const double size = hardware.gpus[hardware.set_of(gpu)].model->least_memory().in_gib();
      gpus += share.vram == Bytes() || size == 0 ? 1 : share.vram.in_gib() / size;
    }
  }
  return FairShare::rate_of(gpus, allocation.cpus());
}

}  // namespace hetq
