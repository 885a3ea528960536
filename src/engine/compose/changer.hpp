// Carries one change of a pool's layout out, from wherever the journal and the world have left it.
#pragma once

#include "engine/compose/dynamic_nodes.hpp"
#include "engine/compose/journal.hpp"

namespace hetq {

/// For the change in the pool's record, whose hosts are drained and idle. `site` is as published.
/// A move that fails is undone, and either way each host registers with what it really has. The
/// change stays in the journal only while the fabric or Slurm cannot be read.
Status carry_out_change(const Cluster& site, const Pool& pool, Journal& journal,
                        const std::function<void(std::string_view)>& say);

}  // namespace hetq
