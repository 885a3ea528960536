#include <fmt/format.h>

#include <set>

#include "app/fit.hpp"
#include "match/compile.hpp"
#include "match/diagnose.hpp"
#include "match/settle.hpp"
#include "slurmtext/request_text.hpp"
#include "support.hpp"

namespace hetq {
namespace {

FitReport report(const std::string& flags, const Cluster& cluster) {
  const Query asked = query(flags, cluster);
  return report_fit(asked, match(asked, cluster), cluster);
}

Strings changes(const FitReport& answer) {
  Strings all;
  for (const Fix& fix : answer.fixes) all.push_back(fix.change);
  return all;
}

/// The flags that compiling adds or changes.
std::string compiled(const std::string& flags, const Cluster& cluster) {
  const Query asked = query(flags, cluster);
  const auto settled = settle(asked, match(asked, cluster), cluster, "x86_64");
  if (!settled) return message(settled);
  return join(changed_flags(asked.request, must(compile(asked, settled->routes, cluster)).request),
              " ");
}

TEST(Fit, ExplainsTwoTagsThatNoNodeHas) {
  const FitReport answer =
      report("--gpus=1 -t 60 -C GPU_ANY&GPU_SKU:A100&GPU_MEM:96GB", example("vacc"));
  EXPECT_EQ(answer.explanation,
            "No node has both GPU_SKU:A100 and GPU_MEM:96GB: the A100s here have 40 GB.");
  EXPECT_THAT(changes(answer), ElementsAre("-C 'GPU_ANY&GPU_SKU:A100'", "-C 'GPU_ANY&vram>=96G'"));
}

TEST(Fit, CountsMemoryTimePartitionAndAccountAreTerms) {
  const Cluster& discovery = example("discovery");
  EXPECT_EQ(report("-N1 --gpus=4 -p gpu", discovery).explanation,
            "Nothing here offers both --gpus=4 and --nodes=1: the most there is 3 GPUs.");
  EXPECT_THAT(changes(report("-N1 --gpus=4 -p gpu", discovery)),
              ElementsAre("--nodes=2", "--gpus=3"));
  EXPECT_THAT(changes(report("-C gpu=a100 --mem=500G", discovery)),
              ElementsAre("--mem=242G", "--gpus-per-node=1 -p gpu without --constraint"));
  EXPECT_THAT(changes(report("-p debug -t 2:00:00", discovery)),
              ElementsAre("-p main", "--time=01:00:00"));
  const FitReport account = report("-C gpu=mi300x -A do016", example("cosma"));
  EXPECT_THAT(account.conflict, ElementsAre("gpu=mi300x", "--account=do016"));
  EXPECT_THAT(changes(account), Contains("-A do018"));
}

TEST(Fit, DeadNodesNeverCountAndDrainedOnesHaveNoStart) {
  EXPECT_FALSE(report("-C sycl", example("cosma")).feasible());
  const FitReport drained = report("-C gpu=a30", example("cosma"));
  ASSERT_EQ(drained.options.size(), 1U);
  EXPECT_EQ(drained.options[0].why_no_start, "draining");
  EXPECT_THAT(report("--gpus=10 -C gpu=v100", example("cosma")).options.at(0).ssh_nodes,
              ElementsAre("gn001"));
}

TEST(Fit, APlainJobMixesModelsWhereNoSingleOneIsInService) {
  const FitReport answer =
      report("-p cosma8-shm2 -A do018 -N2 --gpus-per-node=1", example("cosma"));
  EXPECT_EQ(answer.options.at(0).gpu, "MI100 + MI210");
  EXPECT_EQ(answer.options.at(0).availability, Availability::kNow);
}

TEST(Fit, OverlappingCountsAreSeatedWhereverThatIsPossible) {
  const Cluster cluster = from_conf(
      "NodeName=n1 Feature=a,b\nNodeName=n2 Feature=a\nPartitionName=p Nodes=ALL Default=YES");
  EXPECT_TRUE(report("-N2 -C [a*1&b*1]", cluster).feasible());
  EXPECT_FALSE(report("-N2 -C [a*1&b*2]", cluster).feasible());
  EXPECT_THAT(report("-N2 -C b&a*1", cluster).warnings, Contains(HasSubstr("does not enforce b")));
}

TEST(Fit, PartitionLimitsAndDefaultsApply) {
  const Cluster cluster = from_conf(
      "DefMemPerCPU=1000\nNodeName=n[1-4] CPUs=16 RealMemory=8000 Gres=gpu:t4:4,shard:8\n"
      "PartitionName=p Nodes=ALL Default=YES MaxNodes=2\nPartitionName=q Nodes=ALL DefCpuPerGPU=4 "
      "MaxMemPerCPU=100");
  for (const char* flags : {"-c8", "-n16", "--gres=shard:8", "-n4 --gpus-per-task=2", "-pq -N1 -G2",
                            "-pq --mem=1600"}) {
    EXPECT_TRUE(report(flags, cluster).feasible()) << flags;
  }
  for (const char* flags : {"-c9", "-n17", "-N3", "--gres=shard:9", "-n5 --gpus-per-task=2",
                            "-n1 -G5", "-pq -N1 -G3", "-pq --mem=1700"}) {
    EXPECT_FALSE(report(flags, cluster).feasible()) << flags;
  }
}

TEST(Compile, UsesTagsElseATypeElseExclusions) {
  EXPECT_EQ(compiled("-G2 -C vram>=80G&fp64", example("vacc")),
            "--nodes=1 --constraint=GPU_MEM:140GB|GPU_MEM:80GB");
  EXPECT_EQ(compiled("-G1 -C gpu=l40s", example("discovery")),
            "--gpus=l40s:1 --nodes=1 --partition=gpu --constraint=");
  EXPECT_EQ(
      compiled("-G1 -C fp64", example("discovery")),
      "--nodes=1 --partition=gpu --exclude=a01-[01-20],b04-[01-18],c02-[01-12] --constraint=");
  EXPECT_EQ(compiled("-C uarch=zen3", example("discovery")), "--nodes=1 --constraint=zen3");
}

TEST(Compile, StatesTheGpusPerNodeWhereSomeNodesHaveTooFew) {
  EXPECT_EQ(compiled("-G8 -C fp64", example("vacc")),
            "--gpus-per-node=8 --nodes=1 --constraint=GPU_FP:FP64");
}

TEST(Compile, OffersSeveralModelsToSeveralNodesInABracket) {
  EXPECT_EQ(compiled("-N2 -G8 -C GPU_ANY&fp64", example("vacc")),
            "--constraint=GPU_ANY&[GPU_SKU:H100|GPU_SKU:H200_SXM|GPU_SKU:H200_NVL]");
}

TEST(Compile, CountedNeedsAreMetByNamingNodes) {
  EXPECT_EQ(compiled("-N2 --gpus-per-node=1 -C cpu=epyc-7282*1&gpu=a40", example("discovery")),
            "--gpus-per-node=a40:1 --partition=gpu --nodelist=b04-01,c02-01 --constraint=");
}

TEST(Compile, NamingBothVendorsSettlesIt) {
  EXPECT_THAT(compiled("-G1 -C arch=x86_64&fp64", example("hpcats")),
              HasSubstr("GPUs from amd and nvidia fit"));
  EXPECT_THAT(compiled("-G1 -C cuda|hip&arch=x86_64", example("hpcats")),
              HasSubstr("--partition=amd,highmem"));
}

/// Nodes with one or two models, with tags or without, in overlapping partitions.
Cluster random_cluster() {
  std::string conf;
  Strings second = {"k0n1"};
  const bool tagged = Draw::number(0, 1) == 1;
  for (int kind = Draw::number(1, 5); kind >= 0; --kind) {
    const std::string type = Draw::one_of({"v100", "a100", "h100", "l40s"});
    const std::string other = Draw::one_of({"", "", "", ",gpu:t4:2", ",gpu:a40:1"});
    const std::string tags = (tagged ? type + "," : "") + Draw::one_of({"x", "y", "x,y"}) +
                             Draw::one_of({",zen3", ",zen4"});
    conf += fmt::format(
        "NodeName=k{}n[1-{}] CPUs={} RealMemory=64000 Gres=gpu:{}:{}{} Feature={}\n", kind,
        Draw::number(1, 3), 8 << Draw::number(0, 2), type, Draw::number(1, 4), other, tags);
    if (Draw::number(0, 1) == 1) second.push_back(fmt::format("k{}n1", kind));
  }
  return from_conf(conf +
                   "NodeName=cpu CPUs=8 RealMemory=64000 Feature=x,y\nPartitionName=p Nodes=ALL "
                   "Default=YES MaxTime=60\nPartitionName=q Nodes=" +
                   join(second, ","));
}

std::string random_flags() {
  const Strings needs = {"vram>=40G", "fp64",       "rt",        "gpu=a100", "gpu!=v100",
                         "bf16",      "uarch=zen3", "vram<=16G", "gen>=ada"};
  std::string constraint = Draw::one_of(needs);
  for (int left = Draw::number(0, 2); left > 0; --left) {
    constraint += Draw::one_of({"&", "|"}) + Draw::one_of({Draw::one_of(needs), "x", "(y|rt)"});
  }
  return fmt::format("{}{} -C {}{} {} {} {} {}", Draw::one_of({"--gpus=", "--gres=gpu:"}),
                     Draw::number(2, 6) / Draw::number(1, 2), constraint,
                     Draw::one_of({"", "", "", "&[x|y]", "&[fp64|rt]"}),
                     Draw::one_of({"", "", "-N1", "-n4 -c4"}),
                     Draw::one_of({"", "-pq", "-pp,q", "-t90", "--mem=100G"}),
                     Draw::one_of({"", "", "-xk0n1", "-wk1n1"}),
                     Draw::one_of({"", "", "--prefer=y", "--prefer=fp64"}));
}

/// What is wrong with the GPUs that Slurm could give a job that asks for `plain`.
std::string fault_in(const Query& asked, const Query& plain, const Cluster& cluster) {
  const Shape shape(plain.request);
  const Strings types = plain.request.gpu_types();
  const bool one_gpu = shape.max_nodes == 1 && std::max(shape.gpus, shape.gpus_per_node) == 1;
  for (const Route& route : match(plain, cluster).routes) {
    std::set<const GpuModel*> models;
    for (const Route& sibling : match(plain, cluster).routes) {
      if (sibling.partition != route.partition || sibling.alternative != route.alternative)
        continue;
      for (const Place place : sibling.places) {
        const Hardware& hardware = *cluster.nodes[place.node].hardware;
        if (shape.max_nodes == 1) models.clear();
        for (const GpuSet& set : hardware.gpus) {
          if (!types.empty() && set.type != types[0]) continue;
          if (!admits(asked.constraint, {&hardware, &set}))
            return "it admits " + set.type + " on " + cluster.nodes[place.node].name;
          models.insert(set.model.get());
        }
        if (models.size() > 1 && !one_gpu) return "it can mix models";
      }
    }
  }
  return "";
}

TEST(Compile, NeverAdmitsWhatTheNeedsRuleOutNorLoosensTheRequest) {
  int compiled_count = 0;
  for_all([&]() -> std::string {
    const Cluster cluster = random_cluster();
    const std::string flags = random_flags();
    const Query asked = query(flags, cluster);
    const Match found = match(asked, cluster);
    if (!found.feasible()) return "";
    ++compiled_count;
    Request request =
        must(compile(asked, must(settle(asked, found, cluster, "x86_64")).routes, cluster)).request;
    const std::string context = flags + " => " + join(request_flags(request), " ") + ": ";
    const auto within = [](const Strings& part, const Strings& whole) {
      return std::ranges::all_of(part, [&](auto& name) { return contains(whole, name); });
    };
    if (!within(asked.request.exclude, request.exclude)) return context + "it drops an exclusion";
    if (!asked.request.partitions.empty() && !within(request.partitions, asked.request.partitions))
      return context + "it adds a partition";
    // Slurm tries the preference by itself, so that must be as safe as the constraint.
    const std::string prefer = std::exchange(request.prefer, "");
    for (const std::string& constraint :
         {request.constraint, asked.request.prefer.empty() ? request.constraint : prefer}) {
      Request trial = request;
      trial.constraint = constraint;
      const Query plain = must(make_query(trial, cluster));
      if (plain.has_needs || !feasible(plain, cluster)) return context + "Slurm cannot run it";
      if (const std::string fault = fault_in(asked, plain, cluster); !fault.empty())
        return context + fault;
    }
    return "";
  });
  EXPECT_GT(compiled_count, 15);
}

TEST(Diagnose, ConflictsAreMinimalAndFixesRun) {
  int refused = 0;
  for_all([&]() -> std::string {
    const Cluster cluster = random_cluster();
    std::string flags = random_flags();
    const Query asked = query(flags, cluster);
    if (feasible(asked, cluster) != match(asked, cluster).feasible())
      return flags + ": two verdicts";
    if (feasible(asked, cluster)) return "";
    ++refused;
    const RequestTerms conflict = find_conflict(asked, cluster);
    if (feasible(only(asked, cluster, conflict), cluster)) return flags + ": the conflict runs";
    for (const RequestTerm& term : conflict) {
      RequestTerms fewer = conflict;
      std::erase(fewer, term);
      if (!feasible(only(asked, cluster, fewer), cluster))
        return flags + ": the conflict is not minimal";
    }
    const FitReport answer = report(flags, cluster);
    for (const Fix& fix : answer.fixes) {
      if (!feasible(query(join(fix.args, " "), cluster), cluster))
        return flags + ": a fix fails: " + fix.change;
    }
    return answer.fixes.empty() ? flags + ": no fix" : "";
  });
  EXPECT_GT(refused, 15);
}

}  // namespace
}  // namespace hetq
