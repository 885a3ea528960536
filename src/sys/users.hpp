// Users and groups. They are looked up through the system's own programs, so that a statically
// linked hetq knows those in LDAP too. One that has no name is given by its number.
#pragma once

#include <sys/types.h>

#include <vector>

#include "model/text.hpp"

namespace hetq {

std::string user_name(uid_t uid);
std::string group_name(gid_t gid);
/// Those that the user is in now, with `primary`.
std::vector<gid_t> groups_of(const std::string& user, gid_t primary);
Strings group_names_of(const std::string& user);

/// This process's.
const std::string& user_name();
Strings group_names();
std::string home_folder();

}  // namespace hetq
