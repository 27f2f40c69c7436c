// The solver's variables, and the clauses that it has from the start.

#include "resolve/claim.hpp"
#include "resolve/solver.hpp"

namespace gpuenv {
namespace {

// The length of the longest chain of dependencies below it. `above` ends a cycle.
size_t height_of(const Framework& framework, const Catalog& catalog, Strings above = {}) {
  above.push_back(framework.name);
  Strings below;
  for (const Build& build : framework.builds) {
    for (const Prerequisite& dependency : build.dependencies) {
      if (!dependency.optional && !has(above, dependency.name)) add_once(below, dependency.name);
    }
  }
  size_t height = 0;
  for (const std::string& name : below)
    height = std::max(height, 1 + height_of(*catalog.framework(name), catalog, above));
  return height;
}

// Many builds of a name say the same, and share one variable for it.
template <typename Value>
class SharedFacts {
 public:
  struct Fact {
    const Framework* owner;
    Value value;
    Literal literal;
  };

  explicit SharedFacts(Formula& formula) : formula_(formula) {}

  template <typename Make>
  void add(const Framework* owner, Literal build, const std::string& key, Make make) {
    const auto [place, fresh] = index_.try_emplace({owner, key}, facts_.size());
    if (fresh) facts_.push_back({owner, make(), formula_.variable()});
    formula_.require_any({-build, facts_[place->second].literal});
  }

  template <typename Agree>
  void forbid_pairs_unless(Agree agree) {
    for (auto a = facts_.begin(); a != facts_.end(); ++a) {
      for (auto b = facts_.begin(); b != a; ++b) {
        if (a->owner != b->owner && !agree(a->value, b->value))
          formula_.require_any({-a->literal, -b->literal});
      }
    }
  }

  [[nodiscard]] const std::vector<Fact>& facts() const { return facts_; }

 private:
  Formula& formula_;
  std::vector<Fact> facts_;
  std::map<std::pair<const Framework*, std::string>, size_t> index_;
};

}  // namespace

Solver::Solver(const Requirements& named, Requirements components, const Context& context)
    : components_(std::move(components)), context_(context) {
  const Catalog& catalog = context.catalog;
  std::vector<const Framework*> frameworks;
  for (const Requirement& requirement : named)
    add_once(frameworks, catalog.framework(requirement.name));
  for (size_t i = 0; i < frameworks.size(); ++i) {
    for (const Build& build : frameworks[i]->builds) {
      for (const Prerequisite& dependency : build.dependencies) {
        if (!dependency.optional) add_once(frameworks, catalog.framework(dependency.name));
      }
    }
  }
  std::map<std::tuple<int, bool, bool, std::string>, const Framework*> in_order;
  for (const Framework* next : frameworks) {
    in_order[{-static_cast<int>(height_of(*next, catalog)), next->is_package,
              !has(next->builds, true, &Build::own_libraries), next->name}] = next;
  }
  for (const auto& [rank, framework] : in_order) add_name(*framework, named);
  if (names_.size() < 2) return;
  add_dependencies();
  add_claims();
}

void Solver::add_name(const Framework& framework, const Requirements& named) {
  Name& name = names_.emplace_back(Name{&framework, picks_of(framework)});
  const auto requirement = std::ranges::find(named, framework.name, &Requirement::name);
  const Picks assumed =
      requirement != named.end() ? assumed_picks(*requirement, framework) : Picks();
  if (!assumed.empty()) {
    const auto older = std::ranges::find_if(
        name.picks, [&](const Pick& pick) { return pick.release < assumed.front().release; });
    name.picks.insert(older, assumed.begin(), assumed.end());
  }
  name.present = formula_.variable();
  for (const Build& build : framework.builds) {
    const Literal literal = builds_[&build] = formula_.variable();
    formula_.require_any({-literal, name.present});
  }
  for (const Pick& pick : name.picks) {
    name.literals.push_back(formula_.variable());
    formula_.require_any({-name.literals.back(), builds_.at(pick.build)});
  }
}

void Solver::add_dependencies() {
  SharedFacts<const Prerequisite*> dependencies(formula_);
  for (const Name& name : names_) {
    for (const Build& build : name.framework->builds) {
      for (const Prerequisite& next : build.dependencies) {
        const std::string key = next.name + (next.optional ? "?" : " ") + next.range.text() + " " +
                                join(next.variants, " ");
        dependencies.add(nullptr, builds_.at(&build), key, [&] { return &next; });
      }
    }
  }
  for (const auto& fact : dependencies.facts()) {
    const Prerequisite& dependency = *fact.value;
    const Name* target = find_name(dependency.name);
    if (target == nullptr) continue;
    std::vector<Literal> clause{-fact.literal};
    if (dependency.optional) clause.push_back(-target->present);
    for (size_t i = 0; i < target->picks.size(); ++i) {
      if (meets(target->picks[i], dependency)) clause.push_back(target->literals[i]);
    }
    formula_.require_any(clause);
  }
}

void Solver::add_claims() {
  SharedFacts<Claim> claims(formula_);
  SharedFacts<Pythons> pythons(formula_);
  for (const Name& name : names_) {
    for (const Build& build : name.framework->builds) {
      const Literal literal = builds_.at(&build);
      for (const Need& need : build.needs) {
        if (is_incidental(need, build, context_.catalog)) continue;
        const std::string key = need.family + " " + need.range.text() + " " +
                                (build.own_libraries ? need.tested.text() : "");
        claims.add(name.framework, literal, key, [&] {
          return Claim{nullptr, need, build.own_libraries};
        });
      }
      if (!build.python.empty())
        pythons.add(name.framework, literal, build.python, [&] { return pythons_of(build); });
    }
  }
  claims.forbid_pairs_unless(
      [&](const Claim& a, const Claim& b) { return agree(a, b, context_.catalog); });
  pythons.forbid_pairs_unless([](const Pythons& a, const Pythons& b) { return (a & b).any(); });
}

const Solver::Name* Solver::find_name(std::string_view name) const {
  const auto found =
      std::ranges::find_if(names_, [&](const Name& next) { return next.framework->name == name; });
  return found == names_.end() ? nullptr : &*found;
}

const Solver::Name& Solver::entry_for(const Framework* framework) const {
  return *std::ranges::find(names_, framework, &Name::framework);
}

Wishes Solver::everything() const {
  Wishes wishes;
  for (const Name& name : names_) {
    Wish& wish = wishes.emplace_back(Wish{name.framework});
    wish.domain.reserve(name.picks.size());
    for (const Pick& pick : name.picks) wish.domain.push_back(&pick);
  }
  return wishes;
}

Literal Solver::literal_of(const Wish& wish) {
  const auto [known, fresh] = wishes_.try_emplace({wish.framework, wish.required, wish.domain});
  if (!fresh) return known->second;
  const Name& name = entry_for(wish.framework);
  known->second = formula_.variable();
  std::vector<Literal> clause{-known->second};
  if (!wish.required) clause.push_back(-name.present);
  for (const Pick* pick : wish.domain)
    clause.push_back(name.literals[static_cast<size_t>(pick - name.picks.data())]);
  formula_.require_any(clause);
  return known->second;
}

}  // namespace gpuenv
