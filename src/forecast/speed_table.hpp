// A site's table of how fast each application runs on each GPU model.
#pragma once

#include "model/cluster.hpp"
#include "schedule/pace.hpp"

namespace hetq {

class SpeedTable {
 public:
  /// A row for each job name and a column for each GPU, named by its GRES type or as the catalogue
  /// knows it. A speed of 2 runs in half the time of a speed of 1. An empty cell is unknown.
  static Result<SpeedTable> read(std::string_view text, std::string_view file,
                                 const Cluster& cluster);

  [[nodiscard]] bool empty() const { return rows_.empty(); }
  /// On the cluster's models; null for an application that the table lacks.
  [[nodiscard]] std::shared_ptr<const Pace> pace_of(std::string_view name) const;
  /// In the column with that GRES type as its title.
  [[nodiscard]] std::optional<double> speed_on_type(std::string_view name,
                                                    std::string_view type) const;
  /// The cluster's models that no column names.
  [[nodiscard]] const Strings& missing_models() const { return missing_; }

 private:
  struct Row {
    std::vector<std::optional<double>> speeds;
    std::shared_ptr<const Pace> pace;
  };

  Strings columns_;
  std::map<std::string, Row> rows_;
  Strings missing_;
};

}  // namespace hetq
