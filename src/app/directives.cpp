#include "app/directives.hpp"

#include <fmt/format.h>

#include "slurmtext/request_text.hpp"

namespace hetq {

Strings sbatch_lines(const Plan& plan, const FitReport& report) {
  Request request = plan.request;
  for (const FitOption& option : report.options) {
    if (request.account.empty() && option.accounts.size() == 1 && !request.partitions.empty() &&
        contains(option.partitions, request.partitions[0]))
      request.account = option.accounts[0];
  }
  request.choice.reset();
  request.gpu_share.reset();
  Strings lines;
  for (const std::string& flag : request_flags(request)) {
    const auto [name, value] = cut(flag, '=');
    lines.push_back(printable(
        fmt::format("#SBATCH {}{}", name, value.empty() ? "" : "=" + shell_quote(value))));
  }
  if (plan.submission.starts_afresh) lines.emplace_back("#SBATCH --export=NONE");
  return lines;
}

}  // namespace hetq
