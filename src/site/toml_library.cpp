// The one copy of toml++ in the executable.
#define TOML_IMPLEMENTATION
#include <toml++/toml.h>
