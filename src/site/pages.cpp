#include "site/pages.hpp"

#include <fmt/format.h>

#include <cmath>

#include "advise/toolkits.hpp"
#include "site/finding.hpp"
#include "site/markdown.hpp"
#include "site/node_groups.hpp"
#include "site/page_facts.hpp"
#include "site/requests.hpp"

namespace hetq {
namespace {

namespace md = markdown;
using Rows = std::vector<Strings>;

std::string number_cell(std::optional<int> number) {
  return number > 0 ? std::to_string(*number) : "";
}
std::string size_cell(std::optional<Bytes> size) {
  return size > Bytes() ? memory_words(*size) : "";
}

std::string totals(const Cluster& site) {
  int64_t nodes = 0;
  int64_t cores = 0;
  for (const Node& node : site.nodes) {
    if (node.login || node.state == NodeState::kDead) continue;
    ++nodes;
    cores += node.hardware->cpus / node.hardware->threads_per_core;
  }
  const int gpus = count_gpus("", site).value_or(0);
  std::string text =
      fmt::format("The cluster has {} with {} and {}.", counted(nodes, "compute node"),
                  counted(cores, "CPU core"), counted(gpus, "GPU"));
  if (const int fp64 = count_gpus("fp64", site).value_or(0); fp64 > 0)
    text += fmt::format(" Of the GPUs, {} {} fast in double precision.", fp64,
                        fp64 == 1 ? "is" : "are");
  return text + "\n\n";
}

std::string summary(const Cluster& site) {
  Rows rows;
  for (const ModelOnSite& each : models_on(site)) {
    const Reach reach = reach_of(each.nodes, site);
    Strings fabrics;
    for (const Pool& pool : site.pools) {
      if (contains(each.pools, pool.name))
        fabrics.push_back(pool.fabric.empty() ? pool.name : pool.fabric);
    }
    rows.push_back({md::text(each.model->name), std::to_string(each.count),
                    hosts_cell(each.nodes, site), join(reach.ways, ", "),
                    join(reach.partitions, ", "), md::codes(reach.accounts),
                    md::text(join(fabrics, ", ")), status_of(each.nodes, site)});
  }
  return md::table(
      {"GPU", "Count", "Nodes", "Access", "Partitions", "Accounts", "Composable", "Status"}, rows);
}

std::string gpus_cell(const Hardware& hardware, const Cluster& site) {
  Strings sets;
  for (const GpuSet& set : hardware.gpus) {
    const auto pool = std::ranges::find(site.pools, set.pool, &Pool::name);
    sets.push_back(pool == site.pools.end() ? gpu_words({set})
                                            : fmt::format("up to {} x {}, now {}", pool->gpus,
                                                          set.model->name, set.count));
  }
  return md::text(join(sets, ", "));
}

std::string nodes_page(const Cluster& site) {
  const auto partitions = site.partitions_by_node();
  const auto index_of = [&](const Node& node) {
    return static_cast<size_t>(&node - site.nodes.data());
  };
  Rows rows;
  Strings notes;
  for (const NodeRange& group : group_nodes(site, [&](const Node& node) {
         std::string key = node.place;
         for (const Partition* partition : partitions[index_of(node)])
           key += "\n" + partition->name;
         return key;
       })) {
    std::vector<size_t> nodes;
    for (const Node* node : group.nodes) nodes.push_back(index_of(*node));
    const Hardware& hardware = *group.first().hardware;
    const HostFacts& host = hardware.host;
    const Reach reach = reach_of(nodes, site);
    const std::string threads =
        hardware.threads_per_core > 1 ? fmt::format(" ({} threads)", hardware.cpus) : "";
    const bool unified = !hardware.gpus.empty() && hardware.gpus[0].model->has("unified");
    rows.push_back({hosts_cell(nodes, site), std::to_string(nodes.size()), md::text(host.cpu),
                    md::code(host.arch), md::code(host.uarch),
                    host.ghz ? fmt::format("{:.2f} GHz", *host.ghz) : "",
                    number_cell(hardware.cpus / hardware.threads_per_core) + threads,
                    size_cell(hardware.memory) + (unified ? ", shared with the GPUs" : ""),
                    gpus_cell(hardware, site), number_cell(host.infiniband_rails),
                    host.confidential == true ? "Yes" : "",
                    group.first().login ? "Login" : join(reach.ways, ", "),
                    join(reach.partitions, ", "), status_of(nodes, site)});
    if (!group.first().notes.empty())
      notes.push_back(
          fmt::format("- {}: {}\n", hosts_cell(nodes, site), md::text(group.first().notes)));
  }
  return "Figures are for each node, and memory is what jobs can have.\n\n" +
         md::table({"Nodes", "Count", "CPU", "Architecture", "Microarchitecture", "Clock", "Cores",
                    "Memory", "GPUs", "InfiniBand rails", "Confidential computing", "Access",
                    "Partitions", "Status"},
                   rows) +
         md::section("Notes", notes.empty() ? "" : join(notes, "") + "\n");
}

std::string fp64_rate(const GpuModel& model) {
  const GpuSpec& spec = model.variants.front();
  if (!(spec.fp64_tflops > 0) || !spec.fp32_tflops) return "";
  const double share = std::exp2(std::round(std::log2(*spec.fp32_tflops / *spec.fp64_tflops)));
  return share <= 1 ? "as FP32" : fmt::format("1/{:g} of FP32", share);
}

std::string link_advice(const ModelOnSite& each) {
  const std::string link = each.model->shared(&GpuSpec::link);
  if (link.empty() || link == "none") return "";
  if (link == "pcie") return "Work that exchanges little between GPUs";
  return link == "nvswitch" ? "Any multi-GPU work, at the full rate between every pair"
                            : "Any multi-GPU work";
}

std::string gpus_page(const Cluster& site) {
  Rows specifications;
  Rows links;
  for (const ModelOnSite& each : models_on(site)) {
    const GpuModel& model = *each.model;
    const auto figure = [&](std::optional<double> GpuSpec::* fact) { return model.span(fact); };
    specifications.push_back(
        {md::text(model.name), std::to_string(each.count), model.shared(&GpuSpec::generation),
         figure(&GpuSpec::vram_gb), figure(&GpuSpec::bandwidth_gbs), figure(&GpuSpec::fp32_tflops),
         figure(&GpuSpec::fp64_tflops), fp64_rate(model), figure(&GpuSpec::cores),
         figure(&GpuSpec::tensor_cores), figure(&GpuSpec::cc),
         md::code(model.shared(&GpuSpec::target)), upper(backend_of(model))});
    if (each.most_on_a_node < 2 && each.pools.empty()) continue;
    links.push_back(
        {md::text(model.name), each.pools.empty() ? std::to_string(each.most_on_a_node) : "Varies",
         link_words(model.shared(&GpuSpec::link)), figure(&GpuSpec::link_gbs), link_advice(each)});
  }
  if (specifications.empty()) return "";
  return "Rates are the makers' peaks. A range means that the exact variant is not recorded.\n\n" +
         md::table({"GPU", "Count", "Generation", "Memory, GB", "Bandwidth, GB/s", "FP32 TFLOPS",
                    "FP64 TFLOPS", "FP64 rate", "Cores", "Tensor cores", "Compute capability",
                    "Target", "Back end"},
                   specifications) +
         md::section("Several GPUs in one job",
                     md::table({"GPU", "Most on a node", "Link", "GB/s", "Suits"}, links));
}

Strings models_in(const std::vector<size_t>& nodes, const Cluster& site) {
  Strings names;
  for (const size_t node : nodes) {
    for (const GpuSet& set : site.nodes[node].hardware->gpus) add_unique(names, set.model->name);
  }
  return names;
}

std::string accounts_table(const Cluster& site) {
  Rows rows;
  for (const Account& account : site.accounts) {
    Strings partitions;
    std::vector<size_t> by_ssh;
    std::vector<size_t> all;
    for (const Partition& partition : site.partitions) {
      if (!partition.accounts.admits(account.name)) continue;
      partitions.push_back(partition.name);
      all.insert(all.end(), partition.nodes.begin(), partition.nodes.end());
    }
    for (size_t i = 0; i < site.nodes.size(); ++i) {
      if (!contains(site.nodes[i].accounts, account.name)) continue;
      all.push_back(i);
      if (site.nodes[i].ssh) by_ssh.push_back(i);
    }
    rows.push_back({md::code(account.name), md::text(account.purpose), md::codes(partitions),
                    hosts_cell(by_ssh, site), md::text(join(models_in(all, site), ", "))});
  }
  return md::table({"Account", "Purpose", "Partitions", "By SSH", "GPUs"}, rows);
}

std::string ssh_table(const Cluster& site) {
  Rows rows;
  for (const NodeRange& group :
       group_nodes(site, [](const Node& node) { return node.ssh ? node.place : ""; })) {
    const Node& node = group.first();
    rows.push_back({md::code("ssh " + shell_quote(node.name)),
                    group.nodes.size() > 1 ? md::code(group.names) : "",
                    node.login ? "Logging in" : gpus_cell(*node.hardware, site),
                    md::code(node.hardware->host.arch), md::codes(node.accounts),
                    status_of({static_cast<size_t>(&node - site.nodes.data())}, site)});
  }
  return md::table({"Command", "Any of", "For", "Architecture", "Accounts", "Status"}, rows);
}

std::string access_page(const Cluster& site) {
  Rows rows;
  for (const Partition& each : site.partitions) {
    if (each.by_request_only) continue;
    rows.push_back({md::code(each.name) + (each.is_default ? " (default)" : ""),
                    md::text(each.purpose), hosts_cell(each.nodes, site),
                    md::text(join(models_in(each.nodes, site), ", ")),
                    each.max_time == kForever ? "None" : duration_words(each.max_time),
                    each.default_time ? duration_words(*each.default_time) : "",
                    number_cell(each.max_nodes), size_cell(each.defaults.memory_per_cpu),
                    each.accounts.allowed.empty() ? "All" : md::codes(each.accounts.allowed),
                    each.preemptible ? "Yes" : "", each.up ? "Up" : "Down"});
  }
  const std::string no_default = site.default_partition() == nullptr && !rows.empty()
                                     ? "There is no default partition: name one with `-p`.\n\n"
                                     : "";
  return md::section("Partitions",
                     no_default + md::table({"Partition", "Purpose", "Nodes", "GPUs", "Time limit",
                                             "Default time", "Most nodes for a job",
                                             "Default memory for each CPU", "Accounts",
                                             "Preemptible", "State"},
                                            rows)) +
         md::section("Accounts", accounts_table(site)) +
         md::section("Direct access", ssh_table(site));
}

std::string compilers_page(const Cluster& site) {
  Rows rows;
  Strings unserved;
  const auto serves = [&](const Compiler& compiler, const ModelOnSite& each) {
    return std::ranges::any_of(each.nodes, [&](size_t node) {
      return why_cannot_target(compiler, *each.model, site.nodes[node].hardware->host.arch).empty();
    });
  };
  const std::vector<ModelOnSite> models = models_on(site);
  for (const Compiler& compiler : site.compilers) {
    Strings names;
    Strings targets;
    for (const ModelOnSite& each : models) {
      if (!serves(compiler, each)) continue;
      names.push_back(each.model->name);
      if (const std::string target = each.model->shared(&GpuSpec::target); !target.empty())
        add_unique(targets, target);
    }
    rows.push_back({md::text(compiler.name + " " + compiler.version), upper(compiler.backend),
                    md::code(compiler.arch),
                    compiler.module.empty() ? "" : md::code("module load " + compiler.module),
                    md::code(compiler.path), md::text(join(names, ", ")), md::codes(targets),
                    md::text(compiler.notes)});
  }
  for (const ModelOnSite& each : models) {
    if (each.count > 0 && std::ranges::none_of(site.compilers, [&](auto& compiler) {
          return serves(compiler, each);
        }))
      unserved.push_back(each.model->name);
  }
  if (rows.empty()) return "";
  return md::table(
             {"Compiler", "Back end", "Host", "Module", "Path", "Builds for", "Targets", "Notes"},
             rows) +
         (unserved.empty() ? ""
                           : fmt::format("None of these can build for the {}.\n\n",
                                         md::text(in_words(unserved, "or"))));
}

}  // namespace

Result<std::vector<GeneratedFile>> site_pages(const Cluster& site, bool for_sphinx) {
  constexpr std::string_view kMark =
      "<!-- Generated by `hetq site docs`. Change the site file, not this one. -->";
  std::vector<GeneratedFile> files = {{"index.md"}};
  const std::string choosing = HETQ_TRY(choosing_page(site));
  const std::string examples = HETQ_TRY(examples_page(site));
  std::string contents;
  const auto page = [&](std::string_view title, const std::string& body) {
    return fmt::format("# {}\n\n{}{}\n", title, body, kMark);
  };
  for (const auto& [name, title, body] :
       std::initializer_list<std::tuple<std::string, const char*, std::string>>{
           {"nodes", "Nodes", nodes_page(site)},
           {"gpus", "GPUs", gpus_page(site)},
           {"choosing", "Choosing a GPU", choosing},
           {"access", "Partitions and access", access_page(site)},
           {"compilers", "Compilers", compilers_page(site) + build_instructions(site)},
           {"tags", "Tags", tags_page(site)},
           {"examples", "Example requests", examples}}) {
    if (body.empty()) continue;
    files.push_back({name + ".md", page(title, body)});
    contents += for_sphinx ? "\n" + name : fmt::format("- [{}]({}.md)\n", title, name);
  }
  const std::string& name = site.title.empty() ? site.name : site.title;
  files[0].text = page(
      name.empty() ? "The cluster" : md::text(name),
      totals(site) + summary(site) +
          (for_sphinx ? md::block("{toctree}", ":maxdepth: 1\n" + contents) : contents + "\n") +
          (site.help.empty() ? "" : fmt::format("Help: {}\n\n", md::text(site.help))));
  return files;
}

}  // namespace hetq
