#pragma once

// What a subject's libraries add up to.

#include <vector>

#include "inspect/subject.hpp"

namespace gpuenv {

// A subject as it is loaded: where it has a library for each toolkit release, with one of them.
struct Summary {
  std::string alternative;  // Such as "cuda12.8"; empty if it has none.
  std::vector<const Library*> libraries;
  // Its own that have GPU code or link a GPU library. If it has only a vendor's, this is empty.
  std::vector<const Library*> users;
  Strings left_out;              // Its libraries for another toolkit.
  bool linked_together = false;  // It is one file with what that links.
  std::string arch;
  std::string toolkit;
  Version toolkit_version;
  Strings sonames;  // The GPU libraries that it needs and does not bring.
  Strings opens;    // Those that its code only names.
  Strings brings;
  bool driver = false;
  Targets targets;  // Of its main library.
  Version glibc;
  Binding binding;
};

// One for each alternative, with CUDA's first and the newest first. If PyTorch is among `others`,
// only the one that it would load. The summaries point into the subject.
std::vector<Summary> summaries_of(const Subject& subject, const std::vector<Subject>& others);

// The same, but each for one major release of one toolkit, as a plan needs it.
std::vector<Summary> toolkit_summaries_of(const Subject& subject,
                                          const std::vector<Subject>& others);

// The libraries that can carry a subject's work: those with GPU code, other than ones with far less
// than the largest. The main one, which has the most targets, comes first.
std::vector<const Library*> main_libraries(const std::vector<const Library*>& libraries);

// The vendor's library of that name, if the subject brings it.
const Library* brought_library(const Subject& subject, const std::string& soname);
// The first subject that brings it; null if none does.
const Subject* supplier_of(const std::string& soname, const std::vector<Subject>& subjects);

}  // namespace gpuenv
