// Jobs as squeue, sacct and scontrol print them.
#pragma once

#include <vector>

#include "model/job.hpp"

namespace hetq {

/// Job names can hold newlines and any fixed separator. So each call draws its own `mark`, which
/// no name can know in advance: it ends every field, and records are counted in fields.
struct JobQuery {
  std::string mark;  ///< Letters only: squeue reads leading digits as a width.

  /// The value of squeue's --Format.
  [[nodiscard]] std::string squeue_format() const;
  /// The value of sacct's --format, to go with --parsable and --delimiter=mark.
  [[nodiscard]] static std::string sacct_format();

  [[nodiscard]] std::vector<Job> read_squeue(std::string_view text) const;
  [[nodiscard]] std::vector<Job> read_sacct(std::string_view text) const;
  /// squeue's text in the form of `scontrol -o show job`, in which no name can forge a field.
  [[nodiscard]] std::string as_scontrol(std::string_view squeue_text) const;
};

/// Reads "Submitted batch job 12", with " on cluster c" after it, or --parsable's "12;c".
std::optional<std::pair<JobId, std::string>> accepted_job(std::string_view out);

/// A saved `scontrol show job`. Its format escapes nothing, so a job's name can forge its fields.
std::vector<Job> read_scontrol_jobs(std::string_view text);

/// Seconds since 1970, or "2027-01-02T06:44:17", which is taken as UTC unless it has an offset.
std::optional<Time> parse_time(std::string_view text);

}  // namespace hetq
