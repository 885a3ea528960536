#include "engine/local/paths.hpp"

#include <sys/stat.h>

#include "sys/file.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

constexpr const char* kMachineFolder = "/var/lib/hetq";

}  // namespace

LocalPaths LocalPaths::for_this_host() {
  if (env_value("HETQ_HOME").empty() && for_everyone().is_shared()) return for_everyone();
  return {state_folder() + "/" + host_name()};
}

LocalPaths LocalPaths::for_everyone() {
  return {env_value("HETQ_HOME").empty() ? kMachineFolder : state_folder() + "/" + host_name()};
}

bool LocalPaths::is_shared() const {
  struct stat info{};
  return stat(folder.c_str(), &info) == 0 && info.st_uid == 0 && (info.st_mode & S_IXOTH) != 0;
}

std::string slurm_commands_folder() { return installed_part({"../libexec/hetq/slurm", "slurm"}); }

}  // namespace hetq
