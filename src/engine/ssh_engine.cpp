#include "engine/ssh_engine.hpp"

#include <fmt/format.h>

#include "engine/local/client/local_engine.hpp"
#include "engine/slurm/commands.hpp"
#include "engine/slurm/slurm_engine.hpp"

namespace hetq {
namespace {

class Unreachable final : public Engine {
 public:
  explicit Unreachable(Error error) : error_(std::move(error)) {}

 private:
  [[nodiscard]] Failure unable() const override { return Failure(error_); }

  Error error_;
};

Result<std::unique_ptr<Engine>> reach(const Ssh& ssh, std::string site_path) {
  enum Question : size_t { kChoice, kSlurm, kHetq, kUser, kGroups, kArch };
  constexpr int kNotFound = 127;
  constexpr Duration kTimeout{60};
  std::vector<Command> questions;
  for (const Strings& argv : std::vector<Strings>{{"printenv", "HETQ_ON"},
                                                  {"scontrol", "ping"},
                                                  {"hetq", "--version"},
                                                  {"id", "-un"},
                                                  {"id", "-Gn"},
                                                  {"uname", "-m"}})
    questions.push_back({.argv = argv, .timeout = kTimeout});
  const std::vector<CommandOutput> answers = HETQ_TRY(ssh.run(questions));
  const auto said = [&](Question question) { return std::string(trim(answers[question].out)); };
  const std::string groups = said(kGroups);
  const auto names = split(groups, ' ');
  Remote remote{ssh, said(kUser), {names.begin(), names.end()}, said(kArch)};
  const bool has_slurm =
      answers[kSlurm].status != kNotFound && !says_unconfigured(answers[kSlurm].err);
  if (has_slurm && said(kChoice) != "local")
    return open_slurm(std::move(site_path), std::move(remote));
  if (answers[kHetq].status == 0) return open_local("", std::move(remote));
  return engine_failure(fmt::format("{} has neither Slurm nor hetq", ssh.host()),
                        "Install hetq there, on PATH or in ~/.local/bin.");
}

}  // namespace

Result<std::unique_ptr<Engine>> open_ssh(std::string_view url, std::string site_path) {
  auto engine = reach(HETQ_TRY(Ssh::parse(url)), std::move(site_path));
  if (engine) return engine;
  return std::make_unique<Unreachable>(engine.error());
}

}  // namespace hetq
