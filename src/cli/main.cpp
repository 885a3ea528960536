#include <unistd.h>

#include <new>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/slurm/slurm_commands.hpp"
#include "engine/local/keeper/keeper.hpp"
#include "engine/local/orders.hpp"

int main(int argc, char** argv) {
  if (argc < 1) return static_cast<int>(hetq::ErrorKind::kBadInput);
  std::set_new_handler([] {
    hetq::write_all(STDERR_FILENO,
                    "hetq: out of memory\n  Give it less input, or more memory: see ulimit -v.\n");
    _exit(static_cast<int>(hetq::ErrorKind::kEngine));
  });
  const std::string name = hetq::base_name(argv[0]);
  const hetq::Strings arguments(argv + 1, argv + argc);
  if (name == hetq::kKeeperName && argc == 2) return hetq::run_keeper(arguments.front());
  if (const auto status = hetq::run_slurm_command(name, arguments)) return *status;
  const hetq::Result<int> status = hetq::dispatch(arguments);
  if (status) return *status;
  hetq::say("hetq: " + hetq::describe(status.error()));
  return static_cast<int>(status.error().kind);
}
