#include <fmt/format.h>

#include "match/shape.hpp"
#include "slurmtext/cluster_text.hpp"
#include "slurmtext/job_text.hpp"
#include "slurmtext/slurm_conf.hpp"
#include "slurmtext/submission.hpp"
#include "support.hpp"

namespace hetq {
namespace {

std::string canonical(const std::string& flags) {
  const auto request = try_request(flags);
  return request ? join(request_flags(*request), " ") : message(request);
}

/// The first component's options, as name=value.
std::string header(const std::string& text) {
  const auto script = parse_script(text, "job.sh");
  if (!script) return message(script);
  Strings parts;
  for (const Setting& setting : script->components[0])
    parts.push_back(setting.name + "=" + setting.value);
  return join(parts, " ");
}

TEST(Options, AreReadAsGetoptReadsThem) {
  EXPECT_EQ(canonical("-N2 -c 4 --part gpu --constrain=a -HOt30 --res=r"),
            "--nodes=2 --cpus-per-task=4 --time=00:30:00 --partition=gpu --constraint=a "
            "--reservation=r --overcommit");
  EXPECT_EQ(canonical("--gres=gpu,shard:2 -G a100:2"), "--gpus=a100:2 --gres=gpu:1,shard:2");
  EXPECT_EQ(canonical("--gpus=1 --gpus=0 --exclusive"), "--gpus=0 --exclusive");
  EXPECT_EQ(canonical("--tres-per-task=cpu=4,gres/gpu=1"), "--gpus-per-task=1 --cpus-per-task=4");
  EXPECT_THAT(canonical("--gpus=-1"), HasSubstr("'-1' is not a number of GPUs"));
  EXPECT_THAT(canonical("--gpus=1.5"), HasSubstr("is not a number of GPUs"));
  EXPECT_THAT(canonical("-N 3-2"), HasSubstr("runs backwards"));
  EXPECT_THAT(canonical("--hold=yes"), HasSubstr("takes no value"));
  EXPECT_THAT(canonical("-Y"), HasSubstr("-Y is not an option"));
}

TEST(Options, CountsThatContradictEachOtherAreRefused) {
  for (const char* flags :
       {"-G1 -N2", "-G3 --gpus-per-node=2", "--gpus-per-task=1", "-G4 --gpus-per-task=1 -n2",
        "-N1 -wa,b", "-G1 -c2 --cpus-per-gpu=2", "--gpus-per-socket=1", "-G1 --gres=gpu:a100:1"}) {
    EXPECT_FALSE(check_counts(must(try_request(flags)))) << flags;
  }
}

TEST(Options, AVariableYieldsToAnotherWayOfCountingMemory) {
  Settings settings = {{.name = "mem-per-cpu", .value = "1G", .source = Source::kScript}};
  settings.push_back(
      environment_settings({"SBATCH_MEM_PER_NODE=9G", "SLURM_GPUS=2"}, SlurmCommand::kSbatch)
          .at(0));
  EXPECT_THAT(request_flags(must(read_request(settings, {}))), ElementsAre("--mem-per-cpu=1G"));
}

TEST(Options, ARequestIsReadBackFromItsFlags) {
  for_all([]() -> std::string {
    const std::string flags =
        Draw::text({"-G2 ", "-Gv100:1,a100:2 ", "--gres=gpu:1,nic:2 ", "-N1-3 ", "-N2 ", "-n8 ",
                    "-c3 ", "--mem=1500 ", "--mem=0 ", "-t1-2 ", "-t0 ", "-pa,b ", "-xn[1-3] ",
                    "-C(a|b) ", "-Ax ", "--exclusive "},
                   8);
    const Request request = must(try_request(flags));
    return must(try_request(join(request_flags(request), " "))) == request ? "" : flags;
  });
}

TEST(Script, DirectivesAreReadAsSbatchReadsThem) {
  EXPECT_EQ(header("#!/bin/sh\n\n#SBATCH -J 'a b'#c\n# note\n##SBATCH -N9\n#SBATCH--comment=\"#1\" "
                   "-N 2 # x\nls\n#SBATCH -N3"),
            "job-name=a b comment=#1 nodes=2");
  EXPECT_EQ(header("#!/bin/sh\n#SBATCH --image org/x -N1\n#HETQ -C vram>=80G"),
            "image=org/x nodes=1 constraint=vram>=80G");
  EXPECT_EQ(header("\xEF\xBB\xBF#!/bin/sh\r\n#SBATCH -p gpu\r\n"), "partition=gpu");
}

TEST(Script, FaultsNameTheirLine) {
  EXPECT_THAT(header("#!/bin/sh\n#SBATCH -J 'a"), HasSubstr("job.sh:2: this ' is never closed"));
  EXPECT_THAT(header("#!/bin/sh\n\n#SBATCH --time = 5"),
              HasSubstr("job.sh:3: '5' is not an option"));
  EXPECT_THAT(header("#!/bin/sh\n#SBATCH --dry-run"), HasSubstr("on a #HETQ line"));
  EXPECT_THAT(header("#!/bin/sh\n#SBATCH -C a\n#HETQ -C b"),
              HasSubstr("job.sh:3: --constraint is also set at job.sh:2"));
  EXPECT_THAT(header("#!/bin/sh\n#SBATCH\u00A0-N1"), HasSubstr("no-break space"));
  EXPECT_THAT(header("#!/bin/sh\n#SBATCH -Jx\u00A0--gpus=1"), HasSubstr("no-break space"));
  EXPECT_THAT(header("#!/bin/sh\n#SBATCH \u2013gpus=1"), HasSubstr("long dash"));
  EXPECT_THAT(header("echo"), HasSubstr("job.sh:1: the first line does not name an interpreter"));
  EXPECT_THAT(header("\xFF\xFE#"), HasSubstr("UTF-16"));
  EXPECT_THAT(must(parse_script("#!/bin/sh\nls\n#SBATCH -G1", "job.sh")).warnings,
              ElementsAre(HasSubstr("job.sh:3: this line has no effect")));
}

TEST(Script, LineEndsMakeNoDifference) {
  for_all([]() -> std::string {
    const std::string text =
        "#!/bin/sh\n" + Draw::text({"\n#SBATCH ", "\n#HETQ ", "-J", " ", "'", "\"", "\\", "#", "x",
                                    "\n", "hetjob", "--", "="},
                                   12);
    std::string windows;
    for (const char c : text) windows += c == '\n' ? "\r\n" : std::string(1, c);
    return header(text) == header("\xEF\xBB\xBF" + windows) ? "" : text;
  });
}

TEST(Conf, DefaultsIncludesSetsAndContinuations) {
  const std::map<std::string, std::string> files = {
      {"etc/slurm.conf",
       "clustername=c # note\r\nINCLUDE nodes.conf\r\nNodeSet=fast "
       "Feature=f\r\nPartitionName=DEFAULT MaxTime=60\r\n"
       "PartitionName=p Nodes=fast,b1\\\r\n Default=yes\r\nDownNodes=b1 Reason=\"bad fan\"\r\n"},
      {"etc/nodes.conf",
       "NodeName=DEFAULT Sockets=2 CoresPerSocket=4 RealMemory=100\nnodename = a[1-2] features=f "
       "gres=gpu:t4:2\nNodeName=b[1-2] CPUs=3"}};
  const Cluster cluster =
      must(read_slurm_conf("etc/slurm.conf", [&](auto& path) { return files.at(path); }));
  EXPECT_THAT(cluster.node_names(cluster.default_partition()->nodes),
              ElementsAre("a1", "a2", "b1"));
  EXPECT_EQ(cluster.partitions[0].max_time, std::chrono::hours(1));
  EXPECT_EQ(cluster.nodes[0].hardware->cpus, 8);
  EXPECT_EQ(cluster.nodes[0].hardware->gpu_count(), 2);
  EXPECT_EQ(cluster.nodes[2].reason, "bad fan");
  EXPECT_THAT(message(read_slurm_conf("a", [](auto&) { return "Include a"; })),
              HasSubstr("no file includes itself"));
  EXPECT_THAT(message(read_slurm_conf("a", [](auto&) { return "\nNodeName=n CPUs=many"; })),
              HasSubstr("a:2: CPUs=many is not a number"));
}

TEST(Conf, WhatSlurmWouldNotReadIsNeverMisread) {
  const auto fault = [](const std::string& text) {
    return message(read_slurm_conf("f", [&](auto&) { return text; }));
  };
  EXPECT_THAT(fault("NodeName=n\u00A0CPUs=4"), HasSubstr("no-break space"));
  EXPECT_THAT(fault("# a\rNodeName=n\r"), HasSubstr("bare carriage return"));
  EXPECT_THAT(fault("NodeName= CPUs=4"), HasSubstr("'CPUs=4' is not a host list"));
  EXPECT_THAT(fault("NodeName=g[1-2]("), HasSubstr("is not a host list"));
  EXPECT_THAT(fault("CPUs=4 RealMemory=9"), HasSubstr("names none"));
}

TEST(Accounts, AListCoversTheAccountsBelowThoseItNames) {
  Cluster cluster = from_conf(
      "NodeName=n\nPartitionName=p Nodes=n AllowAccounts=science\nPartitionName=q Nodes=n "
      "DenyAccounts=physics");
  read_associations("c|optics|optics||\nc|optics|art|q|\nother|x|x||\n", "c",
                    cluster.user.emplace());
  read_account_tree("root|\nscience|root\nphysics|science\noptics|physics\nart|root\n", cluster);
  EXPECT_EQ(cluster.user->accounts.size(), 2U);
  EXPECT_THAT(cluster.partitions[0].accounts.allowed, ElementsAre("science", "optics"));
  EXPECT_THAT(cluster.partitions[1].accounts.denied, ElementsAre("physics", "optics"));
}

TEST(Scontrol, ExitCodesInEachVersionsSpelling) {
  for (const auto& [text, code] :
       {std::pair("3:0", 3), std::pair("768", 3), std::pair("0:9", 137), std::pair("9", 137)}) {
    EXPECT_EQ(read_scontrol_jobs(fmt::format("JobId=1 JobState=FAILED ExitCode={}", text))
                  .at(0)
                  .exit_code,
              code)
        << text;
  }
}

TEST(Conf, AnyTextIsReadOrRefusedWithAPlace) {
  for_all([]() -> std::string {
    const std::string text =
        Draw::text({"\nNodeName=", "\nPartitionName=", "n", "[1-2]", " Gres=", "gpu", ":", "2", "(",
                    "(null)", " CPUs=", " Nodes=", "ALL", "\"", "\\", "=", ","},
                   14);
    const auto cluster = read_slurm_conf("f", [&](auto&) { return std::string(text); });
    return cluster || cluster.error().place.starts_with('f') ? "" : "no place for " + text;
  });
}

TEST(Scontrol, UsageComesFromWhateverThereIs) {
  const std::string text =
      "NodeName=a CPUAlloc=1 CPUTot=4 Gres=gpu:a100:2(S:0-1),gpu:t4:2 "
      "GresUsed=gpu:a100:2(IDX:0,1),gpu:t4:0(IDX:N/A) State=MIXED\n"
      "NodeName=b CPUAlloc=1 CPUTot=4\n   Gres=gpu:4\n   GresUsed=gpu:(null):3(IDX:0-2)\n   "
      "State=MIXED\n"
      "NodeName=c CPUAlloc=1 CPUTot=4 Gres=gpu:t4:4 State=MIXED CfgTRES=cpu=4,gres/gpu=4 "
      "AllocTRES=cpu=1,gres/gpu=1\n"
      "NodeName=d CPUAlloc=1 CPUTot=4 Gres=gpu:t4:4 State=MIXED CfgTRES=cpu=4 AllocTRES=cpu=1\n"
      "NodeName=e CPUTot=4 Gres=gpu:1 State=IDLE+DRAIN Reason=bad fan [root@2027-01-02T06:44:18] "
      "Comment=State=IDLE\n";
  const Cluster cluster = must(read_cluster({.nodes = parse_scontrol(text, "NodeName", "")}));
  std::vector<int> free;
  for (const Node& node : cluster.nodes) free.push_back(node.free_gpus(0));
  EXPECT_THAT(free, ElementsAre(0, 1, 3, 0, 0));
  EXPECT_EQ(cluster.nodes[0].free_gpus(1), 2);
  EXPECT_TRUE(cluster.nodes[3].gpu_use_unknown);
  EXPECT_EQ(cluster.nodes[4].reason, "bad fan");
}

TEST(Scontrol, JobsInEachVersionsSpelling) {
  for (const char* tres : {"TresPerNode=gres:gpu:a100:2", "TresPerNode=gres/gpu:a100:2",
                           "ReqTRES=cpu=1,gres/gpu=4,gres/gpu:a100=4"}) {
    const auto jobs = read_scontrol_jobs(
        fmt::format("JobId=9 ArrayJobId=7 ArrayTaskId=2-5 JobName=a b JobState=PENDING "
                    "NumNodes=2-2 StartTime=2027-01-02T06:44:18 {}",
                    tres));
    ASSERT_EQ(jobs.size(), 1U);
    EXPECT_EQ(std::tuple(jobs[0].id.text(), jobs[0].name, jobs[0].gpus, jobs[0].gpu),
              std::tuple("7_[2-5]", "a b", 4, "a100"));
    EXPECT_FALSE(jobs[0].started);
  }
  EXPECT_EQ(parse_time("1970-01-02T01:00:00+01:00"), Time(std::chrono::days(1)));
}

}  // namespace
}  // namespace hetq
