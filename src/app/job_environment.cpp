#include "app/job_environment.hpp"

namespace hetq {

std::string foreign_arch(const Query& query, const std::vector<Route>& routes,
                         std::string_view host_arch) {
  std::string arch;
  for (const Route& route : routes) {
    if (route.partition == nullptr) continue;
    if (!route.arch.empty() && route.arch != host_arch) {
      arch = route.arch;
    } else if (!query.has_needs) {
      return "";
    }
  }
  return arch;
}

void set_job_environment(Submission& submission, const Strings& variables, bool afresh) {
  Strings items = split_list(value_of(submission.settings(), "export"));
  const bool written = !items.empty();
  if (!written && !afresh) items = {"ALL"};
  if (items.size() == 1 && (same_key(items[0], "none") || same_key(items[0], "nil"))) items.clear();
  // Given a list, sbatch starts from a login on the node, and srun from nothing.
  if (!written && afresh && submission.command == SlurmCommand::kSrun)
    items = {
        "PATH=/usr/local/bin:/usr/bin:/bin", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG"};
  items.insert(items.end(), variables.begin(), variables.end());
  Settings& settings = submission.components.front();
  std::erase_if(settings, [](const Setting& setting) { return setting.name == "export"; });
  const std::string list = join(items, ",");
  settings.push_back(
      {.name = "export", .value = list, .words = {"--export=" + list}, .place = "--export"});
  submission.starts_afresh = afresh && !written;
}

}  // namespace hetq
