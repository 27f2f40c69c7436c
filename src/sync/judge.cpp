#include "sync/judge.hpp"

#include <fmt/core.h>

#include "inspect/binding.hpp"
#include "inspect/inspect.hpp"
#include "inspect/inspected.hpp"
#include "inspect/rules.hpp"
#include "resolve/pip_requirements.hpp"

namespace gpuenv {
namespace {

std::string label_of(const Subject& package) { return package.name + " " + package.version; }

Fault fault_of(const Subject& package, const Error& error, bool fatal = true) {
  return {{package.name, package.version, error.what()}, error, fatal};
}

std::optional<Fault> unbound_package(const std::vector<Subject>& packages,
                                     const PythonEnvironment& python) {
  for (const Subject& package : packages) {
    const auto missing = missing_symbols(package, python.site_folders.front());
    if (!missing) continue;
    const auto framework =
        std::ranges::find(python.distributions, missing->framework, &Distribution::name);
    return fault_of(
        package,
        Error(Exit::no_plan, "extension_abi",
              fmt::format("{} was compiled for another {} than {}: {} needs {} symbol(s) that this "
                          "one lacks, such as {}",
                          label_of(package), missing->framework,
                          framework == python.distributions.end() ? "the installed one"
                                                                  : framework->version,
                          missing->library, missing->symbols.size(), missing->symbols.front()),
              {fmt::format("ask for the release of {} that {} was built with", missing->framework,
                           package.name)}));
  }
  return std::nullopt;
}

// Of the packages that a refusal names, one that is built on a framework gives way first.
const Subject* to_blame(const std::vector<Subject>& packages, const std::string& message,
                        const Strings& conflict, const Catalog& catalog) {
  const Subject* blamed = nullptr;
  for (const Subject& package : packages) {
    const Framework* framework = framework_of_distribution(package.name, catalog);
    const bool named = contains(message, label_of(package)) ||
                       has(conflict, framework != nullptr ? framework->name : package.name);
    if (named && (blamed == nullptr || framework == nullptr || framework->is_package))
      blamed = &package;
  }
  return blamed;
}

// The module that a package's largest library of its own lies in.
std::string module_of(const Subject& package, const fs::path& site) {
  const auto own = std::ranges::max_element(package.libraries, {}, [](const Library& library) {
    return std::pair(!library.vendor && !contains(library.path, ".libs/"), library.code_size);
  });
  if (own == package.libraries.end() || !uses_gpu(package)) return "";
  const std::string top = own->path.substr(0, own->path.find_first_of("/."));
  const bool is_module =
      is_file(site / top / "__init__.py") || (!contains(own->path, "/") && !top.starts_with("lib"));
  return is_module && is_variable_name(top) ? top : "";
}

Strings modules_to_import(const std::vector<Subject>& packages, const PythonEnvironment& python,
                          const Catalog& catalog) {
  const fs::path& site = python.site_folders.front();
  Strings modules;
  for (const Distribution& distribution : python.distributions) {
    const Framework* framework = framework_of_distribution(distribution.name, catalog);
    const std::string name = framework == nullptr ? "" : module_name_of(framework->name);
    if (!name.empty() && (is_folder(site / name) || is_file(site / (name + ".py"))))
      add_once(modules, name);
  }
  for (const Subject& package : packages) {
    const auto covers = [&](const PartRule& part) {
      return matches_any_glob(package.name, part.distributions);
    };
    const std::string name =
        std::ranges::any_of(inspect_rules().parts, covers) ? "" : module_of(package, site);
    if (!name.empty()) add_once(modules, name);
  }
  return modules;
}

// A wheel finds its libraries by a RUNPATH, which LD_LIBRARY_PATH outranks. So their folders go in
// front of whatever that holds.
void protect_wheel_libraries(Lock& lock, const std::vector<Subject>& packages,
                             const Catalog& catalog) {
  for (const Subject& package : packages) {
    const Framework* framework = framework_of_distribution(package.name, catalog);
    if (uses_gpu(package) && (framework == nullptr || framework->is_package)) continue;
    for (const Library& library : package.libraries) {
      const Component* component = catalog.component_of(library.file_name());
      const std::string folder = fs::path(library.path).parent_path();
      const bool plain = library.vendor && library.soname == library.file_name() &&
                         (component != nullptr || !uses_gpu(package));
      if (!plain || !can_be_borrowed(folder) || has(lock.borrowed, folder, &Borrowed::folder))
        continue;
      lock.borrowed.push_back(
          {component != nullptr ? component->name : package.name, package.name, folder});
    }
  }
}

}  // namespace

Verdict judge_environment(const fs::path& venv, Request request, const Catalog& catalog,
                          const Site& site, const Strings& tolerated) {
  PythonEnvironment python = read_python(venv, {});
  const std::vector<Subject> packages = inspect_python(python);
  if (auto fault = unbound_package(packages, python)) return {.fault = fault};
  Verdict verdict{.modules = modules_to_import(packages, python, catalog)};
  request.python = python.version;
  Strings conflict;
  try {
    Inspected inspected(packages, {}, python, {}, catalog, site);
    inspected.add_installed(request, python, catalog);
    if (request.requirements.empty() && inspected.empty()) {
      verdict.plan = {{.platform = usual_platform(site), .arch = site.arch, .library_path = false}};
      verdict.plan.warnings = {{"no_gpu_package", "the project has no package with GPU code"}};
      return verdict;
    }
    auto outcome = inspected.resolve(request, catalog, site);
    if (const auto* refusal = std::get_if<Refusal>(&outcome)) {
      conflict = refusal->conflict;
      throw Error(Exit::no_plan, refusal->obstacle.code, refusal->obstacle.message,
                  {"ask for a release of it that fits"});
    }
    verdict.plan = std::get<Plan>(std::move(outcome));
  } catch (const Error& error) {
    const Subject* blamed = error.exit() == Exit::no_plan
                                ? to_blame(packages, error.what(), conflict, catalog)
                                : nullptr;
    if (blamed == nullptr) throw;
    return {.fault = fault_of(*blamed, error)};
  }
  protect_wheel_libraries(verdict.plan.lock, packages, catalog);
  for (const Remark& warning : verdict.plan.warnings) {
    const Subject* blamed = warning.code == "driver_too_old"
                                ? to_blame(packages, warning.message, {}, catalog)
                                : nullptr;
    if (blamed != nullptr && !has(tolerated, blamed->name))
      verdict.fault =
          fault_of(*blamed, Error(Exit::no_plan, warning.code, warning.message, {}), false);
  }
  return verdict;
}

}  // namespace gpuenv
