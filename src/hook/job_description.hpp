// A job as Slurm's job_submit/lua plugin shows it, read into a Request and written back.
#pragma once

#include <array>

#include "model/request.hpp"

namespace hetq {

/// The fields that the hook is given, by Slurm's names.
inline constexpr auto kHookFields =
    std::to_array<std::string_view>({"features",         "prefer",           "partition",
                                     "account",          "default_account",  "qos",
                                     "default_qos",      "reservation",      "req_nodes",
                                     "exc_nodes",        "tres_per_job",     "tres_per_node",
                                     "tres_per_socket",  "tres_per_task",    "cpus_per_tres",
                                     "mem_per_tres",     "min_nodes",        "max_nodes",
                                     "num_tasks",        "ntasks_per_node",  "ntasks_per_tres",
                                     "cpus_per_task",    "min_cpus",         "pn_min_cpus",
                                     "sockets_per_node", "threads_per_core", "min_mem_per_node",
                                     "min_mem_per_cpu",  "time_limit",       "time_min",
                                     "shared",           "admin_comment",    "alloc_node",
                                     "job_state"});

/// A field's name, checked and looked up at compile time.
struct HookField {
  size_t index = 0;

  // NOLINTNEXTLINE(google-explicit-constructor): fields are written as their names.
  consteval HookField(const char* name) {
    while (kHookFields.at(index) != name) ++index;
  }
};

/// Each field as Lua would print it; nothing for nil. It points into Lua's memory.
struct JobDescription {
  std::array<std::optional<std::string_view>, kHookFields.size()> values;

  [[nodiscard]] std::string_view text(HookField field) const {
    return values[field.index].value_or("");
  }
  /// Nothing for Slurm's marks of "not set".
  [[nodiscard]] std::optional<int64_t> number(HookField field) const;
  /// Whether it has text, if only an empty one, or a number that is set.
  [[nodiscard]] bool has(HookField field) const;
  void set(HookField field, std::string_view value) { values[field.index] = value; }
};

using FieldChanges = std::vector<std::pair<std::string_view, std::string>>;

Result<Request> request_in(const JobDescription& job);

/// What an update makes of a job. Slurm shows only some fields of the job as it is.
JobDescription after_update(const JobDescription& job, const JobDescription& update);

/// The fields that turn `job`, which asks for `before`, into `after`, but for its exclusions.
/// `gres_prefix` is "gres:", or "gres/" from Slurm 23.11.
FieldChanges changed_fields(const JobDescription& job, const Request& before, const Request& after,
                            std::string_view gres_prefix);

/// What the hook keeps in a job's admin comment, since an update shows it none of this.
struct JobNote {
  std::string constraint;  ///< With its needs; empty for a job without.
  std::string prefer;
  std::string exclude;
  std::string given;  ///< What the constraint became.

  static JobNote read(std::string_view comment);
  /// `comment`, with this in place of any earlier note.
  [[nodiscard]] std::string added_to(std::string_view comment) const;
};

}  // namespace hetq
