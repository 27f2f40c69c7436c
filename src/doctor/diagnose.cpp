#include "doctor/diagnose.hpp"

#include <fmt/core.h>

#include "doctor/checks/checks.hpp"
#include "doctor/setup/copies.hpp"

namespace gpuenv {
namespace {

SoughtName resolved(const Setup& setup, const Replay& replay, const Edge& edge, size_t depth) {
  const bool found = edge.to != no_object;
  SoughtName row{
      contains(edge.name, "/") ? file_name(edge.name) : edge.name,
      found ? tidy_path(replay.objects()[edge.to].path) : "",
      found ? to_text(edge.found.via) : "",
      replay.reason(edge.found),
      file_name(replay.objects()[edge.from].path),
      !contains(edge.name, "/") &&
          (edge.kind == Edge::Kind::opened || edge.kind == Edge::Kind::optional),
      depth,
      found && &replay.edges()[replay.objects()[edge.to].edge] != &edge,
      !found || stem_of(edge.name) == "libcuda" || component_of(setup, edge.name) != nullptr};
  if (!found)
    row.reason =
        edge.defect.empty() ? "not found" : fmt::format("{}: {}", edge.found.path, edge.defect);
  if (found && edge.found.via != Via::loaded) {
    for (const std::string& skipped : edge.passed_over) row.reason += "; passed over " + skipped;
  }
  return row;
}

void add_tree(const Setup& setup, const Replay& replay, size_t from, size_t depth,
              Diagnosis& diagnosis) {
  for (const Edge& edge : replay.edges()) {
    if (edge.from != from || (edge.to == no_object && edge.kind == Edge::Kind::optional)) continue;
    const SoughtName row = edge.to == 0 ? SoughtName{edge.name,
                                                     replay.objects()[0].path,
                                                     to_text(Via::loaded),
                                                     to_text(Via::loaded),
                                                     "",
                                                     false,
                                                     depth,
                                                     true}
                                        : resolved(setup, replay, edge, depth);
    diagnosis.tree.push_back(row);
    const auto same = std::find_if(
        diagnosis.libraries.begin(), diagnosis.libraries.end(),
        [&](const SoughtName& other) { return other.name == row.name && other.path == row.path; });
    if (same == diagnosis.libraries.end()) {
      diagnosis.libraries.push_back(row);
    } else if (same->repeat && !row.repeat) {
      *same = row;
    }
    if (edge.to != no_object && !row.repeat) add_tree(setup, replay, edge.to, depth + 1, diagnosis);
  }
}

void check_loading(const Setup& setup, const Run& run, Findings& findings) {
  check_names(setup, run, findings);
  check_binding(setup, run, findings);
  check_releases(setup, run, findings);
}

void examine(const Setup& setup, const Workload& workload, Diagnosis& diagnosis) {
  Findings& findings = diagnosis.findings;
  Run run{workload, start_process(setup, workload)};
  load_workload(run.replay, setup, workload);
  const size_t before = findings.size();
  check_loading(setup, run, findings);
  const bool loads =
      std::none_of(findings.begin() + static_cast<std::ptrdiff_t>(before), findings.end(),
                   [](const Finding& finding) { return finding.severity == Severity::error; });
  check_driver_library(setup, run, findings);
  check_fit(setup, workload, &run.replay, findings);
  check_jit(setup, run, findings);
  if (loads) check_extensions(setup, run, findings);
  add_tree(setup, run.replay, 0, 0, diagnosis);
}

// The first copy of a soname serves the whole process, so one framework can break the next.
void examine_order(const Setup& setup, const Workload& first, const Workload& second,
                   Findings& findings) {
  Run run{second, start_process(setup, second)};
  load_workload(run.replay, setup, first);
  load_workload(run.replay, setup, second);
  Findings both;
  check_binding(setup, run, both);
  check_releases(setup, run, both);
  for (Finding& finding : both) {
    const bool known = std::any_of(findings.begin(), findings.end(), [&](const Finding& other) {
      const bool alike =
          other.about == finding.about || (other.code == finding.code && !finding.about.empty() &&
                                           has(other.about, finding.about[0]));
      return alike && other.severity == Severity::error;
    });
    if (known || finding.severity != Severity::error) continue;
    finding.severity = Severity::warning;
    finding.message = fmt::format("if {} is imported first, {}", first.name, finding.message);
    finding.fix = fmt::format("import {} before {}, or keep them in separate environments",
                              second.name, first.name);
    findings.push_back(std::move(finding));
  }
}

// The names that the log misses, for whatever program wrote it.
void examine_log_names(const Setup& setup, const LogFacts& facts, Diagnosis& diagnosis) {
  Workload workload{.label = "the program in the log"};
  if (facts.frameworks.size() == 1) {
    workload = framework_workload(facts.frameworks.begin()->first, facts.frameworks.begin()->second,
                                  "", setup.catalog);
    workload.label = "the " + std::string(trim(workload.label)) + " in the log";
    workload.sonames.clear();
  }
  for (const std::string& name : facts.missing) {
    if (!has(diagnosis.libraries, name, &SoughtName::name)) workload.sonames.push_back(name);
  }
  if (workload.sonames.empty()) return;
  Run run{workload, start_process(setup, workload)};
  load_workload(run.replay, setup, workload);
  check_loading(setup, run, diagnosis.findings);
  check_driver_library(setup, run, diagnosis.findings);
  add_tree(setup, run.replay, 0, 0, diagnosis);
}

void examine_machine(const Setup& setup, const DiagnosisInput& input, Diagnosis& diagnosis) {
  Findings& findings = diagnosis.findings;
  for (const Workload& workload : setup.workloads) examine(setup, workload, diagnosis);
  for (const Workload& first : setup.workloads) {
    for (const Workload& second : setup.workloads) {
      if (&first != &second && first.recipe != nullptr && second.recipe != nullptr &&
          first.recipe->after != second.name && second.recipe->after != first.name)
        examine_order(setup, first, second, findings);
    }
  }
  if (setup.workloads.empty()) {
    const Workload any{.label = "any CUDA program", .platform = "cuda"};
    Run run{any, start_process(setup, any)};
    load_workload(run.replay, setup, any);
    check_names(setup, run, findings);
    check_driver_library(setup, run, findings);
  }
  examine_log_names(setup, input.log_facts, diagnosis);
  check_wheels(setup, findings);
  check_devices(setup, findings);
  check_library_path(setup, findings);
  check_helpers(setup, input.log_facts.helpers, findings);
  // Where no driver is expected, its library is not missing.
  if (std::none_of(findings.begin(), findings.end(),
                   [](const Finding& finding) { return has(finding.about, "libcuda"); })) {
    std::erase_if(diagnosis.libraries, [](const SoughtName& row) {
      return row.name == "libcuda.so.1" && row.path.empty();
    });
  }
  if (input.baseline) diagnosis.changes = compare_environments(setup, *input.baseline, findings);
}

// The probe lists the toolkits that the environment names first.
Version machine_toolkit(const Setup& setup) {
  for (const FoundFile& file : setup.site.libraries) {
    if (file.component == "cudart" && !file.toolkit.empty()) return file.version;
  }
  return {};
}

}  // namespace

Diagnosis diagnose(Setup& setup, const DiagnosisInput& input) {
  Diagnosis diagnosis{input.known};
  Findings& findings = diagnosis.findings;
  const LogFacts& facts = input.log_facts;
  if (input.log_only) {
    for (const auto& [name, version] : facts.frameworks) {
      if (!version.empty() && !has(setup.workloads, name, &Workload::name))
        setup.workloads.push_back(framework_workload(name, version, "", setup.catalog));
    }
    for (const Workload& workload : setup.workloads) check_fit(setup, workload, nullptr, findings);
  } else {
    if (input.baseline && setup.workloads.empty())
      setup.workloads.push_back(path_workload(setup, *input.baseline));
    examine_machine(setup, input, diagnosis);
  }
  if (input.log) settle_log(setup, *input.log, facts, !input.log_only, findings);
  const Version ceiling = facts.machine.driver.cuda.known()
                              ? facts.machine.driver.cuda
                              : cuda_ceiling(setup.catalog, setup.site.nodes.front());
  explain_ceiling(ceiling,
                  facts.toolkit.known() || input.log_only ? facts.toolkit : machine_toolkit(setup),
                  findings);
  findings = arrange(std::move(findings));
  return diagnosis;
}

}  // namespace gpuenv
