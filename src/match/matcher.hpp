// The one matcher: where a query can run and, as data, why not elsewhere.
#pragma once

#include <vector>

#include "match/query.hpp"
#include "match/shape.hpp"

namespace hetq {

/// Ordered from best to worst.
enum class Availability { kNow, kBusy, kOutOfService };

/// One way to run the job: in one partition, on one GPU model.
struct Route {
  const Partition* partition = nullptr;  ///< Null for a node that is reached by SSH.
  const GpuModel* model = nullptr;       ///< Null for no GPUs, or for several models at once.
  std::string arch;                      ///< Empty where unknown or not all the same.
  size_t alternative = 0;                ///< Which of "[a|b]" holds.
  Strings accounts;                      ///< Those that would do, the job's own alone if it does.
  bool needs_other_account = false;      ///< The user's default account will not do.
  std::vector<Place> places;             ///< Every node that could take part.
  std::vector<Place> witness;            ///< A smallest set of them that holds the job.
  Availability availability = Availability::kBusy;
};

/// Why one GPU model has no route. Of all its nodes, this is the one that came closest.
struct Rejection {
  /// In the order in which they are checked.
  enum class Stage {
    kDead,
    kGpuType,
    kConstraint,
    kNodeList,
    kPartition,
    kAccess,
    kTime,
    kNodeSize,
    kTotal,
  };
  Stage stage = Stage::kDead;
  Subject subject;
  const Term* term = nullptr;            ///< For kConstraint.
  const Partition* partition = nullptr;  ///< From kAccess on.
  Shortage shortage = Shortage::kNone;   ///< For kNodeSize.

  /// Whether it is only for lack of a fact.
  [[nodiscard]] bool unknown() const {
    return term != nullptr && term->judge(subject) == Truth::kUnknown;
  }
};

/// Points into the query and the cluster.
struct Match {
  std::vector<Route> routes;
  std::vector<Rejection> rejections;
  bool too_few_nodes = false;  ///< Some nodes that could take part are not enough for the job.

  [[nodiscard]] bool feasible() const { return !routes.empty(); }
};

/// A query is feasible if it could run once the nodes are idle and in service.
Match match(const Query& query, const Cluster& cluster);
/// The same verdict, sooner.
bool feasible(const Query& query, const Cluster& cluster);

/// The smallest node count of any of the routes, of which there must be one.
size_t fewest_nodes(const std::vector<Route>& routes);

Subject subject_at(const Cluster& cluster, Place place);
/// The term to blame where the constraint rules a node out; else null.
const Term* failing_term(const Constraint& constraint, Subject subject);
/// Whether a node may take part in a job with this constraint.
bool admits(const Constraint& constraint, Subject subject);

}  // namespace hetq
