#include "schedule/terms.hpp"

namespace hetq {

std::string_view wait_word(Wait wait) {
  switch (wait) {
    case Wait::kResources: return "Resources";
    case Wait::kPriority: return "Priority";
    case Wait::kHeld: return "JobHeldUser";
    case Wait::kBeginTime: return "BeginTime";
    case Wait::kDependency: return "Dependency";
    case Wait::kDoomed: return "DependencyNeverSatisfied";
    case Wait::kArrayLimit: return "JobArrayTaskLimit";
    case Wait::kBadConstraints: return "BadConstraints";
    case Wait::kPartitionDown: return "PartitionDown";
    case Wait::kOutOfService: return "ReqNodeNotAvail";
    case Wait::kReservation: return "Reservation";
    case Wait::kUserJobLimit: return "QOSMaxJobsPerUserLimit";
    case Wait::kUserGpuLimit: return "QOSMaxGRESPerUser";
    case Wait::kUserCpuLimit: return "QOSMaxCpuPerUserLimit";
    case Wait::kQuota: return "AssociationResourceLimit";
    case Wait::kNone: break;
  }
  return "";
}

}  // namespace hetq
