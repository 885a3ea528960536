// The one copy of toml++ in the executable.
//
// Some malformed files, such as "[=]", fail an assertion on their way to the parser's own error.
// That would abort, or under NDEBUG be taken as a promise to the optimiser.
#undef NDEBUG
#define TOML_ASSERT(expr) static_cast<void>(0)
#define TOML_IMPLEMENTATION
#include <toml++/toml.h>
