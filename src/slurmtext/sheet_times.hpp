// Times as a spreadsheet saves them again.
#pragma once

#include "model/units.hpp"
#include "slurmtext/table.hpp"

namespace hetq {

enum class TimeStyle { kSlurm, kDayFirst, kMonthFirst, kDayCount };

/// That of the first cell in those columns that shows it. Fails where none tells 1/2 from 2/1.
Result<TimeStyle> time_style_of(Table table, const std::vector<size_t>& columns);

/// As UTC. Nothing for Slurm's own forms.
std::optional<Time> sheet_time(std::string_view cell, TimeStyle style);

}  // namespace hetq
