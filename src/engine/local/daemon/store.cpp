#include "engine/local/daemon/store.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "engine/local/protocol.hpp"
#include "sys/process.hpp"

namespace hetq {
namespace {

constexpr int kStoreVersion = 2;

/// Blobs are the records of records.hpp. The other columns of `jobs` repeat what is searched by.
constexpr const char* kSchema = R"(
CREATE TABLE jobs (
  key INTEGER PRIMARY KEY, family INTEGER NOT NULL, family_size INTEGER NOT NULL,
  task INTEGER NOT NULL, ended INTEGER, badness INTEGER, record BLOB NOT NULL);
CREATE INDEX jobs_by_end ON jobs (ended, family, family_size);
CREATE TABLE earlier_runs (key INTEGER NOT NULL, restarts INTEGER NOT NULL, record BLOB NOT NULL,
  PRIMARY KEY (key, restarts));
CREATE TABLE specs (
  id INTEGER PRIMARY KEY, token TEXT UNIQUE, spec BLOB NOT NULL, environment INTEGER NOT NULL,
  launch BLOB NOT NULL);
CREATE TABLE environments (id INTEGER PRIMARY KEY, variables BLOB NOT NULL);
CREATE TABLE ledger (id INTEGER PRIMARY KEY, ledger BLOB NOT NULL);
PRAGMA user_version = 2;
)";

struct Blob {
  std::string bytes;
};

void bind(SQLite::Statement& statement, int index, int64_t value) { statement.bind(index, value); }
void bind(SQLite::Statement& statement, int index, JobKey key) {
  statement.bind(index, number_of(key));
}
void bind(SQLite::Statement& statement, int index, SpecId id) {
  statement.bind(index, static_cast<int64_t>(id));
}
void bind(SQLite::Statement& statement, int index, const std::string& text) {
  statement.bind(index, text);
}
void bind(SQLite::Statement& statement, int index, const Blob& blob) {
  statement.bind(index, blob.bytes.data(), static_cast<int>(blob.bytes.size()));
}
void bind(SQLite::Statement& statement, int index, std::optional<Time> time) {
  time ? statement.bind(index, int64_t{time->time_since_epoch().count()}) : statement.bind(index);
}

template <typename T>
Result<T> record_in(const SQLite::Column& column) {
  const auto* bytes = static_cast<const char*>(column.getBlob());
  return decode<T>({bytes, static_cast<size_t>(column.getBytes())});
}

int64_t badness(const JobRecord& job) {
  return job.outcome.state == JobState::kCompleted ? 0 : 1 + shell_status(job.outcome.wait_status);
}

}  // namespace

class Store::Database {
 public:
  explicit Database(const std::string& path)
      : sql(path, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE | SQLite::OPEN_NOMUTEX) {}

  /// Calls `on_row` for each row, until it fails. Statements are kept by the address of their text.
  template <typename OnRow, typename... Values>
  Status each(const char* text, OnRow on_row, const Values&... values) {
    try {
      SQLite::Statement& statement = statements_.try_emplace(text, sql, text).first->second;
      statement.tryReset();
      [[maybe_unused]] int index = 0;
      (hetq::bind(statement, ++index, values), ...);
      Status status;
      while (status && statement.executeStep()) status = on_row(statement);
      statement.tryReset();
      return status;
    } catch (const SQLite::Exception& error) {
      return failure(sql.getFilename(), error.what());
    }
  }

  template <typename... Values>
  Status run(const char* text, const Values&... values) {
    return each(text, [](SQLite::Statement&) { return Status(); }, values...);
  }

  /// The record in the first column of the one row.
  template <typename T, typename... Values>
  Result<T> one(const char* text, const Values&... values) {
    Result<T> found = failure(sql.getFilename(), "a row is missing");
    HETQ_TRY(each(
        text,
        [&](SQLite::Statement& row) {
          found = record_in<T>(row.getColumn(0));
          return Status();
        },
        values...));
    return found;
  }

  template <typename... Values>
  Status visit(const char* text, const Visitor& visitor, const Values&... values) {
    return each(
        text,
        [&](SQLite::Statement& row) {
          return record_in<JobRecord>(row.getColumn(0)).transform(visitor);
        },
        values...);
  }

  Status atomically(const std::function<Status()>& work) {
    HETQ_TRY(run("BEGIN"));
    Status done = work();
    if (done) done = run("COMMIT");
    if (!done) static_cast<void>(run("ROLLBACK"));
    return done;
  }

  static Failure failure(const std::string& path, std::string_view cause) {
    return engine_failure(fmt::format("the job database {} failed: {}", path, cause),
                          "Check that its disk has room, and that the daemon may write to it.");
  }

  SQLite::Database sql;
  Fd log;  ///< The write-ahead log, where it is to be synced.
  JobKey next_key{1};
  int64_t last_spec = 0;
  /// Each user's last environment. Most submissions repeat it.
  std::map<uint32_t, std::pair<Strings, int64_t>> environments;

 private:
  std::map<const char*, SQLite::Statement> statements_;
};

Store::Store(std::unique_ptr<Database> database) : database_(std::move(database)) {}
Store::Store(Store&& other) noexcept = default;
Store::~Store() = default;

Result<Store> Store::open(const std::string& path, bool durable) {
  try {
    auto database = std::make_unique<Database>(path);
    SQLite::Database& sql = database->sql;
    // With one exclusive user, the write-ahead log needs no shared memory, and so works on NFS.
    sql.exec(fmt::format(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = {}; PRAGMA page_size = 2048; "
        "PRAGMA journal_mode = WAL",
        durable ? "NORMAL" : "OFF"));
    const int version = sql.execAndGet("PRAGMA user_version").getInt();
    if (version != 0 && version != kStoreVersion) {
      const bool newer = version > kStoreVersion;
      return engine_failure(
          fmt::format("{} has format {}, which is {} than this hetq reads", path, version,
                      newer ? "newer" : "older"),
          newer ? "Upgrade hetq." : "No release wrote it. Move it away, and a new one is made.");
    }
    if (version == 0) sql.exec(fmt::format("BEGIN; {} COMMIT", kSchema));
    database->next_key = JobKey{sql.execAndGet("SELECT max(key) FROM jobs").getInt64() + 1};
    database->last_spec = sql.execAndGet("SELECT max(id) FROM specs").getInt64();
    if (durable) database->log = open_file(path + "-wal", O_RDONLY);
    if (durable && !database->log) return os_failure("open " + path + "-wal");
    return Store(std::move(database));
  } catch (const SQLite::Exception& error) {
    return Database::failure(path, error.what());
  }
}

JobKey Store::next_key() const { return database_->next_key; }

Status Store::add(Spec& spec, const std::string& token, Launch launch,
                  const std::vector<int>& tasks, HeldBy held) {
  Database& db = *database_;
  spec.id = SpecId{db.last_spec + 1};
  Strings variables = std::exchange(launch.environment, {});
  const auto& latest = db.environments[spec.owner.uid];
  int64_t environment = variables.empty() ? 0 : latest.second;
  HETQ_TRY(db.atomically([&]() -> Status {
    if (!variables.empty() && variables != latest.first) {
      HETQ_TRY(db.run("INSERT INTO environments VALUES (NULL, ?)", Blob{encode(variables)}));
      environment = db.sql.getLastInsertRowid();
    }
    HETQ_TRY(db.run("INSERT INTO specs VALUES (?, ?, ?, ?, ?)", spec.id, token, Blob{encode(spec)},
                    environment, Blob{encode(launch)}));
    JobRecord job{.key = spec.family, .family = spec.family, .spec = spec.id, .held = held};
    for (const int task : tasks) {
      job.task = task;
      HETQ_TRY(db.run("INSERT INTO jobs VALUES (?, ?, ?, ?, NULL, NULL, ?)", job.key, job.family,
                      std::ssize(tasks), int64_t{task}, Blob{encode(job)}));
      job.key = job.key + 1;
    }
    return {};
  }));
  ++db.last_spec;
  db.next_key = spec.family + std::ssize(tasks);
  if (!variables.empty()) db.environments[spec.owner.uid] = {std::move(variables), environment};
  return {};
}

Status Store::revise(Spec& spec) {
  const SpecId old = std::exchange(spec.id, SpecId{database_->last_spec + 1});
  HETQ_TRY(database_->run(
      "INSERT INTO specs SELECT ?, NULL, ?, environment, launch FROM specs WHERE id = ?", spec.id,
      Blob{encode(spec)}, old));
  ++database_->last_spec;
  return {};
}

Status Store::save(const std::map<JobKey, JobRecord>& jobs,
                   const std::vector<JobRecord>& earlier_runs) {
  Database& db = *database_;
  return db.atomically([&]() -> Status {
    for (const auto& [key, job] : jobs) {
      // Leaving the indexed column alone saves writing a page.
      if (job.finished() || job.restarts > 0) {
        HETQ_TRY(db.run("UPDATE jobs SET ended = ?, badness = ?, record = ? WHERE key = ?",
                        job.outcome.ended, badness(job), Blob{encode(job)}, key));
      } else {
        HETQ_TRY(db.run("UPDATE jobs SET record = ? WHERE key = ?", Blob{encode(job)}, key));
      }
    }
    for (const JobRecord& job : earlier_runs)
      HETQ_TRY(db.run("INSERT OR REPLACE INTO earlier_runs VALUES (?, ?, ?)", job.key,
                      int64_t{job.restarts}, Blob{encode(job)}));
    return {};
  });
}

Status Store::save(const Ledger& ledger) {
  return database_->run("INSERT OR REPLACE INTO ledger VALUES (1, ?)", Blob{encode(ledger)});
}

Status Store::sync() {
  if (!database_->log || fdatasync(database_->log.get()) == 0) return {};
  return Database::failure(database_->sql.getFilename(), os_error());
}

Result<JobRecord> Store::job(JobKey key) {
  return database_->one<JobRecord>("SELECT record FROM jobs WHERE key = ?", key);
}

Result<Spec> Store::spec(SpecId id) {
  return database_->one<Spec>("SELECT spec FROM specs WHERE id = ?", id);
}

Result<Launch> Store::launch(SpecId id) {
  Launch launch = HETQ_TRY(database_->one<Launch>("SELECT launch FROM specs WHERE id = ?", id));
  launch.environment = HETQ_TRY(
      database_->one<Strings>("SELECT coalesce(variables, x'00') FROM specs LEFT JOIN environments "
                              "ON environment = environments.id WHERE specs.id = ?",
                              id));
  return launch;
}

Result<Ledger> Store::ledger() {
  return database_->one<Ledger>("SELECT coalesce((SELECT ledger FROM ledger), x'00000000')");
}

Result<std::optional<SpecId>> Store::find_token(const std::string& token) {
  std::optional<SpecId> id;
  HETQ_TRY(database_->each(
      "SELECT id FROM specs WHERE token = ?",
      [&](SQLite::Statement& row) {
        id = SpecId{row.getColumn(0).getInt64()};
        return Status();
      },
      token));
  return id;
}

Result<std::optional<Family>> Store::family_of(JobKey key) {
  std::optional<Family> family;
  HETQ_TRY(database_->each(
      "SELECT family, family_size FROM jobs WHERE key = ?",
      [&](SQLite::Statement& row) {
        family = {JobKey{row.getColumn(0).getInt64()}, row.getColumn(1).getInt()};
        return Status();
      },
      key));
  return family;
}

Result<std::vector<JobKey>> Store::keys_since(std::optional<Time> since, bool whole_arrays) {
  std::vector<JobKey> keys;
  std::map<JobKey, int> arrays;
  const auto take = [&](SQLite::Statement& row) {
    const int size = row.getColumn(2).getInt();
    if (whole_arrays && size > 1) {
      arrays[JobKey{row.getColumn(1).getInt64()}] = size;
    } else {
      keys.push_back(JobKey{row.getColumn(0).getInt64()});
    }
    return Status();
  };
  HETQ_TRY(database_->each("SELECT key, family, family_size FROM jobs WHERE ended IS NULL", take));
  HETQ_TRY(
      database_->each("SELECT key, family, family_size FROM jobs WHERE ended >= ?", take, since));
  for (const auto& [first, size] : arrays) {
    for (int i = 0; i < size; ++i) keys.push_back(first + i);
  }
  std::ranges::sort(keys);
  return keys;
}

Result<std::vector<JobKey>> Store::last_ended(int count) {
  std::vector<JobKey> keys;
  const auto take = [&](SQLite::Statement& row) {
    keys.push_back(JobKey{row.getColumn(0).getInt64()});
    return Status();
  };
  HETQ_TRY(
      database_->each("SELECT key FROM jobs WHERE ended IS NOT NULL ORDER BY ended DESC LIMIT ?",
                      take, int64_t{count}));
  std::ranges::reverse(keys);
  return keys;
}

Result<std::vector<int>> Store::tasks_of(Family family) {
  std::vector<int> tasks;
  HETQ_TRY(database_->each(
      "SELECT task FROM jobs WHERE key >= ? AND key < ?",
      [&](SQLite::Statement& row) {
        tasks.push_back(row.getColumn(0).getInt());
        return Status();
      },
      family.first, family.first + family.size));
  return tasks;
}

Result<JobRecord> Store::worst_of(Family family) {
  return database_->one<JobRecord>(
      "SELECT record FROM jobs WHERE key >= ? AND key < ? ORDER BY badness DESC LIMIT 1",
      family.first, family.first + family.size);
}

Status Store::visit(Family family, const Visitor& visitor) {
  return database_->visit("SELECT record FROM jobs WHERE key >= ? AND key < ?", visitor,
                          family.first, family.first + family.size);
}

Status Store::visit_earlier_runs(JobKey key, const Visitor& visitor) {
  return database_->visit("SELECT record FROM earlier_runs WHERE key = ? ORDER BY restarts",
                          visitor, key);
}

}  // namespace hetq
