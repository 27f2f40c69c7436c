#pragma once

// Turns an inspected subject into a framework of the catalog, which the resolver treats as any
// other.

#include "inspect/summary.hpp"
#include "resolve/plan.hpp"

namespace gpuenv {

// What a plan that takes one of the builds must also say.
struct BuildNotes {
  std::vector<Remark> warnings;
  std::vector<Step> served;        // The libraries that other packages bring for it.
  std::vector<Borrowed> borrowed;  // Those of them that it would not find by itself.
};

struct Row {
  std::string label;     // "faiss-gpu-cu12 1.14.1.post1", or a file's name.
  std::string path;      // For `gpuenv inspect`.
  std::string binds_to;  // The framework that it is an extension of, if any.
  // It has one build, unless the subject has libraries for several toolkits. A subject with no
  // version has release 0. No build has a command to install it.
  Framework framework;
  std::vector<BuildNotes> notes;  // For each build.
};

// Whether it has GPU code or loads a GPU library, other than as a vendor's own package does.
bool uses_gpu(const Subject& subject);

// The libraries of the vendors' own packages among these.
Lender lender_among(const std::vector<Subject>& packages, const Catalog& catalog);

// `neighbours` are the packages whose libraries can serve it. A build that wants nothing of the
// prefix has `own_libraries`. Throws with exit code 3 if the catalog does not know its toolkit, or
// if it is for another CPU.
Row row_of(const Subject& subject, const std::vector<Subject>& neighbours, const Catalog& catalog,
           const Site& site);

}  // namespace gpuenv
