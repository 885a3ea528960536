#include "cli/completion.hpp"

#include <unistd.h>

#include <csignal>
#include <set>

#include "advise/model_memory.hpp"
#include "cli/commands.hpp"
#include "cli/invocation.hpp"
#include "match/need.hpp"
#include "site/workload_file.hpp"
#include "sys/host.hpp"

namespace hetq {
namespace {

Strings need_words(const Cluster& cluster) {
  Strings words = cluster.tags();
  for (const Strings& more : {Need::bare_names(), Need::beginnings()})
    words.insert(words.end(), more.begin(), more.end());
  return words;
}

/// "gpu=a100", "gen>=hopper" and the like, for what this cluster has.
Strings need_values(const Cluster& cluster) {
  Strings words;
  const auto add = [&](const char* start, const std::string& value) {
    if (!value.empty()) words.push_back(start + value);
  };
  for (const GpuModel* model : cluster.gpu_models()) {
    add("gpu=", model->recognised() ? default_gres_type(*model) : "");
    add("gen>=", model->shared(&GpuSpec::generation));
    add("vendor=", model->shared(&GpuSpec::vendor));
    add("target=", model->shared(&GpuSpec::target));
    if (const std::string size = model->span(&GpuSpec::vram_gb); to_number(size))
      add("vram>=", size + "G");
  }
  for (const Hardware* hardware : cluster.hardware_classes()) {
    add("arch=", hardware->host.arch);
    add("uarch=", hardware->host.uarch);
  }
  return words;
}

Strings values_of(std::string_view option, std::string_view typed,
                  const std::function<Cluster()>& cluster) {
  static const std::map<std::string_view, Strings> fixed = {
      {"on", {"local", "slurm"}}, {"choose", {"soonest", "as-asked"}}, {"each", {"gpu"}}};
  if (const auto found = fixed.find(option); found != fixed.end()) return found->second;
  if (option == "constraint" || option == "prefer")
    return typed.contains("=") ? need_values(cluster()) : need_words(cluster());
  Strings names = model_option_words(option);
  const auto take_names = [&](const auto& items) {
    for (const auto& item : items) names.push_back(item.name);
  };
  if (option == "partition") take_names(cluster().partitions);
  if (option == "nodelist" || option == "exclude") take_names(cluster().nodes);
  if (option == "reservation") take_names(cluster().reservations);
  if (option == "for") take_names(workloads_of(cluster()).value_or(std::vector<Workload>()));
  if (option == "account") {
    const Cluster known = cluster();
    take_names(known.user && !known.user->accounts.empty() ? known.user->accounts : known.accounts);
  }
  return names;
}

/// What the words before the last one have settled.
struct Typed {
  std::string command;
  OptionRules rules = {general_options()};
  Settings settings;
  std::string awaited;  ///< The option whose value comes next.
  size_t operands = 0;
  bool past_options = false;

  [[nodiscard]] const OptionSpec* option_in(std::string_view word) const {
    const auto found = std::ranges::find_if(rules.specs, [&](const OptionSpec& spec) {
      return word.starts_with("--") ? cut(word.substr(2), '=').first == spec.name
                                    : word.size() > 1 && word[0] == '-' && word[1] == spec.letter;
    });
    return found != rules.specs.end() ? &*found : nullptr;
  }

  void take(const std::string& word) {
    if (!awaited.empty()) return settings.push_back({std::exchange(awaited, ""), word});
    if (const OptionSpec* spec = option_in(word)) {
      const bool is_bare = word.starts_with("--") ? !word.contains("=") : word.size() == 2;
      if (is_bare && spec->arity == Arity::kRequired) awaited = spec->name;
      if (!is_bare) settings.push_back({spec->name, std::string(cut(word, '=').second)});
    } else if (word.starts_with('-') || (command.empty() && word == "help")) {
      return;
    } else if (command.empty() || command == "site") {
      command += (command.empty() ? "" : " ") + word;
      rules = options_of_command(command);
    } else {
      past_options = rules.command_at == operands++;
    }
  }
};

/// A cluster's text is offered only where no shell could take it for more than a word.
bool is_harmless(std::string_view word) {
  return std::ranges::all_of(word, [](char c) {
    return is_letter(c) || is_digit(c) || contains(std::string_view("_-+.:/@=>"), c);
  });
}

Result<Cluster> cluster_to_complete(const Settings& settings) {
  Settings expanded = settings;
  for (Setting& setting : expanded) {
    if (setting.value.starts_with("~/")) setting.value.replace(0, 1, env_value("HOME"));
  }
  // ssh might ask for a password in the middle of the line.
  if (named_targets(expanded).contains("ssh://")) return answer_no("", "");
  return HETQ_TRY(open_targets(expanded)).front().engine->cluster(Detail::kAccess);
}

}  // namespace

TypedLine split_typed(std::string_view line) {
  TypedLine typed{{""}};
  char quote = 0;
  bool begun = false;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (quote == 0 && is_space(c)) {
      if (std::exchange(begun, false)) typed.words.emplace_back();
      continue;
    }
    begun = true;
    if (c == '\\' && quote != '\'') {
      typed.words.back() += line.substr(++i, 1);
    } else if (quote != 0 ? c == quote : c == '\'' || c == '"') {
      quote = quote != 0 ? '\0' : c;
    } else {
      typed.words.back() += c;
    }
  }
  typed.in_quotes = quote != 0;
  return typed;
}

Strings completions(const Strings& words,
                    const std::function<Result<Cluster>(const Settings&)>& cluster_for) {
  Typed typed;
  for (size_t i = 1; i + 1 < words.size() && !typed.past_options; ++i) typed.take(words[i]);
  if (typed.past_options) return {};
  const std::string& last = words.back();
  size_t start = 0;
  if (const OptionSpec* spec = typed.awaited.empty() ? typed.option_in(last) : nullptr;
      spec != nullptr && (!last.starts_with("--") || last.contains("="))) {
    typed.awaited = spec->name;
    start = last.starts_with("--") ? last.find('=') + 1 : 2;
  }
  Strings offers;
  if (!typed.awaited.empty() ||
      (!last.starts_with('-') && contains(Strings{"nodes", "drain", "resume"}, typed.command))) {
    start = std::max(start, last.find_last_of("&|,([ ") + 1);
    offers = values_of(typed.awaited.empty() ? "nodelist" : typed.awaited, last.substr(start),
                       [&] { return cluster_for(typed.settings).value_or(Cluster()); });
  } else if (last.starts_with('-')) {
    for (const OptionSpec& spec : typed.rules.specs)
      offers.push_back(std::string("--") + spec.name + (spec.arity == Arity::kRequired ? "=" : ""));
  } else if (typed.command.empty() || typed.command == "site") {
    for (const std::string& name : command_names()) {
      const auto [first, second] = cut(name, ' ');
      if (typed.command.empty() || !second.empty())
        offers.emplace_back(typed.command.empty() ? first : second);
    }
  }
  std::set<std::string> matches;
  for (const std::string& offer : offers) {
    if (offer.starts_with(last.substr(start)) && is_harmless(offer))
      matches.insert(last.substr(0, start) + offer);
  }
  return {matches.begin(), matches.end()};
}

Result<int> complete_command(const Strings& arguments) {
  constexpr unsigned kPatienceSeconds = 2;
  if (arguments.size() < 2) return bad_input("this is for a shell's completion", "");
  std::signal(SIGALRM, [](int) { _exit(0); });
  alarm(kPatienceSeconds);
  const TypedLine line = split_typed(arguments[1]);
  const std::string& last = line.words.back();
  std::string text;
  for (const std::string& word : completions(line.words, cluster_to_complete)) {
    // Bash replaces only what follows the last quote, = or :, and inserts it as it is.
    const bool for_bash = arguments[0] == "bash" && arguments.size() > 2;
    if (for_bash) text += arguments[2];
    for (const char c : word.substr(for_bash ? last.size() : 0))
      text.append(for_bash && c == '>' && !line.in_quotes ? 1 : 0, '\\') += c;
    text += '\n';
  }
  print(text);
  return 0;
}

}  // namespace hetq
