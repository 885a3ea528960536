#include "engine/compose/journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <nlohmann/json.hpp>
#include <thread>

namespace hetq {
namespace {

constexpr int kJournalVersion = 1;

std::string journal_path(const std::string& folder) { return folder + "/hetq-compose.json"; }

const Strings& phase_words() {
  static const Strings words = {"moving", "undoing", "registering"};
  return words;
}

std::string journal_text(const std::map<std::string, PoolRecord>& pools) {
  nlohmann::json all = {{"version", kJournalVersion}, {"pools", nlohmann::json::object()}};
  for (const auto& [name, record] : pools) {
    nlohmann::json& entry =
        all["pools"][name] = {{"asked", record.asked}, {"asked_is_due", record.asked_is_due}};
    if (record.quiet_since) entry["quiet_since"] = record.quiet_since->time_since_epoch().count();
    if (const auto& change = record.change) {
      entry["change"] = {{"phase", phase_words()[static_cast<size_t>(change->phase)]},
                         {"before", change->before},
                         {"target", change->target},
                         {"drains", change->drains}};
    }
  }
  return all.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace

Result<std::map<std::string, PoolRecord>> read_journal(const std::string& folder) {
  const std::string path = journal_path(folder);
  std::map<std::string, PoolRecord> pools;
  if (!path_exists(path)) return pools;
  const std::string text = HETQ_TRY(read_file(path));
  try {
    const auto all = nlohmann::json::parse(text);
    if (all.at("version") != kJournalVersion)
      return at(path, bad_input("a later hetq has written it", "Use that one."));
    for (const auto& item : all.at("pools").items()) {
      const nlohmann::json& entry = item.value();
      PoolRecord& record = pools[item.key()] = {
          {}, entry.at("asked").get<Layout>(), entry.at("asked_is_due").get<bool>()};
      if (entry.contains("quiet_since"))
        record.quiet_since = Time(Duration(entry["quiet_since"].get<int64_t>()));
      if (!entry.contains("change")) continue;
      const nlohmann::json& change = entry["change"];
      const auto phase = std::ranges::find(phase_words(), change.at("phase").get<std::string>()) -
                         phase_words().begin();
      record.change = {static_cast<Recomposition::Phase>(std::min<ptrdiff_t>(phase, 2)),
                       change.at("before").get<Layout>(), change.at("target").get<Layout>(),
                       change.at("drains").get<std::map<std::string, std::string>>()};
    }
  } catch (const nlohmann::json::exception& error) {
    return at(path,
              bad_input(fmt::format("the journal is damaged: {}", error.what()),
                        "Remove it. The next run registers each host with what the fabric shows."));
  }
  return pools;
}

Result<Journal> Journal::open(const std::string& folder, Duration patience) {
  Journal journal;
  const std::string lock = folder + "/hetq-compose.lock";
  journal.lock_ = open_file(lock, O_RDWR | O_CREAT);
  if (!journal.lock_)
    return at(lock, answer_no("cannot open it: " + os_error(),
                              "Compose as root or Slurm's user, on the controller."));
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (flock(journal.lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return os_failure("lock " + lock);
    if (std::chrono::steady_clock::now() >= deadline)
      return answer_no("another composer is at work", "Try again when it has finished.");
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  journal.path_ = journal_path(folder);
  journal.pools_ = HETQ_TRY(read_journal(folder));
  journal.saved_ = journal_text(journal.pools_);
  return journal;
}

Status Journal::save() {
  std::string text = journal_text(pools_);
  if (text != saved_) HETQ_TRY(publish_files({{path_, text}}));
  saved_ = std::move(text);
  return {};
}

}  // namespace hetq
