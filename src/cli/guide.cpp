#include "cli/guide.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>

#include "advise/workloads.hpp"
#include "app/directives.hpp"
#include "app/read_submission.hpp"
#include "app/study.hpp"
#include "cli/console.hpp"
#include "cli/views.hpp"
#include "site/model_file.hpp"
#include "site/workload_file.hpp"
#include "slurmtext/request_text.hpp"

namespace hetq {
namespace {

/// Asks until `check` takes the answer. An empty one stands for `usual`.
Result<std::string> put_question(const std::string& question, const std::string& usual,
                                 const std::function<Status(const std::string&)>& check) {
  for (std::array<char, 4096> line{};;) {
    write_all(STDERR_FILENO,
              printable(question + (usual.empty() ? " " : fmt::format(" [{}] ", usual))));
    if (fgets(line.data(), line.size(), stdin) == nullptr)
      return bad_input("the guide's input has ended",
                       "Run it at a terminal, or use --for and --model.");
    std::string answer(trim(line.data()).empty() ? usual : trim(line.data()));
    const Status verdict = answer.empty() ? Status() : check(answer);
    if (verdict) return answer;
    say(describe(verdict.error()));
  }
}

Result<std::string> choose_word(const std::string& question, const Strings& words) {
  const auto meant = [&](const std::string& answer) {
    return std::ranges::find_if(
        words, [&](const std::string& word) { return word.starts_with(lower(answer)); });
  };
  return *meant(HETQ_TRY(put_question(fmt::format("{} ({})", question, join(words, ", ")),
                                      words.back(), [&](const std::string& answer) -> Status {
                                        if (meant(answer) != words.end()) return {};
                                        return bad_input(
                                            "that is not one of the answers",
                                            fmt::format("Write {}.", in_words(words, "or")));
                                      })));
}

class Interview {
 public:
  Interview(const Submission& given, const Cluster& cluster) : given_(given), cluster_(cluster) {}

  /// The flags that the answers come to.
  Result<Strings> hold() {
    const std::vector<Workload> profiles = HETQ_TRY(workloads_of(cluster_));
    const std::string name =
        given_.has("for") ? value_of(given_.settings(), "for") : HETQ_TRY(ask_workload(profiles));
    Workload workload = HETQ_TRY(find_workload(name, profiles));
    flags_.push_back("--for=" + workload.name);
    while (!workload.like.empty() && workload.like != workload.name)
      workload = HETQ_TRY(find_workload(workload.like, profiles));
    const bool takes_model = workload.name == "training" || workload.name == "inference";
    const bool has_model =
        given_.has("model") || (takes_model && HETQ_TRY(ask_model(workload.name == "training")));
    if (!has_model) HETQ_TRY(ask_memory());
    if (!has_model && !given_.requests.front().wants_gpus())
      HETQ_TRY(ask_option("How many GPUs?", "gpus", "1"));
    if (!given_.has("time"))
      HETQ_TRY(ask_option(
          "For how long at most, as HH:MM:SS? Enter for the site's default:", "time", ""));
    return flags_;
  }

 private:
  static Result<std::string> ask_workload(const std::vector<Workload>& profiles) {
    Strings names;
    for (const Workload& profile : profiles) {
      if (profile.name != "any" && profile.name != "unsure") names.push_back(profile.name);
    }
    say(fmt::format("There are profiles for {}.", in_words(names)));
    std::string name =
        HETQ_TRY(put_question("What will you run?", "other", [&](const std::string& answer) {
          return same_key(answer, "other")
                     ? Status()
                     : find_workload(answer, profiles).transform([](const Workload&) {});
        }));
    if (!same_key(name, "other")) return name;
    const std::string answer =
        HETQ_TRY(choose_word("Does it compute in double precision?", {"yes", "no", "unsure"}));
    return answer == "no" ? "any" : "unsure";
  }

  Result<bool> ask_model(bool trains) {
    const std::string model = HETQ_TRY(put_question(
        "Which language model (a size such as 70B, a name or a path)? Enter for none:", "",
        [](const std::string& answer) {
          return find_model(answer).transform([](const LanguageModel&) {});
        }));
    if (model.empty()) return false;
    flags_.push_back("--model=" + model);
    if (trains)
      flags_.push_back("--train=" +
                       HETQ_TRY(choose_word("How is it trained?", {"lora", "qlora", "full"})));
    const std::string type =
        trains ? "auto"
               : HETQ_TRY(choose_word("In which type?",
                                      {"fp16", "bf16", "fp8", "int8", "int4", "auto"}));
    if (type != "auto") flags_.push_back("--dtype=" + type);
    const std::string tokens = HETQ_TRY(put_question(
        "How many tokens of context? Enter for 4096:", "", [&](const std::string& answer) {
          return read_model_task({}, settings_of({"--context-length=" + answer}))
              .transform([](const ModelTask&) {});
        }));
    if (!tokens.empty()) flags_.push_back("--context=" + tokens);
    return true;
  }

  Status ask_memory() {
    const std::string size = HETQ_TRY(put_question(
        "How many GB of memory on each GPU? Enter for any:", "", [&](const std::string& answer) {
          return Need::parse("vram>=" + answer, cluster_).transform([](const Need&) {});
        }));
    if (size.empty()) return {};
    const AddedNeed need{.term = "vram>=" + size + (is_digit(size.back()) ? "G" : "")};
    flags_.push_back("--constraint=" + with_needs(given_.requests.front().constraint, {need}));
    return {};
  }

  Status ask_option(const std::string& question, std::string_view option,
                    const std::string& usual) {
    const auto flag = [&](const std::string& value) {
      return fmt::format("--{}={}", option, value);
    };
    const std::string value =
        HETQ_TRY(put_question(question, usual, [&](const std::string& answer) {
          return read_request(settings_of({flag(answer)}), {}).transform([](const Request&) {});
        }));
    if (!value.empty()) flags_.push_back(flag(value));
    return {};
  }

  const Submission& given_;
  const Cluster& cluster_;
  Strings flags_;
};

/// Where the account, the vendor or the CPU architecture is open, the user picks a GPU.
Result<Plan> plan_by_choice(const Submission& submission, Engine& engine) {
  Study study = HETQ_TRY(plan_study(submission, engine));
  Strings numbers;
  for (const StudyRun& run : study.runs) {
    numbers.push_back(std::to_string(numbers.size() + 1));
    say(fmt::format("  {}. {} x {} ({}{})", numbers.back(), run.gpus, run.gpu, run.toolchain,
                    run.account.empty() ? "" : ", account " + run.account));
  }
  const std::string answer =
      HETQ_TRY(put_question("These differ in account, vendor or CPU. Which one?", "1",
                            [&](const std::string& text) -> Status {
                              if (contains(numbers, text)) return {};
                              return bad_input("that is not one of them", "Write its number.");
                            }));
  return std::move(study.runs[static_cast<size_t>(*to_integer(answer)) - 1].plan);
}

}  // namespace

Result<int> guide_command(const Submission& submission, Strings arguments) {
  if (submission.has("json"))
    return bad_input("the guide has no JSON", "Use --for and --model with --json.");
  std::vector<Target> targets;
  targets.push_back(HETQ_TRY(open_one_target(submission.settings())));
  Engine& engine = *targets.front().engine;
  const Strings flags =
      HETQ_TRY(Interview(submission, HETQ_TRY(engine.cluster(Detail::kAccess))).hold());
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  // The lines will be used on other days, so today's queue must not narrow them.
  arguments.emplace_back("--choose=as-asked");
  const Submission answered = HETQ_TRY(read_submission(Purpose::kFit, arguments));
  const FitReport report = HETQ_TRY(fit(answered, targets)).front();
  say("\nThe same without questions: hetq fit " + shell_line(flags) + "\n");
  print(fit_view(report, current_screen()));
  warn(report.warnings);
  if (!report.feasible()) return static_cast<int>(ErrorKind::kNo);
  Result<Plan> plan = plan_submission(answered, engine);
  if (!plan && plan.error().kind == ErrorKind::kBadInput) plan = plan_by_choice(answered, engine);
  print("\n" + join(sbatch_lines(HETQ_TRY(plan), report), "\n") + "\n");
  return 0;
}

}  // namespace hetq
