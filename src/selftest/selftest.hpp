#pragma once

// Proves a generation. All vendor code runs in children with time limits.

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
  std::string stage;  // "load", "compile" or "gpu".
  Status status;
  std::string detail;
};

struct Report {
  std::vector<Check> checks;

  [[nodiscard]] size_t count(Status status) const;
  // "failed", else "incomplete" if any check did not run, else "passed".
  [[nodiscard]] std::string result() const;
};

std::string to_text(Status status);

// `activated` is the environment that the generation's activation gives.
Report selftest(const fs::path& generation, const Lock& lock, const Environment& activated,
                const Catalog& catalog);

// The hidden first argument that makes gpuenv act as the self-test's child, and that child's main.
constexpr std::string_view child_argument = "__selftest";
int selftest_child(const Strings& arguments);

}  // namespace gpuenv
