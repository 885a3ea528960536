#include "match/query.hpp"

#include <fmt/format.h>

#include "match/shape.hpp"
#include "model/hostlist.hpp"

namespace hetq {
namespace {

Status check_partitions(const Request& request, const Cluster& cluster) {
  for (const std::string& name : request.partitions) {
    if (cluster.find_partition(name) != nullptr) continue;
    Strings known;
    for (const Partition& partition : cluster.partitions) known.push_back(partition.name);
    return bad_input(fmt::format("there is no partition '{}'", name),
                     suggest(name, known, listing("partitions", known)));
  }
  return {};
}

Status check_nodes(const Strings& names, const Cluster& cluster) {
  if (names.empty()) return {};
  const auto index = cluster.node_index();
  for (const std::string& name : names) {
    if (index.contains(name)) continue;
    Strings known;
    for (const Node& node : cluster.nodes) known.push_back(node.name);
    return bad_input(fmt::format("there is no node '{}'", name),
                     suggest(name, known, "`hetq nodes` lists them."));
  }
  return {};
}

Status check_share(Bytes share, const Cluster& cluster) {
  if (cluster.slurm_places) {
    return bad_input("only the one-machine engine shares a GPU by its memory",
                     "Ask for a whole GPU, or for --gres=shard:N where the site has shards.");
  }
  Bytes most;
  for (const Hardware* hardware : cluster.hardware_classes()) {
    for (const GpuSet& set : hardware->gpus) most = std::max(most, shareable(*set.model));
  }
  if (share <= most || most == Bytes()) return {};
  return answer_no(fmt::format("no GPU here has more than {} to share", memory_words(most)),
                   "Ask for a whole one with --gpus=1.");
}

}  // namespace

bool asks_for_soonest(const Request& request) {
  return request.choice == Choice::kSoonest && request.wants_gpus() && request.gpu_types().empty();
}

Result<Query> make_query(Request request, const Cluster& cluster) {
  Query query;
  query.constraint = HETQ_TRY(at("constraint", parse_constraint(request.constraint, cluster)));
  query.prefer = HETQ_TRY(at("prefer", parse_constraint(request.prefer, cluster)));
  HETQ_TRY(at("partition", check_partitions(request, cluster)));
  HETQ_TRY(at("nodelist", check_nodes(request.nodelist, cluster)));
  HETQ_TRY(at("exclude", check_nodes(request.exclude, cluster)));
  HETQ_TRY(check_counts(request));
  if (request.gpu_share) HETQ_TRY(at("share-gpu", check_share(*request.gpu_share, cluster)));
  query.has_needs = query.constraint.has_needs() || query.prefer.has_needs();
  if (query.has_needs && request.gpu_types().size() > 1) {
    return bad_input("a job with needs gets one GPU model, but this one names several types",
                     "Name one type, or leave the needs out.");
  }
  const auto shares_gpu = [](const GresAsk& ask) {
    return ask.type.starts_with("shard") || ask.type.starts_with("mps");
  };
  query.gpu_implied = query.constraint.has_gpu_needs() && Shape(request).gpus_per_node == 0 &&
                      !request.no_gpus && std::ranges::none_of(request.other_gres, shares_gpu);
  query.gpu_implied |= request.gpu_share && Shape(request).gpus_per_node == 0;
  if (query.gpu_implied) request.gpus_per_node = {{"", 1}};
  query.any_partition =
      request.partitions.empty() && (query.has_needs || cluster.default_partition() == nullptr);
  query.has_needs |= asks_for_soonest(request);
  query.request = std::move(request);
  return query;
}

}  // namespace hetq
