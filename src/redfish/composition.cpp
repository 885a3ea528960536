#include "redfish/composition.hpp"

#include <fmt/format.h>

#include <thread>

#include "model/text.hpp"

namespace hetq::redfish {
namespace {

Strings links_at(const Json& body, const char* pointer) {
  Strings uris;
  const Json::json_pointer place(pointer);
  if (!body.is_object() || !body.contains(place) || !body[place].is_array()) return uris;
  for (const Json& link : body[place]) uris.push_back(text_at(link, "/@odata.id"));
  return uris;
}

Result<Strings> members_of(Service& service, const std::string& collection) {
  Strings members;
  Strings pages;
  for (std::string uri = collection; !uri.empty() && !contains(pages, uri);) {
    const Resource page = HETQ_TRY(service.get(pages.emplace_back(uri)));
    for (std::string& member : links_at(page.body, "/Members"))
      members.push_back(std::move(member));
    uri = text_at(page.body, "/Members@odata.nextLink");
  }
  return members;
}

/// Follows a link that the resource must have.
Result<std::string> link_from(Service& service, const std::string& uri, const std::string& name) {
  std::string link =
      text_at(HETQ_TRY(service.get(uri)).body, fmt::format("/{}/@odata.id", name).c_str());
  if (link.empty()) return engine_failure(fmt::format("{} has no {}", uri, name), "");
  return link;
}

std::string host_of(const Json& system) {
  const std::string name = text_at(system, "/HostName");
  return name.empty() ? text_at(system, "/Id") : std::string(cut(name, '.').first);
}

Result<bool> is_one_gpu(Service& service, const Json& block) {
  const Strings processors = links_at(block, "/Processors");
  return processors.size() == 1 &&
         text_at(HETQ_TRY(service.get(processors[0])).body, "/ProcessorType") == "GPU";
}

Result<std::string> system_of(Service& service, const std::string& host) {
  Strings found;
  for (const std::string& uri :
       HETQ_TRY(members_of(service, HETQ_TRY(link_from(service, "/redfish/v1/", "Systems"))))) {
    if (host_of(HETQ_TRY(service.get(uri)).body) == host) found.push_back(uri);
  }
  if (found.size() == 1) return found.front();
  return engine_failure(fmt::format("{} systems have the HostName {}", found.size(), host), "");
}

/// The caller's time-out bounds it.
Status await_task(Service& service, Resource answer) {
  const std::string monitor =
      answer.location.empty() ? text_at(answer.body, "/@odata.id") : answer.location;
  using std::chrono::milliseconds;
  for (milliseconds pause(20);; pause = std::min(pause * 2, milliseconds(2000))) {
    const std::string state = text_at(answer.body, "/TaskState");
    if (contains(Strings{"Exception", "Killed", "Cancelled"}, state))
      return engine_failure(
          fmt::format("the task ended in {}: {}", state, messages_of(answer.body)), "");
    if (state == "Completed" || (answer.status != 202 && state.empty())) return {};
    std::this_thread::sleep_for(pause);
    answer = HETQ_TRY(service.get(monitor));
  }
}

}  // namespace

Result<std::string> list_gpus(Service& service, const std::string& zone) {
  Strings blocks;
  if (zone.empty()) {
    const std::string root = HETQ_TRY(link_from(service, "/redfish/v1/", "CompositionService"));
    blocks = HETQ_TRY(members_of(service, HETQ_TRY(link_from(service, root, "ResourceBlocks"))));
  } else {
    blocks = links_at(HETQ_TRY(service.get(zone)).body, "/Links/ResourceBlocks");
  }
  std::string text;
  for (const std::string& uri : blocks) {
    const Json block = HETQ_TRY(service.get(uri)).body;
    if (!HETQ_TRY(is_one_gpu(service, block))) continue;
    const std::string state = text_at(block, "/CompositionStatus/CompositionState");
    const Strings systems = links_at(block, "/Links/ComputerSystems");
    const Json::json_pointer reserved("/CompositionStatus/Reserved");
    std::string host = systems.empty() ? "-" : host_of(HETQ_TRY(service.get(systems[0])).body);
    if (state == "Composing") host = "?";
    if (host == "-" && (state != "Unused" || (block.contains(reserved) && block[reserved] == true)))
      continue;
    text += fmt::format("{} {}\n", printable(uri), printable(host));
  }
  return text;
}

Status set_attached(Service& service, const std::string& block, const std::string& host,
                    bool attached) {
  constexpr int kAttempts = 4;
  const std::string uri = HETQ_TRY(system_of(service, host));
  const char* action = attached ? "/Actions/#ComputerSystem.AddResourceBlock/target"
                                : "/Actions/#ComputerSystem.RemoveResourceBlock/target";
  // ETags make the service refuse if anything has changed since it was read.
  for (int attempt = 0, accepted = 0;; ++attempt) {
    const Resource system = HETQ_TRY(service.get(uri));
    if (contains(links_at(system.body, "/Links/ResourceBlocks"), block) == attached) return {};
    if (accepted > 0 || attempt == kAttempts)
      return engine_failure(
          fmt::format("{} is {} among the blocks of {}", block, attached ? "not" : "still", uri),
          "");
    if (text_at(system.body, action).empty())
      return engine_failure(uri + " has no action that adds or removes a resource block", "");
    const Resource part = HETQ_TRY(service.get(block));
    if (attached && !links_at(part.body, "/Links/ComputerSystems").empty())
      return engine_failure(block + " belongs to another system", "");
    Json body = {{"ResourceBlock", {{"@odata.id", block}}}};
    if (!part.etag.empty()) body["ResourceBlockETag"] = part.etag;
    if (!system.etag.empty()) body["ComputerSystemETag"] = system.etag;
    Resource answer = HETQ_TRY(service.post(text_at(system.body, action), body, {412, 428}));
    if (answer.status >= 300) continue;
    ++accepted;
    HETQ_TRY(await_task(service, std::move(answer)));
  }
}

}  // namespace hetq::redfish
