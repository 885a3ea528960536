// Puts the matcher's reasons into plain words.
#pragma once

#include "match/matcher.hpp"
#include "match/terms.hpp"

namespace hetq {

/// Short, to stand in brackets after a model's name: "40 GB", "not in partition gpu".
std::string rejection_words(const Rejection& rejection, const Query& query, const Cluster& cluster);

/// The term as the user would write it: "vram>=80G", "--gpus=4".
std::string term_words(const RequestTerm& term, const Query& query, const Cluster& cluster);

/// What is asked for first, and then where and under whose name.
RequestTerms in_reading_order(RequestTerms terms);

/// One sentence on why those terms cannot be met together.
std::string conflict_words(const RequestTerms& conflict, const Query& query,
                           const Cluster& cluster);

/// One line for each fact whose absence rules nodes out, with how to supply it.
Strings missing_facts(const Query& query, const Cluster& cluster);

/// What to write differently to get from the query to one of its fixes: "-C 'vram>=96G'".
std::string fix_words(const Query& query, const Request& fix, const Cluster& cluster);
/// The fix as the user would write it: a GPU that its needs imply is left out.
Request as_written(const Query& query, Request fix, const Cluster& cluster);

/// A --name=value flag as people type it: "-C 'a&b'", "-p gpu".
std::string flag_words(const std::string& flag);

}  // namespace hetq
