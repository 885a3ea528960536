// A term that hetq adds to a request.
#pragma once

#include <string>
#include <vector>

namespace hetq {

struct AddedNeed {
  std::string source;  ///< "--for vllm", "--model", or a binary's path.
  std::string term;    ///< In the language of --constraint.
  std::string why;
};
using AddedNeeds = std::vector<AddedNeed>;

/// `constraint` and all the terms.
std::string with_needs(const std::string& constraint, const AddedNeeds& added);

}  // namespace hetq
