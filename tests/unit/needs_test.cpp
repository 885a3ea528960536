#include <fmt/format.h>

#include "match/matcher.hpp"
#include "model/hostlist.hpp"
#include "support.hpp"

namespace hetq {
namespace {

/// The nodes that the constraint admits.
std::string admitted(const std::string& text, const Cluster& cluster) {
  const Constraint constraint = must(parse_constraint(text, cluster));
  Strings names;
  for (const Node& node : cluster.nodes) {
    const auto& sets = node.hardware->gpus;
    if (!node.login &&
        admits(constraint, {node.hardware.get(), sets.empty() ? nullptr : sets.data()}))
      names.push_back(node.name);
  }
  return fold_hosts(names);
}

TEST(Needs, GpuFacts) {
  for (const auto& [need, nodes] : std::vector<std::pair<std::string, std::string>>{
           {"vram>=128G", "ga[007-008],gi001"},
           {"VRAM > 0.125 TB", "ga007"},
           {"vram=80", "gn004"},
           {"cc>=9.0", "gn[002-004]"},
           {"cc<8", "gn001"},
           {"fp64>=60", "ga[007-008]"},
           {"fp32>=130", "ga007"},
           {"bandwidth>=4T", "ga[007-008],gn[002-003]"},
           {"gpu=h100", "gn004"},
           {"gpu=MI300", "ga[007-008]"},
           {"cuda&gpu!=a100&gpu!=a30&gpu!=gh200", "gn[001,004]"},
           {"gen>=hopper", "gn[002-004]"},
           {"gen<=cdna2", "ga[004-006]"},
           {"vendor=amd", "ga[004-008]"},
           {"target=gfx90a", "ga[005-006]"},
           {"target=sm70", "gn001"},
           {"fp8&hip", "ga[007-008]"},
           {"unified", "ga008"},
           {"sycl", "gi001"},
           {"xgmi", "ga[007-008]"},
           {"nvlink|mig", ""}}) {
    EXPECT_EQ(admitted(need, example("cosma")), nodes) << need;
  }
}

TEST(Needs, HostFacts) {
  EXPECT_EQ(admitted("arch=arm64", example("hpcats")), "node[003-004]");
  EXPECT_EQ(admitted("cpu=xeon-6258r", example("hpcats")), "node005");
  EXPECT_EQ(admitted("uarch=zen2&infiniband", example("hpcats")), "node006");
  EXPECT_EQ(admitted("confidential", example("hpcats")), "");
  EXPECT_EQ(admitted("ghz>=3", example("discovery")), "a02-[01-04],b04-[01-18]");
  EXPECT_EQ(admitted("uarch=skylake&cpu!=xeon-4116", example("discovery")), "d01-[01-29]");
}

TEST(Needs, UnknownNeverSatisfies) {
  const Cluster cluster =
      from_conf("NodeName=a Gres=gpu:a100:1\nNodeName=u Gres=gpu:1\nNodeName=none");
  EXPECT_EQ(admitted("vram>=40G", cluster), "a");
  EXPECT_EQ(admitted("vram>=80G", cluster), "");
  EXPECT_EQ(admitted("vram<80G", cluster), "");
  EXPECT_EQ(admitted("gpu!=p100", cluster), "a");
  EXPECT_EQ(admitted("vram>=80G|fp64", cluster), "a");
}

TEST(Needs, AGenerationGivesWhatAllItsCardsShare) {
  const Cluster cluster =
      from_conf("NodeName=v Gres=gpu:volta:1\nNodeName=a Gres=gpu:1 Feature=ampere");
  EXPECT_EQ(admitted("fp64&tensor&cc=7.0&gpu!=p100", cluster), "v");
  EXPECT_EQ(admitted("bf16", cluster), "a");
  EXPECT_EQ(admitted("gpu=v100|vram>=32G", cluster), "");
}

TEST(Needs, ASliceIsNotItsCard) {
  const Cluster cluster =
      from_conf("NodeName=whole Gres=gpu:a100:1\nNodeName=slice Gres=gpu:a100_3g.20gb:2");
  EXPECT_EQ(admitted("gpu=a100", cluster), "whole");
  EXPECT_EQ(admitted("mig&bf16&vram>=20G", cluster), "slice");
}

TEST(Needs, ASitesOwnTagWins) {
  const Cluster cluster =
      from_conf("NodeName=a Gres=gpu:a100:1\nNodeName=t Gres=gpu:t4:1 Feature=fp64,gpu");
  EXPECT_EQ(admitted("fp64&gpu", cluster), "t");
  EXPECT_FALSE(mentions_needs("fp64&gpu", cluster));
  EXPECT_EQ(admitted("fp64>=5", cluster), "a");
}

TEST(Constraint, ErrorsShowACaretAndARemedy) {
  const auto error = [](const std::string& text) {
    return message(parse_constraint(text, example("vacc")));
  };
  EXPECT_EQ(error("fp64&(rt|cuda"),
            "this ( is never closed\n  fp64&(rt|cuda\n       ^\n  Add a ).");
  EXPECT_EQ(
      error("rt&vrma>=80G"),
      "'vrma' is not a fact that can be compared\n  rt&vrma>=80G\n     ^\n  Did you mean 'vram'?");
  for (const auto& [text, part] : std::vector<std::pair<std::string, std::string>>{
           {"gpu_any", "Did you mean 'GPU_ANY'?"},
           {"a100", "write gpu=a100"},
           {"NVIDIA", "Write vendor=nvidia."},
           {"gpu=h10o", "Did you mean 'h100'?"},
           {"gen>=amper", "Did you mean 'ampere'?"},
           {"vram", "Quote it, as in -C 'vram>=80G'"},
           {"vram=>80G", "'=>' is not a comparison"},
           {"vram>=lots", "Write it like vram>=80G"},
           {"cc>=80", "Write it like cc>=8.0"},
           {"gpu>=a100", "has no order"},
           {"rt=1", "cannot be compared"},
           {"rt&&fp8", "a name is missing"},
           {"rt&", "a name is missing"},
           {"((rt))", "nothing to nest"},
           {"(rt*2)", "a count cannot stand inside"},
           {"rt*0", "must be followed by a number"},
           {"[rt|fp8]&[rt|fp8]", "only one [...]"},
           {"[rt&fp8]", "needs a count"},
           {"[rt*1|fp8]", "only | and no counts"},
           {"rt)", "closes nothing"},
           {"GPU_ANY &GPU_CC:8.0", "the space as part of the name"}}) {
    EXPECT_THAT(error(text), HasSubstr(part)) << text;
  }
}

/// Node n has tag a, b and c by the bits of n.
const Cluster& every_combination() {
  static const Cluster cluster = [] {
    std::string conf;
    for (int n = 0; n < 8; ++n) {
      conf += fmt::format("NodeName=n{} Feature=x{}{}{}\n", n, (n & 1) != 0 ? ",a" : "",
                          (n & 2) != 0 ? ",b" : "", (n & 4) != 0 ? ",c" : "");
    }
    return from_conf(conf);
  }();
  return cluster;
}

/// A random chain, and the nodes that it admits as a bit set, worked out left to right.
std::pair<std::string, unsigned> chain(
    const std::function<std::pair<std::string, unsigned>()>& operand) {
  auto [text, nodes] = operand();
  for (int left = Draw::number(0, 3); left > 0; --left) {
    const std::string sign = Draw::one_of({"&", ",", "|"});
    const auto next = operand();
    text += sign + next.first;
    nodes = sign == "|" ? nodes | next.second : nodes & next.second;
  }
  return {text, nodes};
}

TEST(Constraint, IsReadLeftToRightAndPrintsAsItself) {
  for_all([]() -> std::string {
    const auto tag = [] {
      const std::string name = Draw::one_of({"a", "b", "c"});
      return std::pair(
          name, std::map<std::string, unsigned>{{"a", 0xAA}, {"b", 0xCC}, {"c", 0xF0}}.at(name));
    };
    const auto [text, bits] = chain([&] {
      auto group = Draw::number(0, 2) == 0 ? chain(tag) : tag();
      return std::pair(group.first.size() > 1 ? "(" + group.first + ")" : group.first,
                       group.second);
    });
    Strings expected;
    for (unsigned n = 0; n < 8; ++n) {
      if (((bits >> n) & 1U) != 0) expected.push_back(fmt::format("n{}", n));
    }
    const std::string printed = must(parse_constraint(text, every_combination())).text();
    const bool right = admitted(text, every_combination()) == fold_hosts(expected) &&
                       admitted(printed, every_combination()) == fold_hosts(expected);
    return right ? "" : text;
  });
}

TEST(Constraint, AnyTextIsReadOrRefusedWithACaret) {
  for_all([]() -> std::string {
    const std::string text = Draw::text({"a", "b", "&", "|", ",", "(", ")", "[", "]", "*", "2", " ",
                                         "vram", ">=", "8G", "rt", "\xFF"},
                                        9);
    const auto parsed = parse_constraint(text, every_combination());
    if (!parsed) return parsed.error().excerpt.ends_with('^') ? "" : "no caret for " + text;
    return must(parse_constraint(parsed->text(), every_combination())).text() == parsed->text()
               ? ""
               : text;
  });
}

}  // namespace
}  // namespace hetq
