#include "resolve/formula.hpp"

#include <cadical.hpp>

namespace gpuenv {

Formula::Formula() : solver_(std::make_unique<CaDiCaL::Solver>()) {
  solver_->set("quiet", 1);
  solver_->set("profile", 0);
  // From release 3 on, it would number variables of its own among ours. Older ones ignore this.
  solver_->set("factor", 0);
  // Nearly all candidates are not chosen.
  solver_->set("phase", 0);
  solver_->set("forcephase", 1);
}

Formula::~Formula() = default;

void Formula::require_any(std::span<const Literal> literals) {
  for (const Literal literal : literals) solver_->add(literal);
  solver_->add(0);
}

void Formula::require_any(std::initializer_list<Literal> literals) {
  require_any(std::span(literals.begin(), literals.size()));
}

// The sequential encoding: each step's variable says that one of the literals so far holds.
void Formula::at_most_one(std::span<const Literal> literals) {
  Literal so_far = 0;
  for (const Literal literal : literals) {
    const Literal next = variable();
    require_any({-literal, next});
    if (so_far != 0) {
      require_any({-so_far, next});
      require_any({-so_far, -literal});
    }
    so_far = next;
  }
}

bool Formula::satisfiable(std::span<const Literal> assumptions) {
  constexpr int found = 10;
  for (const Literal literal : assumptions) solver_->assume(literal);
  return solver_->solve() == found;
}

bool Formula::holds(Literal literal) const { return solver_->val(literal) > 0; }

}  // namespace gpuenv
