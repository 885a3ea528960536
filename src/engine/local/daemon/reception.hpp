// The daemon's connections. Users take turns, and what one of them can tie up is bounded, so a
// client that is slow or floods holds up nobody else.
#pragma once

#include <deque>
#include <list>

#include "engine/local/daemon/admission.hpp"
#include "engine/local/protocol.hpp"
#include "sys/loop.hpp"

namespace hetq {

struct Visit {
  Principal caller;
  std::shared_ptr<Link> link;
  std::string call;      ///< Until it is served.
  bool in_hand = false;  ///< Its call has come, and has not been answered.
  bool gone = false;
  std::function<void()> on_leaving;
  Strings warnings;  ///< To add to its reply.

  void answer(Reply reply);
};

class Reception {
 public:
  /// A daemon that is not `shared` admits only its own user. `wake` asks for serve().
  Reception(Loop& loop, Fd listener, bool shared, Strings operators, std::function<void()> wake);

  /// Passes on each user's calls for a moment. Returns whether any are left.
  bool serve(const std::function<void(const std::shared_ptr<Visit>&, const std::string&)>& handler);

 private:
  struct Guest {
    Principal principal;
    Time looked_up;
    std::list<std::shared_ptr<Visit>> visits;  ///< The oldest first.
    std::deque<std::shared_ptr<Visit>> unserved;
    std::shared_ptr<int64_t> allowance;
  };

  void admit(Fd socket);
  void identify(Guest& guest, uint32_t uid, uint32_t gid) const;
  static bool make_room(Guest& guest);

  Loop& loop_;
  const bool shared_;
  const Strings operators_;
  const std::function<void()> wake_;
  std::map<uint32_t, Guest> guests_;
};

}  // namespace hetq
