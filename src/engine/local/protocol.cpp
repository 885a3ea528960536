#include "engine/local/protocol.hpp"

#include "model/codec.hpp"

namespace hetq {

// clang-format off
HETQ_MEMBERS(Error, r.kind, r.cause, r.remedy, r.place, r.excerpt)
HETQ_MEMBERS(Reservation, r.name, r.nodes, r.gpus, r.start, r.end, r.users, r.accounts)

// Stored.
HETQ_MEMBERS(Owner, r.uid, r.gid, r.user, r.group)
HETQ_MEMBERS(ArrayShape, r.count, r.first, r.last, r.step)
HETQ_MEMBERS(Size, r.nodes, r.tasks, r.cpus, r.gpus, r.memory)
HETQ_MEMBERS(Spec, r.id, r.family, r.owner, r.mode, r.submitted, r.flags, r.directory, r.command,
             r.array, r.client, r.partitions, r.limit, r.size)
HETQ_MEMBERS(Launch, r.arguments, r.script, r.environment, r.umask, r.limits)
HETQ_MEMBERS(GrantedGpu, r.number, r.vendor, r.selector, r.model, r.type, r.target)
HETQ_MEMBERS(NodeGrant, r.name, r.arch, r.tasks, r.cpus, r.memory, r.cpu_ids, r.gpus, r.vram)
HETQ_MEMBERS(StepRecord, r.id, r.name, r.nodes, r.size, r.started, r.ended, r.state, r.wait_status)
HETQ_MEMBERS(Outcome, r.state, r.wait_status, r.ended, r.reason, r.cpu_time, r.most_memory, r.steps)
HETQ_MEMBERS(Run, r.started, r.partition, r.limit, r.nodes, r.keeper, r.keeper_pid, r.boot,
             r.ending)
HETQ_MEMBERS(JobRecord, r.key, r.family, r.task, r.spec, r.held, r.restarts, r.run, r.outcome,
             r.cancelled_by, r.priority)
HETQ_MEMBERS(Outage, r.node, r.gpu, r.state, r.reason, r.user, r.since)
HETQ_MEMBERS(Booked, r.reservation, r.gpus)
HETQ_MEMBERS(EccCount, r.card, r.errors)
HETQ_MEMBERS(Ledger, r.outages, r.reservations, r.ecc)

// Between keepers and others.
HETQ_MEMBERS(CgroupRoots, r.memory, r.devices)
HETQ_MEMBERS(Surroundings, r.cluster, r.keeper_folder, r.grace, r.shared, r.rehearsal,
             r.real_vendors, r.stand_in_vendors, r.cgroups, r.denied_devices)
HETQ_MEMBERS(Assignment, r.spec, r.job, r.where)
HETQ_MEMBERS(Signal, r.number, r.scope, r.step)
HETQ_MEMBERS(StepNode, r.node, r.tasks, r.cpus, r.gpus)
HETQ_MEMBERS(Step, r.id, r.nodes)
HETQ_MEMBERS(Order, r.verb, r.job, r.assignment, r.launch, r.state, r.reason, r.signal, r.limit,
             r.flags, r.front, r.wait_status, r.step, r.error)
HETQ_MEMBERS(Report, r.job, r.restarts, r.outcome)

// Between clients and the daemon.
HETQ_MEMBERS(Device, r.vendor, r.name, r.pci_id, r.selector, r.memory, r.cc, r.simds, r.target)
HETQ_MEMBERS(Machine, r.name, r.cpus, r.memory, r.arch, r.cpu, r.infiniband_rails, r.devices,
             r.problems)
HETQ_MEMBERS(Setup, r.machine, r.site_path, r.site_text, r.rehearsal, r.accounts, r.limitations)
HETQ_MEMBERS(Usage, r.cpus, r.memory, r.gpus)
HETQ_MEMBERS(GpuNote, r.set, r.number, r.drained, r.reason)
HETQ_MEMBERS(NodeStatus, r.service, r.used, r.busy_gpus, r.notes, r.contended, r.attached)
HETQ_MEMBERS(Description, r.setup, r.nodes, r.reservations, r.user)
HETQ_MEMBERS(NewJob, r.token, r.mode, r.flags, r.array, r.hold, r.directory, r.command, r.launch,
             r.trial)
HETQ_MEMBERS(Selection, r.ids, r.keys, r.since, r.whole_arrays, r.earlier_runs, r.last_ended)
HETQ_MEMBERS(Change, r.kind, r.ids, r.signal, r.flags)
HETQ_MEMBERS(Refusal, r.id, r.why, r.error)
HETQ_MEMBERS(ServiceChange, r.nodes, r.gpus, r.state, r.reason)
HETQ_MEMBERS(Call, r.operation, r.version, r.site_hash, r.job, r.selection, r.change, r.service,
             r.reservation)
HETQ_MEMBERS(Reply, r.error, r.warnings, r.notes, r.jobs, r.specs, r.more, r.refusals,
             r.description, r.launch)
// clang-format on

template <typename T>
std::string encode(const T& message) {
  codec::Writer writer;
  writer.put(message);
  return writer.take();
}

template <typename T>
Result<T> decode(std::string_view bytes) {
  codec::Reader reader(bytes);
  T message;
  reader.get(message);
  if (!reader.failed()) return message;
  return engine_failure("a message or record of the local engine cannot be read",
                        "If hetq was upgraded, restart the daemon; running jobs carry on.");
}

#define HETQ_ENCODED(Type)                  \
  template std::string encode(const Type&); \
  template Result<Type> decode(std::string_view);  // NOLINT(bugprone-macro-parentheses)

HETQ_ENCODED(Call)
HETQ_ENCODED(Reply)
HETQ_ENCODED(Order)
HETQ_ENCODED(Report)
HETQ_ENCODED(Spec)
HETQ_ENCODED(Launch)
HETQ_ENCODED(Strings)
HETQ_ENCODED(JobRecord)
HETQ_ENCODED(Ledger)

}  // namespace hetq
