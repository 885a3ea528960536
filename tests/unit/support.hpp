// Helpers that let tests speak the product's own languages: flags, site files and slurm.conf.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <stdexcept>

#include "match/query.hpp"

namespace hetq {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

/// The value; an error fails the test with its message.
template <typename T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(describe(result.error()));
  return std::move(*result);
}

/// The error's whole message, or "no error".
template <typename T>
std::string message(const Result<T>& result) {
  return result ? "no error" : describe(result.error());
}

const GpuCatalogue& catalogue();
/// examples/NAME.toml.
const Cluster& example(const char* name);
Cluster from_conf(const std::string& text);

/// Flags are separated by spaces.
Result<Request> try_request(const std::string& flags);
Query query(const std::string& flags, const Cluster& cluster);

/// Draws values for a property. RapidCheck supplies them, and shrinks them on a failure.
class Draw {
 public:
  /// From `least` to `most`, both included.
  static int number(int least, int most);
  static std::string one_of(const Strings& choices);
  /// Up to `most` of the pieces, joined.
  static std::string text(const Strings& pieces, int most);
};

/// Runs `property` on many drawn inputs. It returns what is wrong, or an empty string.
void for_all(const std::function<std::string()>& property);

}  // namespace hetq
