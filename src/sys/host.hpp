// This process's surroundings: its host, environment, clock and terminal.
#pragma once

#include <optional>
#include <string>

#include "model/text.hpp"
#include "model/units.hpp"

namespace hetq {

/// Empty if unset.
std::string env_value(const char* name);
/// NAME=VALUE entries.
Strings current_environment();
void set_variable(Strings& environment, std::string_view name, std::string_view value);

/// Without the domain.
std::string host_name();
std::string host_arch();
/// Changes at each boot.
std::string boot_id();

Time clock_now();
/// In local time, by a strftime format.
std::string format_time(Time time, const char* format);
/// ISO 8601 with an offset.
std::string iso_time(Time time);

/// A moment as Slurm spells it, in local time: "now+90", "now-2days", "16:00", "4pm", "tomorrow",
/// "2027-01-02T16:00". A time of day alone is the next such, or with `past` today's.
Result<Time> parse_moment(std::string_view text, Time now, bool past = false);

/// 24 random lower-case letters.
std::string random_word();

/// Nothing if `fd` is not a terminal.
std::optional<size_t> terminal_width(int fd);

/// The first of those paths, from the folder of `hetq`, that exists; empty if none does.
std::string installed_part(const Strings& paths);

/// Where hetq keeps its state and reads its configuration. HETQ_HOME replaces both.
std::string state_folder();
std::string config_folder();

}  // namespace hetq
