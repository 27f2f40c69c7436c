#include "resolve/demand.hpp"

#include <fmt/core.h>

#include <map>

namespace gpuenv {
namespace {

using Role = Family::Role;

// One party's bound on one family.
struct Claim {
  std::string who;
  Need need;
  bool brought;  // By a wheel.
};

std::string statement(const Claim& claim, const Catalog& catalog) {
  const std::string title = catalog.title(claim.need.family);
  if (claim.brought)
    return fmt::format("{} brings {} {}", claim.who, title, claim.need.tested.text());
  const std::string range = claim.need.range.text();
  const bool exact = range.starts_with("==") && !contains(range, ",");
  return fmt::format("{} {} {}", claim.who.empty() ? "you ask for" : claim.who + " needs", title,
                     exact ? range.substr(2) : range);
}

// Whether one process can satisfy both. What a wheel brings may be loaded first, so it must suit
// the other too, unless the two open libraries of different majors, whose names differ.
bool agree(const Claim& a, const Claim& b, const Catalog& catalog) {
  if (b.brought && !a.brought) return agree(b, a, catalog);
  const VersionRange& range = b.need.range;
  if (a.brought) {
    const bool toolkit = catalog.family(a.need.family)->role == Role::toolkit;
    return range.accepts(a.need.tested) || range.anchor().in_series(a.need.tested) ||
           (!toolkit && range.anchor().part(0) != a.need.tested.part(0));
  }
  const auto both = [&](const Version& v) { return a.need.range.accepts(v) && range.accepts(v); };
  return both(a.need.range.anchor()) || both(range.anchor()) ||
         std::ranges::any_of(catalog.bundles, [&](const Bundle& bundle) {
           return bundle.family == a.need.family && both(bundle.version);
         });
}

class Collector {
 public:
  explicit Collector(const Catalog& catalog) : catalog_(catalog) {}

  void add_pick(const Pick& pick) {
    const Build& build = *pick.build;
    const std::string who = name_of(pick);
    if (const Need* toolkit = toolkit_need(build)) set_platform(toolkit->family, who);
    for (const Need& need : build.needs) claims_.push_back({who, need, build.own_libraries});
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
  }

  void add_component(const Requirement& requirement) {
    const Family& family = *catalog_.family(requirement.name);
    set_platform(family.platform, family.title);
    const auto brought = std::ranges::find_if(claims_, [&](const Claim& claim) {
      return claim.brought && claim.need.family == family.name;
    });
    if (brought != claims_.end() && family.role == Role::library && requirement.range.any()) {
      return result_.fit.warn("brought_by_wheel",
                              statement(*brought, catalog_) + ", so no other is installed");
    }
    claims_.push_back({"", {family.name, {}, requirement.range}, false});
    for (const Component& component : catalog_.components) {
      if (component.family == family.name) want(component, component.name == family.anchor, "");
    }
  }

  Demands finish() {
    if (result_.platform.empty()) result_.platform = "cuda";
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
      for (const Claim* other : earlier) {
        if (agree(*other, claim, catalog_)) continue;
        result_.fit.block("clash", fmt::format("{}, but {}", statement(*other, catalog_),
                                               statement(claim, catalog_)));
      }
      earlier.push_back(&claim);
      if (claim.brought) continue;
      demand.range.narrow(claim.need.range);
      if (claim.need.tested > demand.tested) demand.who = claim.who;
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
      demand.who = claim->who;
    }
    return demand;
  }

  const Catalog& catalog_;
  std::vector<Claim> claims_;
  std::map<std::string, Demand> wanted_;
  std::string platform_owner_;
  Demands result_;
};

}  // namespace

Version series_of(const Pick& pick) { return pick.release.head(pick.release.part(0) == 0 ? 3 : 2); }

std::string name_of(const Pick& pick) {
  const std::string& variant = pick.build->variant;
  return fmt::format("{} {}{}", pick.framework->name, series_of(pick).text(),
                     variant.empty() ? "" : " (" + variant + ")");
}

bool wants(const Demand& demand, const std::string& component) {
  return has(demand.required, component) || has(demand.optional, component);
}

Demands demands_of(const Picks& picks, const Requirements& components, const Catalog& catalog) {
  Collector collector(catalog);
  for (const Pick& pick : picks) collector.add_pick(pick);
  for (const Requirement& component : components) collector.add_component(component);
  return collector.finish();
}

}  // namespace gpuenv
