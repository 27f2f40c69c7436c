#pragma once

#include "doctor/log/findings.hpp"
#include "doctor/setup/environments.hpp"

namespace gpuenv {

// Where one name led.
struct SoughtName {
  std::string name;
  std::string path;      // Empty if it is missing.
  std::string found_by;  // The rule: "RUNPATH".
  std::string reason;    // The same in full, with the entry and its owner.
  std::string needed_by;
  bool assumed = false;  // Opened at run time, as far as compat/ knows.
  size_t depth = 0;      // In the tree.
  bool repeat = false;   // Its file is elsewhere in the tree.
  bool notable = false;  // It is missing, or it has to do with GPUs.
};

struct Diagnosis {
  Findings findings;
  std::vector<SoughtName> tree;       // Of each workload in turn, depth first.
  std::vector<SoughtName> libraries;  // Each name and file once.
  std::vector<LibraryChange> changes;
};

struct DiagnosisInput {
  std::optional<Environment> baseline;
  std::optional<Hits> log;
  LogFacts log_facts;
  bool log_only = false;  // The setup's files and variables have nothing to do with the log.
  Findings known;         // What the caller has found out.
};

Diagnosis diagnose(Setup& setup, const DiagnosisInput& input);

}  // namespace gpuenv
