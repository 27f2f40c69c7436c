#include "doctor/log/findings.hpp"

#include <fmt/core.h>

#include "doctor/checks/checks.hpp"
#include "doctor/remedies.hpp"
#include "doctor/setup/copies.hpp"

namespace gpuenv {
namespace {

using Fields = std::map<std::string, std::string>;

const Signature::Rule* rule_for(const Signature& signature, const Fields& fields) {
  for (const Signature::Rule& rule : signature.rules) {
    if (std::all_of(rule.when.begin(), rule.when.end(), [&](const auto& test) {
          return matches_any(test.second, value_of(fields, test.first));
        }))
      return &rule;
  }
  return nullptr;
}

Version number_in(const Hit& hit, const std::string& field) {
  return Version::parse(value_of(hit.fields, field)).value_or(Version());
}

void add_gpu(Machine& machine, const Hit& hit, const Catalog& catalog) {
  const std::string name(trim(value_of(hit.fields, "gpu")));
  Gpu gpu = name.empty() ? Gpu() : catalog.gpu(name).value_or(Gpu());
  if (const Version number = number_in(hit, "capability"); number.known()) {
    const unsigned sm = number.part(0);
    gpu.capability =
        number.size() > 1 || sm < 30 ? number : Version(fmt::format("{}.{}", sm / 10, sm % 10));
    if (hit.fields.contains("minor"))
      gpu.capability = Version(fmt::format("{}.{}", sm, number_in(hit, "minor").part(0)));
  }
  if (is_gfx(value_of(hit.fields, "gfx"))) gpu.gfx = value_of(hit.fields, "gfx");
  const auto same = [&](const Gpu& other) { return target_of(other) == target_of(gpu); };
  if (!target_of(gpu).empty() && std::none_of(machine.gpus.begin(), machine.gpus.end(), same))
    machine.gpus.push_back(gpu);
}

std::string quote(const Hit& hit) { return fmt::format("log line {}: {}", hit.line, hit.text); }

void add_quote(Finding& finding, const Hit& hit) {
  const auto quoted =
      std::count_if(finding.evidence.begin(), finding.evidence.end(),
                    [](const std::string& line) { return line.starts_with("log line"); });
  const std::string start = fmt::format("log line {}:", hit.line);
  if (quoted < 8 && !std::any_of(finding.evidence.begin(), finding.evidence.end(),
                                 [&](const std::string& line) { return line.starts_with(start); }))
    finding.evidence.push_back(quote(hit));
}

// "Could not load X" says less than the reason that follows it.
bool outranked(const Hit& hit, const Hits& hits) {
  return hit.signature->vague && std::any_of(hits.begin(), hits.end(), [&](const Hit& other) {
           return other.line == hit.line && !other.signature->vague &&
                  !other.signature->rules.empty();
         });
}

// Messages that have the same possible causes.
struct Symptom {
  const Signature::Rule* rule;
  std::vector<const Hit*> hits;
  Strings libraries;
};

std::string framework_for(const LogFacts& facts, const Symptom& symptom) {
  for (const Hit* hit : symptom.hits) {
    if (!hit->signature->framework.empty()) return hit->signature->framework;
  }
  return facts.frameworks.size() == 1 ? facts.frameworks.begin()->first : "";
}

std::string library_fix(const Setup& setup, const std::string& framework,
                        const Strings& libraries) {
  for (const Workload& workload : setup.workloads) {
    if (workload.name == framework && has(workload.sonames, libraries.front()))
      return supply_fix(setup, workload, libraries);
  }
  return supply_fix(setup, {.name = framework}, libraries);
}

Finding guess(const Setup& setup, const LogFacts& facts, const Symptom& symptom, size_t rank) {
  const std::string& code = symptom.rule->causes[rank];
  const Cause& cause = setup.doctor_data.causes.at(code);
  const std::string framework = framework_for(facts, symptom);
  const std::string libraries =
      symptom.libraries.empty() ? "a GPU library" : enumerate(symptom.libraries);
  const bool sure = symptom.rule->causes.size() == 1;
  Finding finding{code,
                  rank == 0 ? Severity::error : Severity::warning,
                  (sure        ? ""
                   : rank == 0 ? "most likely, "
                               : "or else, ") +
                      replace_all(cause.summary, "{library}", libraries),
                  {},
                  replace_all(cause.fix, "{library}",
                              symptom.libraries.empty() ? "libNAME.so*" : symptom.libraries[0])};
  finding.unconfirmed = finding.in_log = true;
  for (const Hit* hit : symptom.hits) {
    if (rank == 0 || finding.evidence.empty()) add_quote(finding, *hit);
  }
  const bool supplied = matches_any({"wrong_soname", "library_missing"}, code);
  if (supplied && !symptom.libraries.empty() &&
      component_of(setup, symptom.libraries[0]) != nullptr)
    finding.fix = library_fix(setup, framework, symptom.libraries);
  if (!framework.empty()) finding.fix = replace_all(finding.fix, "FRAMEWORK", framework);
  const bool of_build = matches_any({"gpu_too_*", "amd_gfx_not_built", "driver_too_old"}, code);
  const Node& node = setup.site.nodes.front();
  if (of_build && (code == "driver_too_old" ? node.driver.version.known() : !node.gpus.empty()))
    finding.fix = other_build_fix(setup, {.name = framework}, finding.fix);
  for (const Workload& workload : setup.workloads) {
    if (workload.name != framework || workload.requirements.empty()) continue;
    if (code == "cudnn_too_old") finding.fix = supply_fix(setup, workload);
    if (code.starts_with("jit_") && workload.platform == "cuda")
      finding.fix = component_fix(setup, workload, "ptxas");
  }
  return finding;
}

// A log that loads one version of a library and misses another has settled the matter itself.
bool add_two_versions(const Setup& setup, const Hits& hits, const LogFacts& facts,
                      const Symptom& symptom, Findings& findings) {
  for (const std::string& wanted : symptom.libraries) {
    for (const Hit& hit : hits) {
      const std::string opened = value_of(hit.fields, "opened");
      if (opened == wanted || stem_of(opened) != stem_of(wanted)) continue;
      const std::string framework = framework_for(facts, symptom);
      Finding finding{
          "wrong_soname",
          Severity::error,
          fmt::format("one program loads {}, and another asks for {}, which is not there", opened,
                      wanted),
          {quote(hit)},
          library_fix(setup, framework, {wanted})};
      for (const Hit* other : symptom.hits) add_quote(finding, *other);
      add_ways_out(setup, framework, wanted, opened, finding);
      finding.in_log = true;
      findings.push_back(std::move(finding));
      return true;
    }
  }
  return false;
}

// A finding explains a message if it is of a possible class, and about the same library.
bool confirm(const Hit& hit, const Signature::Rule& rule, Findings& findings) {
  const std::string library = value_of(hit.fields, "library");
  const bool loader =
      has(rule.causes, "library_not_on_path") || has(rule.causes, "shadowed_library");
  bool any = false;
  for (Finding& finding : findings) {
    const bool of_loader =
        matches_any({"library_*", "*_library", "wrong_soname", "wheel_collision"}, finding.code);
    if (finding.severity == Severity::info ||
        !(has(rule.causes, finding.code) || (loader && of_loader)))
      continue;
    if (!library.empty() && !finding.about.empty() && !has(finding.about, stem_of(library)))
      continue;
    if (finding.unconfirmed && finding.severity != Severity::error) continue;
    add_quote(finding, hit);
    finding.in_log = any = true;
    // A helper that runs here stays a doubt; anything else has now been seen to fail.
    if (finding.code != "tool_not_found") finding.severity = Severity::error;
  }
  return any;
}

void add_guesses(const Setup& setup, const LogFacts& facts, const Symptom& symptom, bool inspected,
                 Findings& findings) {
  for (size_t rank = 0; rank < symptom.rule->causes.size(); ++rank) {
    Finding finding = guess(setup, facts, symptom, rank);
    if (symptom.rule->harmless) finding.severity = Severity::warning;
    if (inspected && rank == 0) {
      finding.evidence.emplace_back(
          "nothing here shows this cause: run the doctor in the environment that failed, or add "
          "--log-only for another machine's log");
      // These names were replayed, and they load.
      if (!symptom.libraries.empty() && has(symptom.rule->causes, "library_not_on_path"))
        finding.severity = Severity::warning;
    }
    findings.push_back(std::move(finding));
  }
}

// With no framework here, a library's absence may only mean that this is not the log's environment.
void add_doubts(const Setup& setup, const LogFacts& facts, const Hit& hit,
                const Signature::Rule& rule, Findings& doubts) {
  if (!hit.fields.contains("library")) return;
  for (size_t rank = 0; rank < std::min<size_t>(2, rule.causes.size()); ++rank) {
    Finding finding = guess(setup, facts, {&rule, {&hit}, {hit.fields.at("library")}}, rank);
    finding.severity = Severity::info;
    finding.message = "if the log is from another environment: " +
                      finding.message.substr(finding.message.find(", ") + 2);
    doubts.push_back(std::move(finding));
  }
}

void warn_of_cut(const Hits& hits, Findings& findings) {
  const auto hit = std::ranges::find(hits, true, &Hit::cut);
  if (hit == hits.end()) return;
  findings.push_back(
      {.code = "log_cut",
       .severity = Severity::warning,
       .message = fmt::format("the message of log line {} came in too many forms, and was not "
                              "looked for after that line",
                              hit->line),
       .fix = fmt::format("read the rest with: tail -n +{} FILE | gpuenv doctor --log -",
                          hit->line + 1)});
  add_quote(findings.back(), *hit);
}

}  // namespace

LogFacts facts_of(const Hits& hits, const Catalog& catalog) {
  LogFacts facts{.machine = {.name = "the log's machine"}};
  Driver& driver = facts.machine.driver;
  for (const Hit& hit : hits) {
    // "CUDA Driver Version" is also said of 12.4, and of 12040.
    if (const Version number = number_in(hit, "driver");
        number.size() > 1 && number.part(0) >= 300 && !driver.version.known())
      driver.version = number;
    if (const Version number = number_in(hit, "ceiling"); number.known())
      driver.cuda =
          number.size() > 1 ? number : version_from_cuda_int(static_cast<int>(number.part(0)));
    if (const Version number = number_in(hit, "toolkit"); number.size() > 1) facts.toolkit = number;
    add_gpu(facts.machine, hit, catalog);
    if (const std::string& name = hit.signature->framework;
        !name.empty() && facts.frameworks[name].empty())
      facts.frameworks[name] = value_of(hit.fields, "release");
    if (hit.fields.contains("tool")) add_once(facts.helpers, lower(hit.fields.at("tool")));
    const Signature::Rule* rule = rule_for(*hit.signature, hit.fields);
    if (rule != nullptr && !rule->harmless && hit.fields.contains("library") &&
        !outranked(hit, hits) &&
        (has(rule->causes, "library_not_on_path") || has(rule->causes, "libcuda_dev_name_missing")))
      add_once(facts.missing, hit.fields.at("library"));
  }
  // A driver that tells only its ceiling is at least of that toolkit's branch.
  if (const ToolkitRule* toolkit = catalog.toolkit(driver.cuda);
      toolkit != nullptr && !driver.version.known())
    driver.version = toolkit->full_driver.head(1);
  return facts;
}

void settle_log(const Setup& setup, const Hits& hits, const LogFacts& facts, bool inspected,
                Findings& findings) {
  Fields general;
  for (const Node& node : setup.site.nodes) {
    for (const Gpu& gpu : node.gpus) general["target"] = target_of(gpu);
  }
  for (const Gpu& gpu : facts.machine.gpus) general["target"] = target_of(gpu);
  Findings doubts;
  for (const bool vague : {false, true}) {
    std::vector<Symptom> symptoms;
    for (const Hit& hit : hits) {
      Fields fields = hit.fields;
      fields.insert(general.begin(), general.end());
      const Signature::Rule* rule =
          hit.signature->vague == vague ? rule_for(*hit.signature, fields) : nullptr;
      if (rule == nullptr || rule->causes.empty() || outranked(hit, hits)) continue;
      if (!rule->harmless && confirm(hit, *rule, findings)) {
        if (inspected && setup.workloads.empty()) add_doubts(setup, facts, hit, *rule, doubts);
        continue;
      }
      auto symptom = std::find_if(symptoms.begin(), symptoms.end(), [&](const Symptom& other) {
        return other.rule->causes == rule->causes && other.rule->harmless == rule->harmless;
      });
      if (symptom == symptoms.end()) symptom = symptoms.insert(symptom, {rule});
      symptom->hits.push_back(&hit);
      if (hit.fields.contains("library")) add_once(symptom->libraries, hit.fields.at("library"));
    }
    for (const Symptom& symptom : symptoms) {
      if (symptom.rule->harmless || !add_two_versions(setup, hits, facts, symptom, findings))
        add_guesses(setup, facts, symptom, inspected, findings);
    }
  }
  const bool absent = std::any_of(findings.begin(), findings.end(), [](const Finding& finding) {
    return !finding.unconfirmed && matches_any({"wrong_soname", "library_missing"}, finding.code);
  });
  for (Finding& doubt : doubts) {
    if (absent && !has(findings, doubt.code, &Finding::code)) findings.push_back(std::move(doubt));
  }
  warn_of_cut(hits, findings);
}

}  // namespace gpuenv
