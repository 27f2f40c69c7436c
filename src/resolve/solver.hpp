#pragma once

// Chooses one candidate for each name, so that all fit each other and the site.
//
// Dependencies, claims on libraries and Python are clauses from the start. Whether a build runs on
// the site, and whether archives exist for a whole choice, costs more to find out: that is asked of
// each solution, and a failure becomes a new clause. So does the rule that a name has only one
// pick, which few solutions break. All that is learned serves later questions.

#include <deque>
#include <map>
#include <variant>

#include "resolve/formula.hpp"
#include "resolve/stack.hpp"

namespace gpuenv {

// Candidates of one name, the most preferred first. They point into the solver.
using Domain = std::vector<const Pick*>;

// What may be chosen for one name.
struct Wish {
  const Framework* framework;
  Domain domain;
  bool required = false;  // Else it is chosen only if another's choice depends on it.
};

using Wishes = std::vector<Wish>;

// Wishes that cannot all be met. Without any one of the required ones, the rest can.
struct Conflict {
  Wishes wishes;
};

struct Choice {
  Picks picks;  // By name.
  // For each name, the wishes as they stood when its turn came.
  std::map<const Framework*, Wishes> at_turn;
};

class Solver {
 public:
  // For the frameworks and packages of `named` and all that they can depend on. `components` are
  // the requirements that name libraries; every choice must serve them.
  Solver(const Requirements& named, Requirements components, const Context& context);

  // One wish for each name, for all its candidates, in the order in which the names choose:
  // whatever depends on a name comes before it, frameworks come before packages, a wheel that
  // brings libraries comes before the others, and the rest go by the alphabet. Every list of wishes
  // that the solver is given is this one, narrowed.
  [[nodiscard]] Wishes everything() const;

  bool satisfiable(const Wishes& wishes);
  // The best choice. Each name in turn takes its newest release that leaves the others a choice,
  // and of that release a build with native code before one that is compiled or known to fail.
  // Packages take their builds last, to suit their framework's.
  // `background` is what holds for each name if nobody asks for it.
  std::variant<Choice, Conflict> solve(Wishes wishes, const Wishes& background);
  // `wishes` cannot be met. The result keeps that of `kept`, if it is not null.
  Conflict conflict_in(Wishes wishes, const Wishes& background, const Framework* kept = nullptr);

  // Whether the pick's build runs on the site by itself.
  bool runs(const Pick& pick) { return screening_of(pick).runs; }
  // The pick held against the site by itself, and several of them together.
  [[nodiscard]] Stack stack_for(const Pick& pick) const;
  [[nodiscard]] Stack stack_for(Picks picks) const;
  [[nodiscard]] const Context& context() const { return context_; }

 private:
  struct Name {
    const Framework* framework;
    Picks picks;
    std::vector<Literal> literals;  // One for each pick.
    Literal present = 0;
  };
  struct Screening {
    bool runs = false;
    int grade = 0;  // Lower is better.
  };

  void add_name(const Framework& framework, const Requirements& named);
  void add_dependencies();
  void add_claims();
  [[nodiscard]] const Name* find_name(std::string_view name) const;
  [[nodiscard]] const Name& entry_for(const Framework* framework) const;

  Literal literal_of(const Wish& wish);
  const Screening& screening_of(const Pick& pick);
  std::optional<Domain> read_solution();
  bool accept(const Domain& solution);
  void screen_neighbours(const Pick& pick);
  void rule_out_together(const Domain& solution);
  [[nodiscard]] bool last_solution_meets(const Wishes& wishes) const;

  bool try_domain(Wishes& wishes, size_t index, Domain domain);
  bool decide_release(Wishes& wishes, size_t index);
  void decide_build(Wishes& wishes, size_t index);

  Requirements components_;
  Context context_;
  Formula formula_;
  std::deque<Name> names_;
  std::map<const Build*, Literal> builds_;
  std::map<const Build*, Screening> screened_;
  std::map<std::tuple<const Framework*, bool, Domain>, Literal> wishes_;
  std::optional<Domain> last_solution_;
};

}  // namespace gpuenv
