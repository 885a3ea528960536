#include "site/hook_files.hpp"

#include <fmt/format.h>

namespace hetq {
namespace {

constexpr std::string_view kGlue = R"lua(
local inventory = debug.getinfo(1, "S").source:match("^@(.*/)") .. "hetq.toml"
local unpack = table.unpack or unpack
local invalid_feature = 2029

local loaded, decide, fields = pcall(function()
  local file = assert(io.open(inventory, "rb"))
  local text = file:read("*a")
  file:close()
  local answer = { assert(package.loadlib(module, "hetq_load"))(text, inventory) }
  assert(table.remove(answer, 1) == "loaded", answer[1])
  return assert(package.loadlib(module, "hetq_decide")), answer
end)

local function judge(job, old, partitions, uid)
  local sizes, values, count = {}, {}, #fields
  for name, partition in pairs(partitions) do
    sizes[#sizes + 1] = name .. "=" .. partition.total_nodes .. (partition.flag_default == 1 and "*" or "")
  end
  for i, name in ipairs(fields) do
    values[i] = job[name]
    if old then values[count + i] = old[name] end
  end
  local answer = { decide(uid, table.concat(sizes, ","), unpack(values, 1, old and 2 * count or count)) }
  assert(answer[1] == "accepted" or answer[1] == "refused", answer[2])
  if answer[2] ~= "" then slurm.log_user("%s", answer[2]) end
  for i = 3, #answer, 2 do job[answer[i]] = answer[i + 1] end
  return answer[1] == "accepted" and slurm.SUCCESS or invalid_feature
end

-- If the hook fails, the job goes on as written, and Slurm refuses any need in it.
if not loaded then slurm.log_error("hetq: the hook is off: %s", tostring(decide)) end
return function(job, old, partitions, uid)
  if not loaded then return slurm.SUCCESS end
  local worked, result = pcall(judge, job, old, partitions, uid)
  if not worked then slurm.log_error("hetq: %s", tostring(result)) end
  return worked and result or slurm.SUCCESS
end
)lua";

constexpr std::string_view kScript = R"lua(
local hetq = dofile(debug.getinfo(1, "S").source:match("^@(.*/)") .. "hetq-hook.lua")

function slurm_job_submit(job, partitions, uid)
  return hetq(job, nil, partitions, uid)
end

function slurm_job_modify(changes, job, partitions, uid)
  return hetq(changes, job, partitions, uid)
end
)lua";

std::string lua_string(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    const bool plain = is_letter(c) || is_digit(c) || contains(std::string_view("/._-"), c);
    out += plain ? std::string(1, c) : fmt::format("\\{:03}", static_cast<unsigned char>(c));
  }
  return out + "\"";
}

}  // namespace

std::vector<GeneratedFile> hook_files(const std::string& site_text, const std::string& module) {
  const std::string glue =
      fmt::format("-- {}\nlocal module = {}{}", kGeneratedMark, lua_string(module), kGlue);
  // Slurm reads the script again when it changes, so it must change with what it loads.
  const size_t edition = std::hash<std::string>()(site_text + glue);
  return {{kHookInventory, site_text},
          {"hetq-hook.lua", glue},
          {kHookScript, fmt::format("-- {} Edition {:016x}.{}", kGeneratedMark, edition, kScript)}};
}

}  // namespace hetq
