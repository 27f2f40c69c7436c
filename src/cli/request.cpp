#include "cli/request.hpp"

#include <fmt/core.h>

#include "cli/inputs.hpp"
#include "cli/inspected.hpp"
#include "cli/named_requirements.hpp"
#include "resolve/pip_requirements.hpp"
#include "resolve/resolver.hpp"

namespace gpuenv {
namespace {

Strings framework_names(const Catalog& catalog) {
  Strings names;
  for (const Framework& framework : catalog.frameworks) names.push_back(framework.name);
  return names;
}

// "--with nvcc,nccl" names two; "--with 'nccl>=2.20,<3'" one.
Strings with_words(const RequestArguments& arguments) {
  Strings result;
  for (const std::string& list : arguments.with) {
    for (const std::string& word : contains(list, "=") ? Strings{list} : split(list, ','))
      result.push_back(word);
  }
  return result;
}

// The installed frameworks that nothing else has asked for.
Requirements from_python(const PythonEnvironment& python, const Requirements& asked,
                         const Catalog& catalog) {
  std::vector<Spelling> installed;
  for (const Distribution& distribution : python.distributions) {
    const Framework* framework = framework_of_distribution(distribution.name, catalog);
    if (framework == nullptr || has(asked, framework->name, &Requirement::name)) continue;
    installed.push_back(read_spelling(distribution.name + "==" + distribution.version));
  }
  Requirements requirements = requirements_of(installed, catalog);
  // An installed build that has no tag is the default index's.
  for (Requirement& requirement : requirements) {
    if (!requirement.variant.empty() || !requirement.package.empty()) continue;
    for (const Pick& pick : picks_within(requirement, *catalog.framework(requirement.name))) {
      if (pick.build->is_default) requirement.variant = pick.build->variant;
    }
  }
  return requirements;
}

bool takes_frameworks_of_python(const RequestArguments& arguments) {
  return !arguments.python.empty() && !arguments.python_is_only_an_interpreter;
}

struct WholeRequest {
  Request request;
  Inspected inspected;
};

WholeRequest read_request(const Invocation& invocation, const RequestArguments& arguments,
                          const Catalog& catalog, const Site& site) {
  Request request{.reuse_system = arguments.reuse_system,
                  .source = lower(arguments.source),
                  .borrow = !arguments.own_libraries};
  if (!has(Strings{"", "conda-forge", "pypi", "nvidia", "amd"}, request.source)) {
    throw bad_input("usage", fmt::format("unknown source '{}'", arguments.source),
                    {"the sources are conda-forge, pypi, nvidia and amd"});
  }
  PythonEnvironment python = arguments.python.empty()
                                 ? PythonEnvironment()
                                 : read_python(arguments.python, invocation.environment);
  request.python = python.version;
  Strings read_places = add_named_requirements(request, arguments, site, catalog);
  if (takes_frameworks_of_python(arguments)) {
    read_places.push_back(arguments.python);
  } else {
    python = {};
  }
  Inspected inspected(invocation, arguments.binaries, python, request.requirements, catalog, site);
  request.installed_libraries = inspected.lender();
  for (const Requirement& next : from_python(python, request.requirements, catalog)) {
    request.requirements.push_back(next);
    request.installed.push_back(next.name);
  }
  if (request.requirements.empty() && inspected.empty() && !read_places.empty()) {
    throw bad_input("bad_requirement",
                    fmt::format("found no GPU framework in {}", enumerate(read_places, "or")),
                    {"gpuenv looks for " + enumerate(framework_names(catalog)),
                     "if another package brings one, install them and plan with --python"});
  }
  for (const Requirement& next : parse_requirements(with_words(arguments), catalog)) {
    add_requirement(request.requirements, next);
  }
  return {std::move(request), std::move(inspected)};
}

}  // namespace

Options request_options(RequestArguments& arguments) {
  return {
      {"requirement", "", "Frameworks or components, such as tensorflow==2.4 or cudnn==9",
       &arguments.words},
      {"-r,--requirements", "FILE", "Take the frameworks of a pip requirements file (repeatable)",
       &arguments.requirement_files},
      {"--python", "PATH", "Take every package with GPU code that this Python has",
       &arguments.python},
      {"--binary", "PATH", "Serve a program, a library, a wheel or a folder (repeatable)",
       &arguments.binaries},
      {"--with", "NAME",
       "Add nvcc, headers, nvdisasm, nccl, cutensor, cuda-compat, ... (repeatable)",
       &arguments.with},
      {"--source", "NAME", "Prefer archives from conda-forge, pypi or nvidia", &arguments.source},
      {"--reuse-system", "", "Link to fitting libraries of the machine; download only the rest",
       &arguments.reuse_system},
      {"--own-libraries", "", "Give a framework its libraries, even those that a wheel brings",
       &arguments.own_libraries}};
}

bool names_requirements(const RequestArguments& arguments) {
  return !arguments.words.empty() || !arguments.requirement_files.empty() ||
         !arguments.binaries.empty() || takes_frameworks_of_python(arguments);
}

Catalog catalog_for_request(const Invocation& invocation, const RequestArguments& arguments) {
  if (!arguments.requirement_files.empty() || !arguments.python.empty() ||
      !arguments.binaries.empty())
    return load_catalog(invocation);
  Strings names = requirement_names(arguments.words);
  for (const std::string& name : requirement_names(with_words(arguments))) names.push_back(name);
  return load_catalog_for(invocation, names);
}

Site site_for_request(const Invocation& invocation, const RequestArguments& arguments,
                      const Catalog& catalog) {
  Strings names = arguments.words;
  names.insert(names.end(), arguments.with.begin(), arguments.with.end());
  return load_site(invocation, arguments.machines, catalog, names, arguments.reuse_system);
}

Plan make_plan(const Invocation& invocation, const RequestArguments& arguments,
               const Catalog& catalog, const Site& site) {
  auto [request, inspected] = read_request(invocation, arguments, catalog, site);
  const std::optional<Catalog> extended =
      inspected.empty() ? std::nullopt
                        : std::optional(inspected.add_to(request.requirements, catalog));
  std::erase_if(request.passed_over, [&planned = request.requirements](const std::string& name) {
    return has(planned, name, &Requirement::name);
  });
  auto outcome = resolve(request, extended ? *extended : catalog, site);
  // A kernel's or pip's interpreter only steers the choice; the step that uses it has the last
  // word.
  if (arguments.python_is_only_an_interpreter && std::holds_alternative<Refusal>(outcome)) {
    for (const Framework& framework : catalog.frameworks)
      request.installed.push_back(framework.name);
    outcome = resolve(request, extended ? *extended : catalog, site);
  }
  if (const auto* refusal = std::get_if<Refusal>(&outcome)) {
    throw Error(Exit::no_plan, refusal->obstacle.code,
                inspected.reworded(refusal->obstacle.message),
                inspected.hints_for(refusal->obstacle, refusal->hints));
  }
  Plan plan = std::get<Plan>(std::move(outcome));
  inspected.complete(plan, catalog, site);
  return plan;
}

}  // namespace gpuenv
