#include "engine/files.hpp"

#include <fmt/format.h>

#include "model/identify.hpp"
#include "model/pools.hpp"
#include "site/site_file.hpp"
#include "slurmtext/cluster_text.hpp"
#include "slurmtext/job_text.hpp"
#include "slurmtext/policy_text.hpp"
#include "slurmtext/slurm_conf.hpp"
#include "slurmtext/trace.hpp"
#include "sys/file.hpp"

namespace hetq {
namespace {

constexpr size_t kMaxSnapshotBytes = size_t{256} << 20;

class FileEngine final : public Engine {
 public:
  FileEngine(std::string path, std::string site_path)
      : path_(std::move(path)), site_path_(std::move(site_path)) {}

  [[nodiscard]] Time now() const override {
    return parse_time(optional_file(saved::kNow).value_or("")).value_or(Engine::now());
  }

  Result<Cluster> cluster(Detail detail) override {
    if (is_folder(path_)) return snapshot(detail);
    return described(HETQ_TRY(read_file(path_)), detail);
  }

  /// `text` is the file's, read once: the path may be a pipe.
  Result<Cluster> described(const std::string& text, Detail detail) {
    const std::string name = lower(path_);
    const auto is_listing = [&](std::string_view key) { return text.contains(key); };
    if (!name.ends_with(".conf") && !name.ends_with(".toml") &&
        std::ranges::any_of(
            std::array{"CPUTot=", " Arch=", " TotalNodes=", "JobState=", "ReservationName="},
            is_listing)) {
      Snapshot texts = {{saved::kNodes, text}};
      return read_listings(texts, path_, detail);
    }
    if (name.ends_with(".conf") || (!name.ends_with(".toml") && lower(text).contains("nodename"))) {
      const auto reader = [&](const std::string& path) {
        return path == path_ ? text : read_file(path);
      };
      return with_facts(HETQ_TRY(read_slurm_conf(path_, reader)), site_path_, detail);
    }
    Cluster site = HETQ_TRY(parse_site(text, path_));
    HETQ_TRY(at(path_, check_complete(site)));
    identify_hardware(site);
    if (detail != Detail::kInventory) open_pools(site, WhichPools::kAll);
    return site;
  }

  Result<std::vector<Job>> jobs(const JobFilter& filter) override {
    if (!is_folder(path_)) return {};
    std::vector<Job> jobs = read_scontrol_jobs(HETQ_TRY(optional_file(saved::kJobs)));
    if (filter.live) return jobs;
    if (filter.since || !filter.ids.empty())
      add_past_jobs(past_jobs().value_or(std::vector<Job>()), false, jobs);
    std::erase_if(jobs, [&](const Job& job) {
      return !selects(filter, job) ||
             (job.finished() && filter.ids.empty() && (!filter.since || job.ended < filter.since));
    });
    return jobs;
  }

  std::vector<Job> history(Cluster& cluster, bool /*only_own*/) override {
    Result<std::vector<Job>> jobs = past_jobs();
    if (!jobs) add_unique(cluster.warnings, "the history is not used: " + describe(jobs.error()));
    return std::move(jobs).value_or(std::vector<Job>());
  }

  void read_limits(Cluster& cluster) override {
    read_qos_table(optional_file(saved::kQos).value_or(""), cluster.policy);
    read_association_table(optional_file(saved::kAssociations).value_or(""), cluster.policy);
    read_usage_table(optional_file(saved::kUsage).value_or(""), cluster.policy);
  }

  [[nodiscard]] std::string speeds_path() const override {
    return speeds_beside(is_folder(path_) || lower(path_).ends_with(".toml") ? path_ : site_path_);
  }
  [[nodiscard]] std::string site_path() const override { return site_path_; }
  [[nodiscard]] std::string conf_folder() const override {
    return is_folder(path_) ? path_ : parent_folder(path_);
  }

  Result<Snapshot> save(Strings& warnings) override {
    if (!is_folder(path_)) return Engine::save(warnings);
    HETQ_TRY(snapshot(Detail::kHardware));
    Snapshot texts;
    for (const char* name :
         {saved::kNow, saved::kNodes, saved::kPartitions, saved::kJobs, saved::kReservations,
          saved::kConfig, saved::kHistory, saved::kQos, saved::kAssociations, saved::kUsage}) {
      if (std::string text = HETQ_TRY(optional_file(name)); !text.empty())
        texts[name] = std::move(text);
    }
    return texts;
  }

  [[nodiscard]] bool runs_jobs() const override { return false; }

 private:
  [[nodiscard]] Failure unable() const override {
    return bad_input(fmt::format("{} describes a cluster, and runs no jobs", path_),
                     "Use --on slurm or --on local, or try it with `hetq rehearse`. For a job, "
                     "--dry-run shows the command.");
  }

  [[nodiscard]] Result<std::vector<Job>> past_jobs() const {
    const std::string text = HETQ_TRY(optional_file(saved::kHistory));
    if (trim(text).empty()) return std::vector<Job>();
    std::vector<Job> jobs = HETQ_TRY(read_trace(text, path_ + "/" + saved::kHistory)).jobs;
    std::erase_if(jobs, [moment = now()](const Job& job) { return job.ended > moment; });
    return jobs;
  }

  [[nodiscard]] Result<std::string> optional_file(const std::string& name) const {
    const std::string path = path_ + "/" + name;
    std::string text = path_exists(path) ? HETQ_TRY(read_file(path, kMaxSnapshotBytes)) : "";
    HETQ_TRY(check_lines(text, path));
    return text;
  }

  Result<Cluster> snapshot(Detail detail) {
    HETQ_TRY(at(path_ + "/" + saved::kVersion,
                check_snapshot_version(HETQ_TRY(optional_file(saved::kVersion)))));
    Snapshot texts;
    for (const char* name :
         {saved::kNodes, saved::kPartitions, saved::kConfig, saved::kReservations})
      texts[name] = HETQ_TRY(optional_file(name));
    Cluster cluster = HETQ_TRY(read_listings(texts, path_ + "/" + saved::kNodes, detail));
    if (detail == Detail::kInventory) read_limits(cluster);
    return cluster;
  }

  Result<Cluster> read_listings(Snapshot& texts, const std::string& node_file, Detail detail) {
    const std::string partition_file = path_ + "/" + saved::kPartitions;
    const ClusterRecords records{
        .nodes = parse_scontrol(texts[saved::kNodes], "NodeName", node_file),
        .partitions = parse_scontrol(texts[saved::kPartitions], "PartitionName", partition_file),
        .reservations =
            parse_scontrol(texts[saved::kReservations], "ReservationName", saved::kReservations),
        .config = parse_scontrol_config(texts[saved::kConfig], saved::kConfig),
        .keep_settings = detail == Detail::kInventory};
    if (records.nodes.empty()) {
      return at(node_file,
                bad_input(path_exists(node_file) ? "it has no NodeName= records"
                                                 : "the snapshot lacks this file",
                          "Save a whole one with `hetq snapshot FOLDER`, or only the nodes with: "
                          "scontrol -a -d -o show node > scontrol-show-node.txt"));
    }
    Cluster cluster = HETQ_TRY(read_cluster(records));
    cluster.now = now();
    return with_facts(std::move(cluster), site_path_, detail);
  }

  std::string path_;
  std::string site_path_;
};

}  // namespace

Result<Cluster> read_described_cluster(const std::string& path, const std::string& text) {
  FileEngine files(path, path_exists(path + "/site.toml") ? path + "/site.toml" : "");
  return is_folder(path) ? files.cluster(Detail::kHardware)
                         : files.described(text, Detail::kHardware);
}

std::unique_ptr<Engine> open_files(std::string path, std::string site_path) {
  return std::make_unique<FileEngine>(std::move(path), std::move(site_path));
}

}  // namespace hetq
