#include "engine/local/daemon/reception.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include "sys/host.hpp"
#include "sys/socket.hpp"
#include "sys/users.hpp"

namespace hetq {
namespace {

constexpr int64_t kBytesPerUser = int64_t{64} << 20;
constexpr size_t kMostConnections = 2048;
constexpr std::chrono::milliseconds kTurn{2};

/// Three quarters of the descriptors stay for the other users and the keepers.
size_t connections_per_user() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::min<size_t>(kMostConnections, limit.rlim_cur / 4);
}

}  // namespace

void Visit::answer(Reply reply) {
  std::ranges::move(warnings, std::back_inserter(reply.warnings));
  in_hand = false;
  on_leaving = {};
  link->send(encode(reply));
}

Reception::Reception(Loop& loop, Fd listener, bool shared, Strings operators,
                     std::function<void()> wake)
    : loop_(loop), shared_(shared), operators_(std::move(operators)), wake_(std::move(wake)) {
  loop.on_connection(std::move(listener), [this](Fd socket) { admit(std::move(socket)); });
}

void Reception::identify(Guest& guest, uint32_t uid, uint32_t gid) const {
  constexpr Duration kNamesLast{60};
  const Time now = clock_now();
  const bool current = uid == getuid() || now < guest.looked_up + kNamesLast;
  if (guest.allowance && guest.principal.who.gid == gid && current) return;
  if (!guest.allowance) guest.allowance = std::make_shared<int64_t>(kBytesPerUser);
  guest.looked_up = now;
  Principal& principal = guest.principal;
  principal.who = {uid, gid, user_name(uid), group_name(gid)};
  principal.is_operator = uid == getuid() || contains(operators_, principal.who.user);
  if (principal.is_operator || operators_.empty()) return;
  for (const std::string& group : group_names_of(principal.who.user))
    principal.is_operator |= contains(operators_, "@" + group);
}

/// The oldest connection that is silent, or does not read its reply, goes first.
bool Reception::make_room(Guest& guest) {
  static const size_t most = connections_per_user();
  if (guest.visits.size() < most) return true;
  const auto idle = std::ranges::find(guest.visits, false, &Visit::in_hand);
  if (idle == guest.visits.end()) return false;
  (*idle)->link->close();
  guest.visits.erase(idle);
  return true;
}

void Reception::admit(Fd socket) {
  const Peer peer = peer_of(socket.get());
  if (peer.uid != getuid() && (!shared_ || peer.uid == Peer().uid)) return;
  Guest& guest = guests_[peer.uid];
  identify(guest, peer.uid, peer.gid);
  if (guest.unserved.size() > 2 * kMostConnections || !make_room(guest)) return;
  const auto place =
      guest.visits.insert(guest.visits.end(), std::make_shared<Visit>(Visit{guest.principal}));
  (*place)->caller.pid = peer.pid;
  const auto left = [this, &guest, place] {
    const std::shared_ptr<Visit> visit = std::move(*place);
    guest.visits.erase(place);
    visit->gone = true;
    if (visit->on_leaving) std::exchange(visit->on_leaving, {})();
    if (visit->in_hand) wake_();
  };
  const auto called = [this, &guest, place, left, first = true](std::string_view bytes) mutable {
    Visit& visit = **place;
    if (!std::exchange(first, false) ||
        (bytes.size() > kMaxCallBytes / 128 && *guest.allowance < std::ssize(bytes))) {
      visit.link->close();
      return left();
    }
    *guest.allowance -= std::ssize(bytes);
    visit.call = bytes;
    visit.in_hand = true;
    guest.unserved.push_back(*place);
    wake_();
  };
  (*place)->link = loop_.link(std::move(socket), {kMaxCallBytes, called, left, guest.allowance});
}

bool Reception::serve(
    const std::function<void(const std::shared_ptr<Visit>&, const std::string&)>& handler) {
  bool more = false;
  for (auto& entry : guests_) {
    Guest& guest = entry.second;
    if (guest.unserved.empty()) continue;
    const auto until = std::chrono::steady_clock::now() + kTurn;
    do {
      const std::shared_ptr<Visit> visit = std::move(guest.unserved.front());
      guest.unserved.pop_front();
      const std::string call = std::exchange(visit->call, {});
      *guest.allowance += std::ssize(call);
      if (!visit->gone) handler(visit, call);
    } while (!guest.unserved.empty() && std::chrono::steady_clock::now() < until);
    more |= !guest.unserved.empty();
  }
  return more;
}

}  // namespace hetq
