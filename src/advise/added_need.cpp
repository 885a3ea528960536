#include "advise/added_need.hpp"

#include "model/text.hpp"

namespace hetq {

// Terms are read left to right, so those that come last bind all that stands before them.
std::string with_needs(const std::string& constraint, const AddedNeeds& added) {
  Strings parts;
  if (!trim(constraint).empty()) parts.push_back(constraint);
  for (const AddedNeed& need : added) {
    const bool grouped = need.term.contains("|") && !parts.empty();
    add_unique(parts, grouped ? "(" + need.term + ")" : need.term);
  }
  return join(parts, "&");
}

}  // namespace hetq
