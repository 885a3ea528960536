#include "cli/man_pages.hpp"

#include <fmt/format.h>

#include <map>

#include "cli/commands.hpp"
#include "cli/help.hpp"
#include "sys/file.hpp"

namespace hetq {
namespace {

/// Hyphens and quotes stay as they are typed.
std::string roff(std::string_view text) {
  static const std::map<char, std::string_view> codes = {
      {'-', "\\-"}, {'\\', "\\e"}, {'\'', "\\(aq"}, {'`', "\\(ga"}};
  std::string out = text.starts_with('.') ? "\\&" : "";
  for (const char& c : text) out += codes.contains(c) ? codes.at(c) : std::string_view(&c, 1);
  return out;
}

std::string page_name(std::string command) {
  std::ranges::replace(command, ' ', '-');
  return command.empty() ? "hetq" : "hetq-" + command;
}

/// Help sets a term in column 2 and its meaning in column 16, or in 17 for needs.
std::string body_line(std::string_view line, bool follows_text) {
  constexpr size_t kMeaningColumn = 16;
  if (line.empty()) return "";
  if (!line.starts_with("  ")) return (follows_text ? "" : ".PP\n") + roff(line) + "\n";
  if (line[2] == ' ') return roff(trim(line)) + "\n";
  const bool has_meaning = line.size() > kMeaningColumn && line[kMeaningColumn - 1] == ' ' &&
                           line[kMeaningColumn - 2] != ',' && line[kMeaningColumn] != '-' &&
                           (is_letter(trim(line.substr(kMeaningColumn))[0]) &&
                            !contains(Strings{"LIST", "TIME"}, line.substr(kMeaningColumn, 4)));
  const size_t end = has_meaning ? kMeaningColumn : line.size();
  return fmt::format(".TP 14\n\\fB{}\\fR\n{}", roff(trim(line.substr(0, end))),
                     has_meaning ? roff(trim(line.substr(end))) + "\n" : "");
}

std::string man_page(const std::string& command, const Strings& others) {
  const std::string help = command.empty() ? general_help() : command_help(command);
  std::string synopsis;
  std::string body;
  std::string prose;
  std::string examples;
  bool follows_text = false;
  for (const std::string_view line : split(trim(help), '\n')) {
    if (line == "Examples:" || !examples.empty()) {
      examples += examples.empty() ? ".SH EXAMPLES\n.nf\n" : roff(trim(line)) + "\n";
    } else if (line.starts_with("Usage: ") || line.starts_with("       hetq ")) {
      synopsis += roff(trim(line.substr(6))) + "\n";
    } else {
      body += body_line(line, follows_text);
      follows_text = !line.empty() && line[0] != ' ';
      if (follows_text) prose.append(line) += ' ';
    }
  }
  std::string summary = prose.substr(0, std::min(prose.find(". "), prose.find(": ")));
  summary.replace(0, 1, lower(summary.substr(0, 1)));
  Strings links;
  for (const std::string& other : others)
    links.push_back(".BR \\%" + roff(page_name(other)) + " (1)");
  return fmt::format(
      ".TH {} 1 \"\" \"{}\"\n.nh\n.ad l\n.SH NAME\n{} \\- {}\n.SH SYNOPSIS\n.nf\n{}.fi\n"
      ".SH DESCRIPTION\n{}{}.fi\n.SH SEE ALSO\n{}\n.PP\nThe manual is in share/doc/hetq.\n",
      roff(upper(page_name(command))), version_text(), roff(page_name(command)), roff(summary),
      synopsis, body.starts_with(".PP\n") ? body.substr(4) : body, examples, join(links, ",\n"));
}

}  // namespace

Status write_man_pages(const std::string& folder) {
  HETQ_TRY(make_private_folder(folder));
  Strings commands = command_names();
  commands.emplace_back("site");
  std::ranges::sort(commands);
  HETQ_TRY(replace_file(folder + "/hetq.1", man_page("", commands), 0644));
  for (const std::string& command : commands)
    HETQ_TRY(replace_file(fmt::format("{}/{}.1", folder, page_name(command)),
                          man_page(command, {""}), 0644));
  return {};
}

}  // namespace hetq
