// The one error convention: whatever can fail returns Result<T>.
#pragma once

#include <expected>
#include <string>
#include <string_view>
#include <utility>

namespace hetq {

/// The values are the process's exit status.
enum class ErrorKind {
  kNo = 1,        ///< A well-formed question whose answer is no.
  kBadInput = 2,  ///< The user can correct it.
  kEngine = 3,    ///< Slurm, the daemon, a driver or the operating system failed.
};

struct Error {
  ErrorKind kind = ErrorKind::kBadInput;
  std::string cause;
  std::string remedy;
  std::string place;    ///< "job.sh:3", a variable or a flag; empty where there is none.
  std::string excerpt;  ///< The offending text, with a caret on a second line.
};

template <typename T>
using Result = std::expected<T, Error>;
using Status = Result<void>;
using Failure = std::unexpected<Error>;

Failure bad_input(std::string cause, std::string remedy);
Failure answer_no(std::string cause, std::string remedy);
Failure engine_failure(std::string cause, std::string remedy);

/// Sets the place, unless a deeper caller knew a more exact one.
Failure at(std::string place, Error error);
Failure at(std::string place, Failure failure);

template <typename T>
Result<T> at(std::string place, Result<T> result) {
  if (!result) return at(std::move(place), std::move(result.error()));
  return result;
}

/// Where the line at fault has a character that only looks like the right one, that is the remedy.
Error blame_lookalike(Error error, std::string_view line);

/// `text`, and under it a caret at `offset`. Long text is cut to the part around the caret.
std::string caret_under(std::string_view text, size_t offset);

/// Place and cause on one line, then excerpt and remedy, indented.
std::string describe(const Error& error);

}  // namespace hetq

/// Yields a Result's value, or returns its error from the enclosing function. A return from within
/// braces leaks the members that are already made, so code that keeps running avoids that.
#define HETQ_TRY(...) HETQ_TRY_NUMBERED(__COUNTER__, __VA_ARGS__)
#define HETQ_TRY_NUMBERED(number, ...) HETQ_TRY_AS(number, __VA_ARGS__)
#define HETQ_TRY_AS(number, ...)                                                    \
  __extension__({                                                                   \
    auto tried_##number = (__VA_ARGS__);                                            \
    if (!tried_##number) return ::hetq::Failure(std::move(tried_##number.error())); \
    ::hetq::detail::take(std::move(tried_##number));                                \
  })

namespace hetq::detail {
template <typename T>
T take(Result<T>&& result) {
  return std::move(*result);
}
inline void take(Status&& /*done*/) {}
}  // namespace hetq::detail
