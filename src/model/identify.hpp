// Works out hardware facts from what a site shows: GRES types and tags.
#pragma once

#include "model/cluster.hpp"

namespace hetq {

/// "x86_64", "aarch64" or "ppc64le" for any usual spelling; else empty.
std::string canonical_arch(std::string_view name);

/// What one tag says about the host; nothing, for most tags.
HostFacts host_facts_in(std::string_view tag);

/// Gives `facts` those of `more` that it lacks.
void fill_in(HostFacts& facts, const HostFacts& more);

/// Without a bare size that may be the host's memory.
Strings tags_about_gpus(const Hardware& hardware);

/// What the set's GRES type and the node's tags make of it.
GpuModel model_shown(const GpuSet& set, const Hardware& hardware, const GpuCatalogue& catalogue);

/// Whether they have a catalogue entry in common.
bool may_be_same(const GpuModel& a, const GpuModel& b);

/// Gives every GpuSet a model and fills in unknown host facts. Stated facts are kept. Afterwards
/// sets whose models have one name share one GpuModel, so models compare by pointer.
void identify_hardware(Cluster& cluster);

}  // namespace hetq
