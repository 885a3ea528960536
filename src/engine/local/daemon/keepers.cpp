#include "engine/local/daemon/keepers.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "engine/local/protocol.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"

namespace hetq {

Keepers::Keepers(Loop& loop, LocalPaths paths, bool shared, Listener listener)
    : loop_(loop),
      paths_(std::move(paths)),
      shared_(shared),
      listener_(std::move(listener)),
      idle_timer_(loop.timer()),
      reap_timer_(loop.timer()) {}

bool Keepers::usable(const Vacated& vacated) const {
  const auto keeper = keepers_.find(vacated.keeper);
  return vacated.fit_for_more && keeper != keepers_.end() && keeper->second.link &&
         keeper->second.pid != 0;
}

Status Keepers::take(JobRecord& job, std::vector<Vacated>& vacated) {
  const auto reused = std::ranges::find_if(vacated, [this](auto& each) { return usable(each); });
  if (reused != vacated.end()) {
    idle_.push_back(reused->keeper);
    vacated.erase(reused);
  }
  if (idle_.empty()) idle_.push_back(HETQ_TRY(spawn()));
  job.run.keeper = std::move(idle_.back());
  idle_.pop_back();
  Keeper& keeper = keepers_.at(job.run.keeper);
  keeper.job = job.key;
  job.run.keeper_pid = keeper.pid;
  return {};
}

Result<std::string> Keepers::spawn() {
  std::string name = random_word().substr(0, 12);
  const std::string folder = paths_.keeper(name);
  const auto start = [&]() -> Status {
    HETQ_TRY(make_private_folder(folder));
    if (shared_) chmod(folder.c_str(), 0711);
    std::string blank = encode(Report());
    blank.resize(kRecordBytes);
    const Fd record = open_file(keeper_record(folder), O_WRONLY | O_CREAT);
    if (!record || !write_all(record.get(), blank))
      return os_failure("write " + keeper_record(folder));
    const Fd listener = HETQ_TRY(listen_at(keeper_socket(folder)));
    auto [own, theirs] = HETQ_TRY(socket_pair());
    const pid_t pid = HETQ_TRY(spawn_self(
        {kKeeperName, folder}, {theirs.get(), -1, -1, listener.get()}, current_environment()));
    follow(name, std::move(own));
    keepers_.at(name).pid = pid;
    return {};
  };
  const Status started = start();
  if (started) return name;
  remove_tree(folder);
  return Failure(started.error());
}

void Keepers::follow(const std::string& name, Fd socket) {
  const auto reported = [this, name](std::string_view bytes) {
    Result<Report> report = decode<Report>(bytes);
    if (report) listener_(*std::exchange(keepers_.at(name).job, std::nullopt), std::move(*report));
  };
  const auto gone = [this, name] {
    Keeper& keeper = keepers_.at(name);
    keeper.link.reset();
    if (keeper.job) return listener_(*std::exchange(keeper.job, std::nullopt), last_report(name));
    // Any other is waiting for release(), and its record must stay until then.
    if (std::erase(idle_, name) > 0) dismiss(name);
  };
  keepers_[name].link = loop_.link(std::move(socket), {SIZE_MAX, reported, gone});
}

void Keepers::send(const std::string& name, const Order& order) {
  Keeper& keeper = keepers_.at(name);
  if (order.assignment) keeper.spec = order.assignment->spec.id;
  if (keeper.link) keeper.link->send(encode(order));
}

Vacated Keepers::take_back(const std::string& name) {
  keepers_.at(name).job.reset();
  return {name, true};
}

void Keepers::release(const Vacated& vacated) {
  constexpr Duration kIdleLife{5};
  keepers_.try_emplace(vacated.keeper);
  if (!usable(vacated)) return dismiss(vacated.keeper);
  idle_.push_back(vacated.keeper);
  if (std::exchange(idle_timer_set_, true)) return;
  idle_timer_->set(kIdleLife, [this] {
    idle_timer_set_ = false;
    for (const std::string& each : std::exchange(idle_, {})) dismiss(each);
  });
}

void Keepers::dismiss(const std::string& name) {
  const Keeper keeper = std::move(keepers_.extract(name).mapped());
  if (keeper.link) keeper.link->close();
  remove_tree(paths_.keeper(name));
  if (keeper.pid == 0) return;
  exiting_.push_back(keeper.pid);
  reap_later();
}

void Keepers::reap_later() {
  reap_timer_->set(std::chrono::milliseconds(100), [this] {
    std::erase_if(exiting_, [](int pid) { return waitpid(pid, nullptr, WNOHANG) != 0; });
    if (!exiting_.empty()) reap_later();
  });
}

Result<bool> Keepers::adopt(const JobRecord& job) {
  const std::string path = keeper_socket(paths_.keeper(job.run.keeper));
  Fd socket = connect_to(path);
  if (!socket && (errno == ECONNREFUSED || errno == ENOENT)) return false;
  if (!socket) return os_failure("connect to " + path);
  follow(job.run.keeper, std::move(socket));
  keepers_.at(job.run.keeper).job = job.key;
  return true;
}

std::optional<Report> Keepers::last_report(const std::string& name) const {
  Result<Report> report =
      decode<Report>(read_file(keeper_record(paths_.keeper(name))).value_or(""));
  return report ? std::optional(std::move(*report)) : std::nullopt;
}

void Keepers::sweep() const {
  for (const std::string& name : list_folder(paths_.keepers())) {
    if (!keepers_.contains(name)) remove_tree(paths_.keeper(name));
  }
}

}  // namespace hetq
