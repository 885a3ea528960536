// GPUs as Redfish's resource blocks, and hosts as its computer systems.
#pragma once

#include "redfish/service.hpp"

namespace hetq::redfish {

/// A line for each block that is one GPU: its URI, and its host's name, - for none or ? in transit.
/// With a `zone`, only that one's blocks. Those that are reserved or have failed are left out.
Result<std::string> list_gpus(Service& service, const std::string& zone);

/// Returns once any task has ended. Succeeds if the block is where it should be already.
Status set_attached(Service& service, const std::string& block, const std::string& host,
                    bool attached);

}  // namespace hetq::redfish
