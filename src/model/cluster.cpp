#include "model/cluster.hpp"

#include <fmt/core.h>

#include <map>

#include "base/hostlist.hpp"

namespace gpuenv {
namespace {

Unreached read_unreached(const JsonIn& json) {
  json.allow_keys({"name", "reason"});
  return {json["name"].text(), json.text("reason")};
}

HostGroup read_group(const JsonIn& json, const std::string& origin) {
  HostGroup group{read_machine(json), json.texts("names")};
  const std::string& name = group.machine.name;
  if (group.names.empty()) group.names.push_back(name.empty() ? origin : name);
  return group;
}

}  // namespace

HostFile read_hosts(std::string_view text, const std::string& origin) {
  try {
    const JsonIn json = JsonIn::parse(text, origin, "bad_host_file");
    json.check_schema();
    if (json["kind"].one_of({"host", "hosts"}) == "host") return {{read_group(json, origin)}};
    json.allow_keys({"schema", "kind", "hosts", "unreached", "error"});
    if (json["hosts"].items().empty()) json["hosts"].fail("no host answered");
    return {json.list("hosts", [&](const JsonIn& host) { return read_group(host, origin); }),
            json.list("unreached", read_unreached)};
  } catch (const Error& error) {
    throw error.with_hint("make a host file on that machine with: gpuenv probe --json > FILE");
  }
}

JsonOut to_json(const Cluster& cluster) {
  std::map<std::string, size_t> index_of;
  std::vector<std::pair<const Machine*, Strings>> groups;
  for (const Machine& machine : cluster.machines) {
    const auto [place, fresh] =
        index_of.emplace(to_json(machine).set("name", "").line(), groups.size());
    if (fresh) groups.emplace_back(&machine, Strings());
    groups[place->second].second.push_back(machine.name);
  }
  const auto group_json = [](const auto& group) {
    return to_json(*group.first).set("names", group.second);
  };
  const auto unreached_json = [](const Unreached& node) {
    return JsonOut::object({{"name", node.name}, {"reason", node.reason}});
  };
  return JsonOut::object({{"schema", current_schema},
                          {"kind", "hosts"},
                          {"hosts", JsonOut::array(groups, group_json)},
                          {"unreached", JsonOut::array(cluster.unreached, unreached_json)}});
}

Strings describe(const std::vector<Unreached>& unreached) {
  std::map<std::string, Strings> names_by_reason;
  for (const Unreached& node : unreached) names_by_reason[node.reason].push_back(node.name);
  Strings lines;
  for (const auto& [reason, names] : names_by_reason)
    lines.push_back(fmt::format("{}: {}", to_hostlist(names), reason));
  std::ranges::sort(lines);
  return lines;
}

}  // namespace gpuenv
