// Shows composable pools with their plans, and has the composer carry those out.
#pragma once

#include "engine/compose/pool_view.hpp"
#include "engine/engine.hpp"

namespace hetq {

struct ComposeOptions {
  /// HOSTS=COUNT, or "default" for the site file's layout.
  Strings layout;
  bool watch = false;
  Duration interval{10};
  std::function<void(std::string_view)> say;
  /// Asked between steps. Hosts that only wait for a change are resumed before the composer stops.
  std::function<bool()> should_stop;
};

/// As the engine shows them. No fabric is asked, and nothing is changed.
Result<std::vector<PoolView>> show_pools(Engine& engine, const Strings& layout);

/// Until nothing is left to do or, with `watch`, until it is told to stop.
Status compose(Engine& engine, const ComposeOptions& options);

}  // namespace hetq
