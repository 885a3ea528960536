#include "engine/slurm/submission_notes.hpp"

#include <fmt/format.h>

#include <map>

#include "sys/file.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

/// Version 1: a file for each job, with the members of its note, each ended by a NUL. Clusters that
/// share a home folder reuse numbers, so a note counts only if its directory is the job's.
std::string notes_folder() { return state_folder() + "/slurm-jobs-1"; }

std::string note_path(const JobId& id) { return fmt::format("{}/{}", notes_folder(), id.number()); }

}  // namespace

void remember_submission(const JobId& id, const SubmissionNote& note) {
  Strings fields = {note.directory, note.output, note.error, note.submitted_in, note.script};
  fields.insert(fields.end(), note.command.begin(), note.command.end());
  fields.emplace_back();
  if (make_private_folder(notes_folder()))
    static_cast<void>(replace_file(note_path(id), join(fields, std::string(1, '\0'))));
}

void remember_submission(const JobId& id, const Submission& submission, const Strings& command) {
  const Settings& settings = submission.settings();
  remember_submission(id, {real_path(submission.directory()), value_of(settings, "output"),
                           value_of(settings, "error"), real_path("."),
                           submission.script ? submission.script->text : "", command});
}

std::optional<SubmissionNote> recall_submission(const Job& job) {
  const std::string text = read_file(note_path(job.id)).value_or("");
  const auto views = split(text, '\0');
  const Strings fields(views.begin(), views.end() - 1);
  constexpr size_t kBeforeCommand = 5;
  if (fields.size() <= kBeforeCommand || fields[0] != job.directory) return std::nullopt;
  return SubmissionNote{fields[0], fields[1], fields[2],
                        fields[3], fields[4], {fields.begin() + kBeforeCommand, fields.end()}};
}

void recall_output_paths(std::vector<Job>& jobs) {
  std::map<int64_t, std::pair<std::string, std::string>> paths;
  for (Job& job : jobs) {
    if (!job.output.empty()) continue;
    const auto [known, is_new] = paths.try_emplace(job.id.number());
    if (const auto note = is_new ? recall_submission(job) : std::nullopt)
      known->second = {note->output, note->error};
    std::tie(job.output, job.error) = known->second;
    if (job.output.empty()) job.output = job.id.task() ? "slurm-%A_%a.out" : "slurm-%j.out";
  }
}

}  // namespace hetq
