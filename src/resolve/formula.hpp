#pragma once

// A propositional formula that grows, and can be asked again and again. CaDiCaL does the work.

#include <memory>
#include <span>
#include <vector>

namespace CaDiCaL {
class Solver;
}

namespace gpuenv {

// A variable's number, or its negative for "not".
using Literal = int;

class Formula {
 public:
  Formula();
  Formula(const Formula&) = delete;
  Formula& operator=(const Formula&) = delete;
  ~Formula();

  Literal variable() { return ++variables_; }
  // At least one of these holds from now on.
  void require_any(std::span<const Literal> literals);
  void require_any(std::initializer_list<Literal> literals);
  void at_most_one(std::span<const Literal> literals);

  bool satisfiable(std::span<const Literal> assumptions);
  // In the solution that was just found.
  [[nodiscard]] bool holds(Literal literal) const;

 private:
  std::unique_ptr<CaDiCaL::Solver> solver_;
  Literal variables_ = 0;
};

}  // namespace gpuenv
