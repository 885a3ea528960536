// As much of sacctmgr and sshare as workflow tools use to learn a user's accounts.
#include <fmt/format.h>

#include "cli/console.hpp"
#include "cli/slurm/sacct_table.hpp"
#include "cli/slurm/scontrol_show.hpp"

namespace hetq::slurm {
namespace {

Result<int> print_accounts(const Cluster& cluster, const std::string& user,
                           const std::string& format, const Arguments& arguments) {
  const User holder = user.empty() ? *cluster.user : cluster.user_named(user);
  const Strings titles = {"User",      "Account", "DefaultAccount", "Cluster",
                          "Partition", "QOS",     "DefaultQOS"};
  std::vector<size_t> fields;
  std::vector<AccountingColumn> columns;
  for (const std::string& item : split_list(format)) {
    const auto title = std::ranges::find_if(
        titles, [&](auto& each) { return abbreviates(cut(item, '%').first, lower(each)); });
    if (title == titles.end())
      return bad_input(fmt::format("Unknown field '{}'", item), listing("fields", titles));
    fields.push_back(static_cast<size_t>(title - titles.begin()));
    columns.emplace_back(AccountingColumn{*title, 10}).resize_by(item);
  }
  AccountingTable table(std::move(columns), arguments);
  for (const Account& account : holder.accounts) {
    const Strings values = {
        holder.name, account.name, holder.default_account, cluster.name, "", "normal", ""};
    Strings cells;
    for (const size_t field : fields) cells.push_back(values[field]);
    table.add(cells);
  }
  print(table.text());
  return 0;
}

Result<int> run_sacctmgr(const Arguments& arguments, const Client& client) {
  const Strings& words = arguments.operands;
  const bool shows =
      words.size() > 1 && (abbreviates(words[0], "show") || abbreviates(words[0], "list"));
  if (!shows || !(abbreviates(words[1], "users") || abbreviates(words[1], "associations", 3)))
    return bad_input("this sacctmgr only shows a user's accounts",
                     "Accounts are set in the site file.");
  std::string user;
  std::string format = "User,DefaultAccount,Cluster,Account,Partition";
  for (size_t i = 2; i < words.size(); ++i) {
    const auto [key, value] = cut(words[i], '=');
    if (abbreviates(key, "format") && !value.empty()) format = value;
    if ((abbreviates(key, "names") || abbreviates(key, "users")) && !value.empty()) user = value;
    if (!words[i].contains("=") && !lower(key).starts_with("with") && lower(key) != "where")
      user = key;
  }
  return print_accounts(HETQ_TRY(client.describe()).cluster, user, format, arguments);
}

Result<int> run_sshare(const Arguments& arguments, const Client& client) {
  return print_accounts(HETQ_TRY(client.describe()).cluster, arguments.value("users"),
                        arguments.has("format") ? arguments.value("format") : "Account%-20,User",
                        arguments);
}

}  // namespace

Command sacctmgr() {
  return {"sacctmgr",
          "sacctmgr [OPTION]... show user|association [NAME] [format=FIELDS]",
          {{"associations", 's'},
           {"immediate", 'i'},
           {"noheader", 'n'},
           {"parsable", 'p'},
           {"parsable2", 'P'}},
          {},
          run_sacctmgr};
}

Command sshare() {
  return {"sshare",
          "sshare [OPTION]...",
          {{"format", 'o', Arity::kRequired},
           {"noheader", 'n'},
           {"parsable", 'p'},
           {"parsable2", 'P'},
           {"users", 'u', Arity::kRequired},
           {"Users", 'U'}},
          {},
          run_sshare};
}

}  // namespace hetq::slurm
