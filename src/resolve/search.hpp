#pragma once

// Turns requirements into the solver's wishes, and its answer into a solution or an obstacle.

#include "resolve/solver.hpp"

namespace gpuenv {

struct Solution {
  Picks picks;
  Stack stack;  // See `fit.obstacle` for whether it is one.
  // With an obstacle: the frameworks and packages whose requirements are to blame. Without any one
  // of them, the others have a solution.
  Strings conflict;
};

// Answers requests that differ only in what they ask of the same frameworks and packages. Each
// requirement must match some release, and the order of the requirements does not matter.
class Search {
 public:
  Search(const Requirements& requirements, const Context& context);

  // The best solution, with a warning for each second choice; or else the obstacle.
  Solution explained(const Requirements& requirements);
  // The best solution, if there is one. It costs less.
  std::optional<Solution> quick(const Requirements& requirements);

 private:
  struct Question {
    Wishes wishes;
    Wishes background;
  };

  [[nodiscard]] Question question_for(const Requirements& requirements) const;

  Solver solver_;
  Wishes everything_;
  std::string components_platform_;
};

Solution search(const Requirements& requirements, const Context& context);

}  // namespace gpuenv
