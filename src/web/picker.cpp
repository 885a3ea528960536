#include "web/picker.hpp"

#include <fmt/format.h>

#include <array>

#include "advise/workloads.hpp"
#include "app/directives.hpp"
#include "app/html.hpp"
#include "app/study.hpp"
#include "site/workload_file.hpp"
#include "slurmtext/request_text.hpp"

namespace hetq::web {
namespace {

struct Field {
  std::string_view name;  ///< That of hetq's option.
  std::string_view label;
  std::string_view hint;
};

constexpr size_t kMainFields = 5;
constexpr auto kFields = std::to_array<Field>({
    {"for", "Workload", "any"},
    {"model", "Language model", "such as 70B"},
    {"constraint", "Needs", "such as vram>=80G&fp64"},
    {"gpus", "GPUs", "the fewest"},
    {"time", "Time limit", "such as 4:00:00"},
    {"dtype", "Type of the weights", "as stored"},
    {"train", "Training", "none"},
    {"context", "Tokens of context", "4096"},
    {"batch", "Sequences at once", "1"},
    {"nodes", "Nodes", "the fewest"},
    {"mem", "Host memory", "such as 64G"},
    {"partition", "Partition", "any"},
    {"account", "Account", "any"},
});

std::string value_in(const Form& form, std::string_view name) {
  const auto found = form.find(std::string(name));
  return found == form.end() ? "" : std::string(trim(found->second));
}

/// Values, each with its words.
using Choices = std::vector<std::pair<std::string, std::string>>;

Choices choices_of(const Field& field, const Cluster& cluster) {
  Choices choices;
  for (const std::string& word : model_option_words(field.name)) {
    if (word != field.hint) choices.emplace_back(word, word);
  }
  if (field.name != "for") return choices;
  for (const Workload& each : workloads_of(cluster).value_or(std::vector<Workload>()))
    choices.emplace_back(each.name, each.title.empty() ? each.name : each.title);
  return choices;
}

std::string field_html(const Field& field, const std::string& value, Choices choices) {
  const std::string label = fmt::format("<label class={}>{}", field.name, field.label);
  if (choices.empty()) {
    return fmt::format(
        "{0}<input name={1} value=\"{2}\" placeholder=\"{3}\" {4}autocapitalize=off "
        "spellcheck=false></label>\n",
        label, field.name, escaped(value), escaped(field.hint),
        field.name == "model" ? "list=models " : "");
  }
  choices.emplace(choices.begin(), "", field.hint);
  // A link may spell it another way.
  if (std::ranges::find(choices, value, &Choices::value_type::first) == choices.end())
    choices.emplace_back(value, value);
  std::string html = fmt::format("{}<select name={}>", label, field.name);
  for (const auto& [word, title] : choices)
    html += fmt::format("<option value=\"{}\"{}>{}", escaped(word),
                        word == value ? " selected" : "", escaped(title));
  return html + "</select></label>\n";
}

}  // namespace

Result<Strings> flags_of(const Form& form, const PageSettings& settings) {
  Strings flags;
  for (const Field& field : kFields) {
    if (const std::string value = value_in(form, field.name); !value.empty())
      flags.push_back(fmt::format("--{}={}", field.name, value));
  }
  if (const std::string model = value_in(form, "model");
      !model.empty() && !model_of_size(model) && !contains(settings.models, model)) {
    return at("--model", bad_input(fmt::format("this page does not know the model '{}'", model),
                                   suggest(model, settings.models,
                                           "Give its size, such as 70B. On the cluster, `hetq fit "
                                           "--model` also takes its config.json.")));
  }
  for (const char* name : {"context", "batch"}) {
    if (const std::string value = value_in(form, name); !value.empty() && !is_digit(value[0]))
      return at(fmt::format("--{}", name),
                bad_input("that is not a number", "Write it in digits."));
  }
  if (flags.empty() || !value_in(form, "model").empty()) return flags;
  // A request with no needs would mean what it means to Slurm: no GPU, in the default partition.
  if (value_in(form, "for").empty() && value_in(form, "constraint").empty())
    flags.emplace_back("--constraint=anygpu");
  if (value_in(form, "gpus").empty())
    flags.emplace_back(value_in(form, "nodes").empty() ? "--gpus=1" : "--gpus-per-node=1");
  return flags;
}

std::string form_html(const Form& form, const Cluster& cluster, const PageSettings& settings) {
  std::array<std::string, 2> rows;
  bool has_more = false;
  for (size_t i = 0; i < kFields.size(); ++i) {
    const std::string value = value_in(form, kFields[i].name);
    rows[i < kMainFields ? 0 : 1] += field_html(kFields[i], value, choices_of(kFields[i], cluster));
    has_more |= i >= kMainFields && !value.empty();
  }
  std::string models;
  for (const std::string& name : settings.models)
    models += fmt::format("<option value=\"{}\">", escaped(name));
  return fmt::format(
      "<form action=\"./#answer\"><div class=fields>{}</div><details{}><summary>More</summary>"
      "<div class=fields>{}</div></details><datalist id=models>{}</datalist>"
      "<button class=main>Find GPUs</button></form>\n",
      rows[0], has_more ? " open" : "", rows[1], models);
}

Result<Answer> answer_to(const Strings& flags, Still& still) {
  Settings settings = settings_of(flags);
  // The lines will be used on other days, so today's queue must not narrow them.
  settings.push_back(settings_of({"--choose=as-asked"}).front());
  claim_model_options(settings);
  Submission submission{.components = {settings}};
  submission.requests.push_back(HETQ_TRY(read_request(settings, {})));
  Answer answer;
  answer.report = HETQ_TRY(fit_on(submission, still));
  if (!answer.report.feasible()) return answer;
  if (const Result<Plan> plan = plan_submission(submission, still)) {
    answer.lines = sbatch_lines(*plan, answer.report);
    for (const std::string& note : plan->notes) {
      if (note.starts_with("asking for")) answer.lines_note = "These are " + note + ".";
    }
  }
  const std::vector<StudyRun> runs = plan_study(submission, still).value_or(Study()).runs;
  for (const FitOption& option : answer.report.options) {
    const auto run = std::ranges::find_if(runs, [&](const StudyRun& each) {
      return each.gpu == option.gpu && each.arch == option.arch && !each.partitions.empty() &&
             contains(option.partitions, each.partitions.front());
    });
    answer.lines_by_option.push_back(run == runs.end() ? Strings()
                                                       : sbatch_lines(run->plan, answer.report));
  }
  return answer;
}

}  // namespace hetq::web
