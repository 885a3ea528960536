#include "model/error.hpp"

#include "model/text.hpp"

namespace hetq {

Failure bad_input(std::string cause, std::string remedy) {
  return Failure(Error{ErrorKind::kBadInput, std::move(cause), std::move(remedy)});
}

Failure answer_no(std::string cause, std::string remedy) {
  return Failure(Error{ErrorKind::kNo, std::move(cause), std::move(remedy)});
}

Failure engine_failure(std::string cause, std::string remedy) {
  return Failure(Error{ErrorKind::kEngine, std::move(cause), std::move(remedy)});
}

Failure at(std::string place, Error error) {
  if (error.place.empty()) error.place = std::move(place);
  return Failure(std::move(error));
}

Failure at(std::string place, Failure failure) {
  return at(std::move(place), std::move(failure.error()));
}

Error blame_lookalike(Error error, std::string_view line) {
  if (std::string remedy = lookalike_remedy(line); !remedy.empty())
    error.remedy = std::move(remedy);
  return error;
}

std::string caret_under(std::string_view text, size_t offset) {
  constexpr size_t kContext = 60;
  offset = std::min(offset, text.size());
  const size_t first = offset > kContext ? offset - kContext : 0;
  const std::string before = printable(text.substr(first, offset - first));
  return before + printable(text.substr(offset, kContext)) + "\n" +
         std::string(display_width(before), ' ') + "^";
}

std::string describe(const Error& error) {
  std::string text =
      printable(error.place.empty() ? error.cause : error.place + ": " + error.cause);
  for (const std::string* part : {&error.excerpt, &error.remedy}) {
    if (part->empty()) continue;
    for (const std::string_view line : split(*part, '\n')) text += "\n  " + printable(line);
  }
  return text;
}

}  // namespace hetq
