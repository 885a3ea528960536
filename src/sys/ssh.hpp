// Runs commands on another host through the user's own ssh, with its keys and configuration.
#pragma once

#include "sys/process.hpp"

namespace hetq {

class Ssh {
 public:
  /// "ssh://[USER@]HOST[:PORT]".
  static Result<Ssh> parse(std::string_view url);

  [[nodiscard]] const std::string& host() const { return host_; }

  /// One after another, over one connection, in `directory` where the host has it. Of their
  /// environments only `variables` is set there, and they share the first one's input.
  [[nodiscard]] Result<std::vector<CommandOutput>> run(const std::vector<Command>& commands,
                                                       const Strings& variables = {},
                                                       const std::string& directory = "") const;
  /// A command line that runs `argv` there with this process's streams.
  [[nodiscard]] Strings attached(const Strings& argv, const std::string& directory,
                                 bool terminal) const;

 private:
  [[nodiscard]] Strings command_for(const std::string& script, const std::string& directory,
                                    bool terminal) const;

  std::string url_;
  std::string host_;
};

}  // namespace hetq
