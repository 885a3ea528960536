// One built-in need, such as "vram>=80G" or "fp64": how it is read and what satisfies it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/cluster.hpp"

namespace hetq {

/// Ordered so that AND is the minimum and OR the maximum. Only kTrue satisfies.
enum class Truth { kFalse, kUnknown, kTrue };

enum class Comparison { kBare, kEqual, kNotEqual, kLess, kAtMost, kMore, kAtLeast };

/// What a need is judged on: a node, and one of its GPU sets if it has any.
struct Subject {
  const Hardware* hardware = nullptr;
  const GpuSet* gpus = nullptr;
};

struct Fact;

class Need {
 public:
  /// Whether `text` is meant as a need: it compares, or is a built-in name.
  static bool is_attempt(std::string_view text);
  /// Errors carry no excerpt. `cluster` supplies the catalogue and the GRES types.
  static Result<Need> parse(std::string_view text, const Cluster& cluster);
  /// The built-in names that stand alone.
  static Strings bare_names();
  /// How the others begin: "vram>=", "gpu=".
  static Strings beginnings();

  [[nodiscard]] Truth judge(Subject subject) const;
  /// What the subject has instead, to follow "has": "40 GB", "FP64 at 1/64 rate".
  [[nodiscard]] std::string found_on(Subject subject) const;
  /// For a lower bound: the strictest one on the same fact that the subject meets, and its value.
  [[nodiscard]] std::optional<std::pair<double, std::string>> tightest_for(Subject subject) const;

  [[nodiscard]] std::string_view fact_name() const;
  [[nodiscard]] bool about_gpu() const;
  /// Whether meeting it means that the user chose this vendor, or this CPU architecture.
  [[nodiscard]] bool chooses_vendor() const;
  [[nodiscard]] bool chooses_arch() const;

 private:
  Status read_value(std::string_view value, const Cluster& cluster);
  Status read_gpu_name(std::string_view value, const Cluster& cluster);
  [[nodiscard]] Truth judge_gpu(const GpuSpec& spec) const;
  [[nodiscard]] Truth judge_host(const HostFacts& host) const;
  [[nodiscard]] Truth compare(std::optional<double> value) const;
  [[nodiscard]] Truth equal_if(bool known, bool equal) const;

  const Fact* fact_ = nullptr;
  Comparison comparison_ = Comparison::kBare;
  double number_ = 0;
  std::string word_;
  Strings targets_;
  std::optional<GpuHint> hint_;
};

}  // namespace hetq
