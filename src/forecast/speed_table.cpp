#include "forecast/speed_table.hpp"

#include <fmt/format.h>

#include <array>

#include "slurmtext/table.hpp"

namespace hetq {
namespace {

constexpr auto kNameColumns =
    std::to_array<std::string_view>({"name", "JobName", "application", "app", "workload"});

/// The column whose title fits the fewest other GPUs.
std::optional<size_t> column_for(const GpuSet& set, const Strings& titles,
                                 const GpuCatalogue& catalogue) {
  std::optional<std::pair<size_t, size_t>> best;
  for (size_t i = 0; i < titles.size(); ++i) {
    if (titles[i] == lower(set.type)) return i;
    const auto hint = catalogue.read_name(titles[i]);
    const auto admitted = [&](const GpuSpec& spec) { return hint->admits(spec); };
    if (!hint || hint->variants.empty() || !std::ranges::all_of(set.model->variants, admitted) ||
        set.model->variants.front().is_slice == hint->mig_profile.empty()) {
      continue;
    }
    const std::pair rank(hint->variants.size(), i);
    best = std::min(best.value_or(rank), rank);
  }
  return best ? std::optional(best->second) : std::nullopt;
}

Result<std::optional<double>> read_speed(std::string_view cell) {
  constexpr double kLeast = 1e-6;
  if (contains(Strings{"", "-", "na", "n/a"}, lower(cell))) return std::nullopt;
  std::string text(cell);
  std::ranges::replace(text, ',', '.');
  const auto speed = to_number(text);
  if (speed >= kLeast && speed <= 1 / kLeast) return speed;
  return bad_input(fmt::format("'{}' is not a speed", cell.substr(0, 40)),
                   "Write a number above 0, or leave the cell empty.");
}

}  // namespace

Result<SpeedTable> SpeedTable::read(std::string_view text, std::string_view file,
                                    const Cluster& cluster) {
  Result<Table> opened = Table::open(text, file, kNameColumns);
  if (!opened && opened.error().remedy.empty())
    opened.error().remedy = "Start the table with a line such as name,v100,a100.";
  Table table = HETQ_TRY(std::move(opened));
  std::optional<size_t> names;
  for (const std::string_view title : kNameColumns) names = names ? names : table.column(title);
  SpeedTable speeds;
  speeds.columns_ = table.columns();
  std::vector<std::pair<const GpuModel*, size_t>> models;
  for (const Hardware* hardware : cluster.hardware_classes()) {
    for (const GpuSet& set : hardware->gpus) {
      const auto column = column_for(set, speeds.columns_, *cluster.catalogue);
      column ? add_unique(models, std::pair(set.model.get(), *column))
             : add_unique(speeds.missing_, set.model->name);
    }
  }
  while (table.next()) {
    if (!table.complete()) {
      return at(table.place(), bad_input("the row's cells do not match the header's",
                                         "Give each GPU one cell, which may be empty."));
    }
    Row row;
    for (size_t i = 0; i < speeds.columns_.size(); ++i) {
      const auto speed = at(table.place(), read_speed(i == names ? "" : table.cell(i)));
      // A column that names no GPU here may hold notes.
      const auto is_used = [&](const auto& model) { return model.second == i; };
      if (!speed && std::ranges::any_of(models, is_used)) return Failure(speed.error());
      row.speeds.push_back(speed.value_or(std::nullopt));
    }
    Pace pace;
    for (const auto& [model, column] : models) {
      if (row.speeds[column]) pace.slowdowns.emplace_back(model, 1 / *row.speeds[column]);
    }
    row.pace = std::make_shared<const Pace>(std::move(pace));
    const auto [known, is_new] = speeds.rows_.try_emplace(lower(table.cell(names)), row);
    if (known->second.speeds != row.speeds) {
      return at(table.place(), bad_input(fmt::format("'{}' has two different rows", known->first),
                                         "Keep one of them."));
    }
  }
  return speeds;
}

std::shared_ptr<const Pace> SpeedTable::pace_of(std::string_view name) const {
  const auto row = empty() ? rows_.end() : rows_.find(lower(name));
  return row != rows_.end() ? row->second.pace : nullptr;
}

std::optional<double> SpeedTable::speed_on_type(std::string_view name,
                                                std::string_view type) const {
  const auto row = empty() ? rows_.end() : rows_.find(lower(name));
  const auto column = std::ranges::find(columns_, lower(type));
  if (row == rows_.end() || column == columns_.end()) return std::nullopt;
  return row->second.speeds[static_cast<size_t>(column - columns_.begin())];
}

}  // namespace hetq
