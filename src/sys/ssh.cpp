#include "sys/ssh.hpp"

#include <fmt/format.h>

#include "sys/host.hpp"

namespace hetq {

Result<Ssh> Ssh::parse(std::string_view url) {
  std::string_view address = url.substr(std::string_view("ssh://").size());
  if (address.ends_with('/')) address.remove_suffix(1);
  const auto harmless = [](char c) {
    return is_letter(c) || is_digit(c) || contains(std::string_view("._-@:"), c);
  };
  Ssh ssh;
  ssh.url_ = fmt::format("ssh://{}", address);
  ssh.host_ = cut(address.substr(address.rfind('@') + 1), ':').first;
  if (ssh.host_.empty() || ssh.host_[0] == '-' || address[0] == '-' ||
      !std::ranges::all_of(address, harmless)) {
    return bad_input(fmt::format("'{}' is not a host", url),
                     "Write ssh://HOST, ssh://USER@HOST or ssh://HOST:PORT.");
  }
  return ssh;
}

Strings Ssh::command_for(const std::string& script, const std::string& directory,
                         bool terminal) const {
  // The login shell, whichever it is, only starts sh. A user's own hetq is often not on its PATH.
  std::string whole = "PATH=$PATH:$HOME/.local/bin; ";
  if (!directory.empty()) whole += fmt::format("cd {} 2>/dev/null; ", shell_quote(directory));
  return {"ssh",
          terminal ? "-t" : "-T",
          "-oConnectTimeout=10",
          "-oServerAliveInterval=15",
          "--",
          url_,
          shell_line({"exec", "sh", "-c", whole + script})};
}

Strings Ssh::attached(const Strings& argv, const std::string& directory, bool terminal) const {
  return command_for("exec " + shell_line(argv), directory, terminal);
}

Result<std::vector<CommandOutput>> Ssh::run(const std::vector<Command>& commands,
                                            const Strings& variables,
                                            const std::string& directory) const {
  // Marks on both streams set the commands' output apart, from each other's and the login's.
  const std::string mark = random_word();
  std::string script;
  for (const std::string& variable : variables)
    script += fmt::format("export {}; ", shell_quote(variable));
  script += fmt::format("printf {0}; printf {0} >&2", mark);
  for (const Command& command : commands)
    script +=
        fmt::format("; {1}; printf {0}%s{0} $?; printf {0} >&2", mark, shell_line(command.argv));
  Command whole = commands.front();
  whole.argv = command_for(script, directory, false);
  whole.environment = current_environment();
  if (whole.on_output) {
    whole.on_output = [&](std::string_view out) {
      if (const auto parts = split(out, mark); parts.size() > 1)
        commands.front().on_output(parts[1]);
    };
  }
  const CommandOutput output = HETQ_TRY(run_command(whole));
  const auto out = split(output.out, mark);
  const auto err = split(output.err, mark);
  if (out.size() < 2 * commands.size() + 2 || err.size() < commands.size() + 2) {
    const std::string_view said = trim(err.back());
    return engine_failure(
        fmt::format("{} does not answer: {}", host_,
                    output.timed_out ? "nothing came in " + duration_words(whole.timeout)
                                     : std::string(said.substr(said.rfind('\n') + 1))),
        fmt::format("Check that `ssh {}` works.", url_));
  }
  std::vector<CommandOutput> outputs;
  for (size_t i = 0; i < commands.size(); ++i) {
    outputs.push_back({static_cast<int>(to_integer(out[2 * i + 2]).value_or(1)), false,
                       std::string(out[2 * i + 1]), std::string(err[i + 1])});
  }
  return outputs;
}

}  // namespace hetq
