// Which hardware jobs may be given: drains, reservations, and GPUs that are used outside the queue.
#pragma once

#include "engine/local/daemon/queue.hpp"
#include "site/gpu_reading.hpp"

namespace hetq {

class Upkeep {
 public:
  Upkeep(Inventory& inventory, Queue& queue) : inventory_(inventory), queue_(queue) {}

  Status load();
  Status set_service(const Principal& caller, const ServiceChange& change);
  /// Returns a warning, if jobs that run now may still have the hardware when it begins.
  Result<Strings> reserve(const Principal& caller, Reservation reservation);
  Status unreserve(const Principal& caller, const std::string& name);

  /// Keeps jobs off the GPUs that others use, drains those with new ECC errors, and ends jobs that
  /// use more of a shared GPU than they declared.
  void take_reading(const GpuReading& reading);
  /// Whether a reading could end a job, or could free a GPU for one.
  [[nodiscard]] bool jobs_share_gpus() const;
  [[nodiscard]] bool gpus_used_outside() const { return !outside_.empty(); }

  [[nodiscard]] std::vector<NodeStatus> status() const;

 private:
  Result<std::vector<size_t>> find_nodes(const Strings& names) const;
  Result<Strings> choose_gpus(size_t node, const Reservation& reservation) const;
  [[nodiscard]] Outage service_of(size_t node) const;
  [[nodiscard]] const Outage* outage_of(size_t node, const std::string& gpu) const;
  [[nodiscard]] std::vector<std::pair<int, GpuNote>> notes_on(size_t node) const;
  void drain_on_errors(const GpuReading& reading);
  Status adopt(Ledger ledger);
  void apply();

  Inventory& inventory_;
  Queue& queue_;
  Ledger ledger_;
  std::map<std::string, std::string> outside_;  ///< What keeps jobs off each such card.
};

}  // namespace hetq
