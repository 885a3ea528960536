// The hook as a native module for Slurm's job_submit/lua. It runs inside slurmctld, under its
// locks.
#include <sys/utsname.h>

#include <exception>

#include "hook/submit_hook.hpp"
#include "model/identify.hpp"
#include "site/published.hpp"
#include "site/site_file.hpp"

// Sites build Slurm with any Lua from 5.1 to 5.4. Only text crosses over, through the four
// functions that are the same in all of them, so one module serves every site.
struct lua_State;  // NOLINT(readability-identifier-naming)
extern "C" {
int lua_gettop(lua_State* lua);
int lua_checkstack(lua_State* lua, int slots);
const char* lua_tolstring(lua_State* lua, int index, size_t* length);
void lua_pushlstring(lua_State* lua, const char* text, size_t length);
[[gnu::weak, gnu::visibility("default")]] long slurm_api_version();
}

namespace hetq {
namespace {

/// Slurm calls its script from one thread at a time.
std::unique_ptr<SubmitHook> hook;
/// Lua may leave a push by longjmp, so what is pushed is owned by nothing on the stack.
Strings results;

std::optional<std::string_view> argument(lua_State* lua, int index) {
  size_t length = 0;
  const char* text = lua_tolstring(lua, index, &length);
  return text != nullptr ? std::optional(std::string_view(text, length)) : std::nullopt;
}

/// Slurm numbers its interface, one up with each release.
enum class Release : long { k2302 = 39, k2311 = 40 };

bool slurm_is_before(Release release) {
  return slurm_api_version != nullptr && slurm_api_version() >> 16 < static_cast<long>(release);
}

Strings load(lua_State* lua) {
  const Result<Cluster> site =
      parse_site(argument(lua, 1).value_or(""), std::string(argument(lua, 2).value_or("")));
  if (!site) return {"failed", describe(site.error())};
  utsname host{};
  uname(&host);
  hook = std::make_unique<SubmitHook>(as_published(*site), canonical_arch(host.machine),
                                      slurm_is_before(Release::k2311) ? "gres:" : "gres/");
  Strings names = {"loaded"};
  names.insert(names.end(), kHookFields.begin(), kHookFields.end());
  return names;
}

/// Takes the user's id, the partitions, the job's fields and, in an update, the old job's.
Strings decide(lua_State* lua) {
  constexpr int kFirstField = 3;
  constexpr int kCount = kHookFields.size();
  const auto fields = [&](int first) {
    JobDescription job;
    for (size_t i = 0; i < job.values.size(); ++i)
      job.values[i] = argument(lua, first + static_cast<int>(i));
    return job;
  };
  if (!hook || lua_gettop(lua) < kFirstField + kCount - 1)
    return {"failed", "the module was called wrongly"};
  HookCall call{fields(kFirstField), std::nullopt, argument(lua, 2).value_or(""),
                to_number(argument(lua, 1).value_or("")) == 0};
  if (lua_gettop(lua) >= kFirstField + 2 * kCount - 1) call.old = fields(kFirstField + kCount);
  const HookVerdict& verdict = hook->decide(call);
  // Before 23.02, Slurm logs an error for a message about an update, and drops it.
  Strings out = {verdict.accepted ? "accepted" : "refused",
                 call.old && slurm_is_before(Release::k2302) ? "" : verdict.message};
  for (const auto& [field, value] : verdict.changes) {
    out.emplace_back(field);
    out.push_back(value);
  }
  return out;
}

int answer(lua_State* lua, Strings (*work)(lua_State*)) {
  try {
    try {
      results = work(lua);
    } catch (const std::exception& error) {
      results = {"failed", error.what()};
    }
  } catch (...) {
    results.clear();
  }
  if (lua_checkstack(lua, static_cast<int>(results.size())) == 0) return 0;
  for (const std::string& text : results) lua_pushlstring(lua, text.data(), text.size());
  return static_cast<int>(results.size());
}

}  // namespace
}  // namespace hetq

extern "C" [[gnu::visibility("default")]] int hetq_load(lua_State* lua) {
  return hetq::answer(lua, hetq::load);
}
extern "C" [[gnu::visibility("default")]] int hetq_decide(lua_State* lua) {
  return hetq::answer(lua, hetq::decide);
}
