// Compiles fmt once, for every file. Debian has no static library of it, and as a header-only
// library it doubles the time that a build takes.
#include <fmt/format-inl.h>

template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl<char>(locale_ref) -> char;
