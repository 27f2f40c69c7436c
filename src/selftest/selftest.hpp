#pragma once

// Proves a generation in four stages. All vendor code runs in children with time limits.

#include <string>
#include <vector>

#include "base/environment.hpp"
#include "model/catalog.hpp"
#include "model/lock.hpp"
#include "sys/files.hpp"

namespace gpuenv {

enum class Status { passed, failed, not_run };

struct Check {
  std::string name;
  std::string stage;  // "load", "compile", "fit", "gpu" or "import".
  Status status;
  std::string detail;
};

struct Report {
  std::vector<Check> checks;
  // Why no GPU ran all its checks, as when there is none or each is busy. Empty if one did, or if
  // the attempt failed.
  std::string no_gpu;

  [[nodiscard]] size_t count(Status status) const;
  // "failed", else "incomplete" if any check did not run, else "passed".
  [[nodiscard]] std::string result() const;
};

std::string to_text(Status status);

// What is put to the test.
struct TestedPrefix {
  fs::path generation;
  fs::path packages;  // The folder that the lock borrows libraries from. It need not exist.
  const Lock& lock;
  const Catalog& catalog;   // Any subset of builtin_catalog_for will do.
  Environment environment;  // As the generation's activation gives it.
  bool use_gpu = true;
  fs::path python;  // If set, `frameworks` are tried in it.
  Strings frameworks;
};

// GPUENV_SELFTEST_TIMEOUT gives the seconds that each check may take.
Report selftest(const TestedPrefix& subject);

}  // namespace gpuenv
