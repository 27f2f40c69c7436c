#include "doctor/remedies.hpp"

#include <fmt/core.h>

#include "doctor/setup/copies.hpp"
#include "resolve/resolver.hpp"

namespace gpuenv {
namespace {

// `python` is for a build that is yet to be installed; what is installed has suited it already.
std::variant<Plan, Refusal> try_resolve(const Setup& setup, const Requirements& requirements,
                                        const Version& python = {}) {
  try {
    return resolve({.requirements = requirements, .python = python}, setup.catalog, setup.site);
  } catch (const Error& error) {
    return Refusal{{error.code(), error.what()}};  // A release that the catalog lacks.
  }
}

std::string install_line(const Setup& setup, const std::string& framework, const Version& release,
                         const std::string& install) {
  return setup.catalog.install_command(framework, release, install, pip_command(setup));
}

// The releases that have these sonames, for a program that the catalog does not know. The site is
// left out of it, so that a refusal can name a release.
Requirements requirements_for(const Setup& setup, const Strings& sonames) {
  Requirements libraries;
  for (const std::string& soname : sonames) {
    const auto has_it = [&](const Bundle& bundle) { return provides(bundle, soname); };
    const Component* component = component_of(setup, soname);
    if (component != nullptr && std::ranges::any_of(setup.catalog.bundles, has_it))
      libraries.push_back({.name = component->name, .sonames = {soname}});
  }
  if (libraries.empty()) return {};
  const auto outcome = resolve({libraries}, setup.catalog, {setup.site.arch, {Node()}});
  const Plan* plan = std::get_if<Plan>(&outcome);
  if (plan == nullptr) return {};
  Requirements requirements;
  for (const auto& [family, version] : plan->lock.versions) {
    const auto in_family = [&, &family = family](const Requirement& library) {
      return setup.catalog.family_holding(library.name)->name == family;
    };
    if (std::ranges::none_of(libraries, in_family)) continue;
    // Where the soname allows it, leave the minor release to the driver and the GPUs.
    const bool exact =
        family == "cuda" && (version.part(0) < 11 || version.head(2) == Version("11.0"));
    requirements.push_back({family, VersionRange("==" + version.head(exact ? 2 : 1).text())});
  }
  return requirements;
}

}  // namespace

std::string pip_command(const Setup& setup) {
  if (setup.python.executable.empty()) return "pip";
  return shell_word(setup.python.executable.string()) + " -m pip";
}

std::string reinstall_command(const Setup& setup, const std::string& distribution) {
  for (const Workload& workload : setup.workloads) {
    if (workload.distribution != distribution || workload.build == nullptr) continue;
    const std::string& install = workload.build->install;
    // The framework's own call is the last.
    const std::string own = install.substr(std::min(install.rfind("pip install "), install.size()));
    return setup.catalog.install_command("", workload.version, own, pip_command(setup)) +
           " --force-reinstall --no-deps";
  }
  const std::string& version = find_distribution(setup, distribution)->version;
  return fmt::format("{} install --force-reinstall --no-deps {}", pip_command(setup),
                     shell_word(distribution + "==" + version));
}

std::string apply_line(const Setup& setup, const std::string& request, const std::string& name) {
  const std::string prefix =
      setup.prefix.empty() ? "~/envs/" + (name.empty() ? "gpu" : name) : shell_word(setup.prefix);
  return fmt::format("gpuenv apply {0}{1} --prefix {2} && source {2}/activate", request,
                     setup.machine_flags, prefix);
}

std::string supply_fix(const Setup& setup, const Workload& workload, const Strings& missing) {
  if (workload.build != nullptr && workload.build->own_libraries) {
    return "install the wheel again with the libraries that it brings: " +
           install_line(setup, workload.name, workload.version, workload.build->install) +
           " --force-reinstall";
  }
  // A log may name its framework and not its release.
  if (!workload.version.known() && !missing.empty()) {
    const SonameUsers who = users_of_soname(setup, workload.name, missing.front());
    if (!who.releases.empty())
      return fmt::format("{}  # or your own release of {}",
                         apply_line(setup, who.oldest, workload.name), who.releases);
  }
  const Strings& own = workload.build == nullptr ? workload.sonames : workload.build->sonames;
  const bool known = std::all_of(missing.begin(), missing.end(), [&](const std::string& name) {
    return has(own, name) || name.starts_with("libcudnn_");
  });
  const Requirements requirements = known && !workload.requirements.empty()
                                        ? workload.requirements
                                        : requirements_for(setup, missing);
  if (requirements.empty()) {
    return fmt::format(
        "install the package that provides {} (conda-forge needs no root), and put its "
        "lib folder on LD_LIBRARY_PATH",
        missing.empty() ? "one whole release of these libraries" : enumerate(missing));
  }
  const auto outcome = try_resolve(setup, requirements);
  if (const auto* refusal = std::get_if<Refusal>(&outcome)) {
    return other_build_fix(
        setup, workload,
        refusal->obstacle.message + (refusal->hints.empty() ? "" : "; " + refusal->hints[0]));
  }
  return apply_line(setup, to_words(requirements), workload.name);
}

std::string component_fix(const Setup& setup, const Workload& workload,
                          const std::string& component) {
  Requirements requirements = workload.requirements;
  requirements.push_back({component});
  const bool together = !workload.requirements.empty() &&
                        std::holds_alternative<Plan>(try_resolve(setup, requirements));
  return apply_line(setup,
                    together ? to_words(workload.requirements) + " --with " + component : component,
                    workload.name);
}

std::string other_build_fix(const Setup& setup, const Workload& workload,
                            const std::string& otherwise) {
  const Framework* framework = setup.catalog.framework(workload.name);
  if (framework == nullptr) return otherwise;
  // The same release is the smaller step.
  std::vector<VersionRange> ranges{VersionRange()};
  if (workload.version.known())
    ranges.insert(ranges.begin(), VersionRange("==" + workload.version.text()));
  for (const VersionRange& range : ranges) {
    const auto outcome = try_resolve(setup, {{framework->name, range}}, setup.python.version);
    const Plan* plan = std::get_if<Plan>(&outcome);
    if (plan == nullptr) continue;
    const LockedFramework& other = plan->lock.frameworks.front();
    const bool same = other.version == workload.version && workload.build != nullptr &&
                      other.variant == workload.build->variant;
    const bool doubtful = has(plan->warnings, "unsupported_gpu", &Remark::code) ||
                          has(plan->warnings, "unknown_targets", &Remark::code);
    if (same || doubtful || (!range.any() && has(plan->warnings, "ptx_only", &Remark::code)))
      continue;
    std::string fix = "install a build that runs here: " +
                      install_line(setup, other.name, other.version, other.install);
    if (other.version == workload.version) fix += " --force-reinstall";
    if (plan->lock.archives.empty()) return fix;
    const Requirement exact{other.name, VersionRange("==" + other.version.text()), other.variant};
    return fix + " && " + apply_line(setup, to_words(Requirements{exact}), workload.name);
  }
  return otherwise;
}

std::string expose_fix(const Strings& folders) {
  return fmt::format(
      "before the program starts: export LD_LIBRARY_PATH={}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}",
      shell_word(join(folders, ":")));
}

std::string drop_entries_command(const Setup& setup, const Strings& entries) {
  Strings kept;
  for (const std::string& entry : entries_of(setup.environment, "LD_LIBRARY_PATH")) {
    if (!entry.empty() && !has(entries, entry)) add_once(kept, entry);
  }
  return kept.empty() ? "unset LD_LIBRARY_PATH"
                      : "export LD_LIBRARY_PATH=" + shell_word(join(kept, ":"));
}

std::string prefer_fix(const Setup& setup, const Replay& replay, size_t object,
                       const std::string& better) {
  const Edge& edge = replay.edges()[replay.objects()[object].edge];
  const std::string preload = "export LD_PRELOAD=" + shell_word(better);
  if (edge.found.via == Via::preload) return fmt::format("take {} out of LD_PRELOAD", edge.name);
  if (edge.found.via == Via::rpath || edge.found.via == Via::path)
    return "LD_LIBRARY_PATH cannot override that, so load the right file first: " + preload;
  if (edge.found.via == Via::library_path) {
    // Dropping the entry is enough only if the right file is next in line.
    for (const Candidate& next : replay.candidates(edge.name, edge.from)) {
      if (next.via == Via::library_path && next.entry == edge.found.entry) continue;
      if (real_path(next.path) != real_path(better)) break;
      return fmt::format("take {} off LD_LIBRARY_PATH: {}",
                         edge.found.entry.empty() ? "the empty entry" : edge.found.entry,
                         drop_entries_command(setup, {edge.found.entry}));
    }
  }
  return expose_fix({folder_of(better)});
}

SonameUsers users_of_soname(const Setup& setup, const std::string& framework,
                            const std::string& soname) {
  const Framework* known = setup.catalog.framework(framework);
  Picks picks = known == nullptr ? Picks() : picks_of(*known);
  std::erase_if(picks, [&](const Pick& pick) { return !has(pick.build->sonames, soname); });
  if (picks.empty()) return {};
  const std::string oldest = series_of(picks.back()).text();
  const std::string newest = series_of(picks.front()).text();
  // One soname spans many CUDA releases, and only the builds for the first are sure to run on all.
  const auto cuda_of = [](const Pick& pick) { return toolkit_need(*pick.build)->tested; };
  const Version cuda = cuda_of(picks.back());
  const Pick& safe = *std::ranges::find(picks, cuda, cuda_of);
  return {fmt::format("{} {}{}", framework, oldest, oldest == newest ? "" : " to " + newest), cuda,
          framework + "==" + oldest,
          install_line(setup, known->name, safe.release, safe.build->install)};
}

void add_ways_out(const Setup& setup, const std::string& framework, const std::string& wanted,
                  const std::string& present, Finding& finding) {
  const SonameUsers other = users_of_soname(setup, framework, present);
  for (const std::string& soname : {wanted, present}) {
    const SonameUsers who = users_of_soname(setup, framework, soname);
    if (who.releases.empty()) continue;
    finding.evidence.push_back(
        fmt::format("{} (CUDA {}) is wanted by {}", soname, who.cuda.text(), who.releases));
  }
  if (!other.releases.empty())
    finding.fix +=
        fmt::format("\nor keep {} and use a release that wants it: {}", present, other.install);
}

}  // namespace gpuenv
