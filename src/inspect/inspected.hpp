#pragma once

// The part of a request that comes from real files: --binary, and the packages of --python.

#include "inspect/rows.hpp"
#include "probe/python.hpp"
#include "resolve/resolver.hpp"

namespace gpuenv {

// What was found at one path of --binary.
struct Binary {
  std::string path;
  std::vector<Subject> subjects;
};

class Inspected {
 public:
  // `python` has the distributions whose frameworks are to be taken, and `packages` are its
  // subjects. Those that the catalog has no row for are moved from it to here, and wheels among
  // `binaries` that it has one for are added. An installed package is left out if `asked` names it.
  Inspected(std::vector<Subject> packages, const std::vector<Binary>& binaries,
            PythonEnvironment& python, const Requirements& asked, const Catalog& catalog,
            const Site& site);

  [[nodiscard]] bool empty() const { return rows_.empty(); }

  // Adds the frameworks that are left in `python`, and the libraries that its packages bring.
  void add_installed(Request& request, const PythonEnvironment& python,
                     const Catalog& catalog) const;

  // Resolves the request together with the subjects, which are called as the user knows them.
  std::variant<Plan, Refusal> resolve(Request request, const Catalog& catalog, const Site& site);

 private:
  void take(const Subject& subject, const std::vector<Subject>& neighbours, const Catalog& catalog,
            const Site& site);
  // Alone, such a framework is refused. Beside other packages it must not keep them from a plan.
  void pass_over_cpu_builds(PythonEnvironment& python);
  // Adds the subjects to the requirements, and returns the catalog with a row for each.
  Catalog add_to(Requirements& requirements, Catalog catalog);
  // Adds what the resolver does not know: the packages that serve others, and the warnings.
  void complete(Plan& plan, const Catalog& catalog, const Site& site) const;
  [[nodiscard]] std::string reworded(std::string text) const;
  // A command cannot name a subject, so no hint does.
  [[nodiscard]] Strings hints_for(const Remark& obstacle, Strings hints) const;

  std::vector<Row> rows_;
  Strings flags_;  // Those that name the subjects again.
  Lender lender_;
  std::vector<Remark> warnings_;
};

}  // namespace gpuenv
