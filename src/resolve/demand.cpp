#include "resolve/demand.hpp"

#include <fmt/core.h>

#include <map>

#include "resolve/claim.hpp"

namespace gpuenv {
namespace {

using Role = Family::Role;

std::string who_of(const Claim& claim) { return claim.pick != nullptr ? name_of(*claim.pick) : ""; }

class Collector {
 public:
  Collector(const Catalog& catalog, const Site& site)
      : catalog_(catalog), site_(site), several_gpus_(has(site.nodes, false, &Node::one_gpu)) {}

  void add_pick(const Pick& pick) {
    const Build& build = *pick.build;
    const std::string who = name_of(pick);
    if (const Need* toolkit = toolkit_need(build)) set_platform(toolkit->family, who);
    for (const Need& need : build.needs) add_claim({&pick, need, build.own_libraries});
    if (build.own_libraries) {
      result_.wheel_toolkit = toolkit_need(build)->tested;
      return;
    }
    for (const std::string& soname : build.sonames) {
      const Component& component = *catalog_.component_of(soname);
      add_once(wanted_[component.family].sonames, soname);
      want(component, true, who);
    }
    for (const std::string& name : build.also) want(*catalog_.component(name), false, who);
    for (const std::string& name : several_gpus_ ? build.multi_gpu : Strings())
      want(*catalog_.component(name), false, who);
  }

  void add_component(const Requirement& requirement) {
    const Family& family = *catalog_.family_holding(requirement.name);
    const bool whole = family.name == requirement.name;
    set_platform(family.platform, family.title);
    const auto brought = std::ranges::find_if(claims_, [&](const Claim& claim) {
      return claim.brought && claim.need.family == family.name;
    });
    if (brought != claims_.end() && requirement.range.any() &&
        (family.role == Role::library || !whole)) {
      return result_.fit.warn("brought_by_wheel",
                              statement(*brought, catalog_) + ", so no other is installed");
    }
    if (!whole) {
      wanted_[family.name].parts.push_back(requirement);
      return want(*catalog_.component(requirement.name), true, "");
    }
    add_claim({nullptr, {family.name, {}, requirement.range}});
    for (const Component& component : catalog_.components) {
      if (component.family == family.name) want(component, component.name == family.anchor, "");
    }
  }

  Demands finish() {
    if (result_.platform.empty()) result_.platform = usual_platform(site_);
    const bool matched = std::ranges::any_of(wanted_, [&](const auto& entry) {
      const Role role = catalog_.family(entry.first)->role;
      return role == Role::library || role == Role::compiler;
    });
    if (matched) wanted_.try_emplace(result_.platform);
    for (const Role role : {Role::toolkit, Role::library, Role::compiler, Role::tool}) {
      for (const Family& family : catalog_.families) {
        if (family.role == role && wanted_.contains(family.name))
          result_.families.push_back(merge(family));
      }
    }
    return std::move(result_);
  }

 private:
  void add_claim(Claim claim) {
    for (const Claim& other : claims_) {
      if (other.need.family != claim.need.family || agree(other, claim, catalog_)) continue;
      const Remark clash = clash_of(other, claim, catalog_);
      result_.fit.block(clash.code, clash.message);
    }
    claims_.push_back(std::move(claim));
  }

  void set_platform(const std::string& platform, const std::string& who) {
    if (!result_.platform.empty() && result_.platform != platform) {
      result_.fit.block(
          "clash", fmt::format("{} is for {}, but {} is for {}", platform_owner_,
                               catalog_.title(result_.platform), who, catalog_.title(platform)));
    }
    result_.platform = platform;
    platform_owner_ = who;
  }

  // What a component loads is optional, since older releases do without it.
  void want(const Component& component, bool required, const std::string& who) {
    Demand& demand = wanted_[component.family];
    const bool seen = wants(demand, component.name);
    if (demand.who.empty()) demand.who = who;
    add_once(required ? demand.required : demand.optional, component.name);
    if (seen) return;
    for (const std::string& name : component.needs) {
      if (const Component* needed = catalog_.component(name)) want(*needed, false, who);
    }
  }

  Demand merge(const Family& family) {
    Demand demand = wanted_[family.name];
    demand.family = family.name;
    std::vector<const Claim*> earlier;
    for (const Claim& claim : claims_) {
      if (claim.need.family != family.name) continue;
      earlier.push_back(&claim);
      if (claim.brought) continue;
      demand.range.narrow(claim.need.range);
      if (claim.need.tested > demand.tested) demand.who = who_of(claim);
      demand.tested = std::max(demand.tested, claim.need.tested);
    }
    // What may stand in front of a wheel's library must be no older.
    for (const Claim* claim : earlier) {
      if (!claim->brought) continue;
      const Version& brought = claim->need.tested;
      if (family.role != Role::toolkit && !demand.range.accepts(brought)) continue;
      demand.range.narrow(
          VersionRange((family.role == Role::toolkit ? "==" : "~=") + brought.head(2).text()));
      demand.tested = brought;
      demand.who = who_of(*claim);
    }
    return demand;
  }

  const Catalog& catalog_;
  const Site& site_;
  bool several_gpus_;
  std::vector<Claim> claims_;
  std::map<std::string, Demand> wanted_;
  std::string platform_owner_;
  Demands result_;
};

}  // namespace

bool wants(const Demand& demand, const std::string& component) {
  return has(demand.required, component) || has(demand.optional, component);
}

Demands demands_of(const Picks& picks, const Requirements& components, const Catalog& catalog,
                   const Site& site) {
  Collector collector(catalog, site);
  for (const Pick& pick : picks) collector.add_pick(pick);
  for (const Requirement& component : components) collector.add_component(component);
  return collector.finish();
}

}  // namespace gpuenv
