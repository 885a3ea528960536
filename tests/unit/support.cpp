#include "support.hpp"

#include <rapidcheck.h>

#include "engine/files.hpp"
#include "site/builtin_catalogue.hpp"
#include "slurmtext/request_text.hpp"
#include "slurmtext/slurm_conf.hpp"

namespace hetq {

const GpuCatalogue& catalogue() { return *builtin_catalogue(); }

const Cluster& example(const char* name) {
  static std::map<std::string, Cluster> read;
  if (!read.contains(name)) {
    read[name] = must(open_files(HETQ_SOURCE_DIR "/examples/" + std::string(name) + ".toml", "")
                          ->cluster(Detail::kAccess));
  }
  return read[name];
}

Cluster from_conf(const std::string& text) {
  return must(
      with_facts(must(read_slurm_conf("slurm.conf", [&](const std::string&) { return text; })), "",
                 Detail::kHardware));
}

Result<Request> try_request(const std::string& flags) {
  Strings words;
  for (const std::string_view word : split(flags, ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  return read_request(
      HETQ_TRY(parse_options(as_words(words), job_option_rules(SlurmCommand::kSbatch))).settings,
      {});
}

Query query(const std::string& flags, const Cluster& cluster) {
  return must(make_query(must(try_request(flags)), cluster));
}

int Draw::number(int least, int most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

std::string Draw::one_of(const Strings& choices) {
  return choices[static_cast<size_t>(number(0, static_cast<int>(choices.size()) - 1))];
}

std::string Draw::text(const Strings& pieces, int most) {
  std::string text;
  for (int left = number(0, most); left > 0; --left) text += one_of(pieces);
  return text;
}

void for_all(const std::function<std::string()>& property) {
  EXPECT_TRUE(rc::check([&] {
    if (const std::string fault = property(); !fault.empty()) RC_FAIL(fault);
  }));
}

}  // namespace hetq
