#include "resolve/demand.hpp"

#include <fmt/core.h>

namespace gpuenv {
namespace {

class DemandList {
 public:
  DemandList(const Catalog& catalog, std::string who) : catalog_(catalog), who_(std::move(who)) {
    of("cuda");
  }

  Demand& of(const std::string& family) {
    const auto found = std::ranges::find(demands_, family, &Demand::family);
    if (found != demands_.end()) return *found;
    return demands_.emplace_back(Demand{.family = family, .who = who_});
  }

  // What a component loads is optional, since older releases do without it.
  void add(const Component& component, bool required) {
    const bool seen = wants(of(component.family), component.name);
    add_once(required ? of(component.family).required : of(component.family).optional,
             component.name);
    if (seen) return;
    for (const std::string& name : component.needs) {
      if (const Component* needed = catalog_.component(name)) add(*needed, false);
    }
  }

  std::vector<Demand> take() { return std::move(demands_); }

 private:
  const Catalog& catalog_;
  std::string who_;
  std::vector<Demand> demands_;
};

}  // namespace

std::string name_of(const Pick& pick) {
  return fmt::format("{} {}", pick.framework->name, pick.release.head(2).text());
}

bool wants(const Demand& demand, const std::string& component) {
  return has(demand.required, component) || has(demand.optional, component);
}

std::vector<Demand> demands_of(const Pick& pick, const Catalog& catalog) {
  DemandList list(catalog, name_of(pick));
  for (const Need& need : pick.build->needs) {
    list.of(need.family).range = need.range;
    list.of(need.family).tested = need.tested;
  }
  for (const std::string& soname : pick.build->sonames) {
    const Component& component = *catalog.component_of(soname);
    list.of(component.family).sonames.push_back(soname);
    list.add(component, true);
  }
  for (const std::string& name : pick.build->also) list.add(*catalog.component(name), false);
  return list.take();
}

}  // namespace gpuenv
