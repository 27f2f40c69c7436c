#pragma once

// The part of a request that comes from real files: --binary, and the packages of --python.

#include "cli/command.hpp"
#include "inspect/rows.hpp"
#include "probe/python.hpp"

namespace gpuenv {

class Inspected {
 public:
  // `python` has the distributions whose frameworks are to be taken. Those that the catalog has no
  // row for are moved from it to here, and wheels among `binaries` that it has one for are added.
  // An installed package is left out if `asked` names it.
  Inspected(const Invocation& invocation, const Strings& binaries, PythonEnvironment& python,
            const Requirements& asked, const Catalog& catalog, const Site& site);

  [[nodiscard]] bool empty() const { return rows_.empty(); }

  [[nodiscard]] const Lender& lender() const { return lender_; }

  // Adds the subjects to the requirements, and returns the catalog with a row for each.
  Catalog add_to(Requirements& requirements, Catalog catalog);

  // Adds what the resolver does not know: the packages that serve others, and the warnings.
  void complete(Plan& plan, const Catalog& catalog, const Site& site) const;
  // The resolver's text, with the subjects called as the user knows them.
  [[nodiscard]] std::string reworded(std::string text) const;
  // The hints for a refusal. A command cannot name a subject, so none does.
  [[nodiscard]] Strings hints_for(const Remark& obstacle, Strings hints) const;

 private:
  void take(const Subject& subject, const std::vector<Subject>& neighbours, const Catalog& catalog,
            const Site& site);
  // Alone, such a framework is refused. Beside other packages it must not keep them from a plan.
  void pass_over_cpu_builds(PythonEnvironment& python);

  std::vector<Row> rows_;
  Lender lender_;
  std::vector<Remark> warnings_;
};

}  // namespace gpuenv
