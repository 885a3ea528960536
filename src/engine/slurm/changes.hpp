// Changes to Slurm's jobs, nodes and reservations, made with scontrol.
#pragma once

#include "engine/slurm/commands.hpp"

namespace hetq {

Status update_job(const SlurmCommands& slurm, const JobId& id, const Strings& flags, Time now);

/// Requeues the jobs that Slurm still knows, and submits the others anew from hetq's notes.
Result<std::vector<JobId>> retry_jobs(const SlurmCommands& slurm, const std::vector<Job>& jobs);

Status change_service(const SlurmCommands& slurm, const ServiceChange& change);
Status create_reservation(const SlurmCommands& slurm, const Reservation& reservation, Time now);

}  // namespace hetq
