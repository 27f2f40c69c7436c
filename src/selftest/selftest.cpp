#include "selftest/selftest.hpp"

#include "selftest/load.hpp"

namespace gpuenv {

size_t Report::count(Status status) const {
  return static_cast<size_t>(std::ranges::count(checks, status, &Check::status));
}

std::string Report::result() const {
  if (count(Status::failed) > 0) return "failed";
  return count(Status::not_run) > 0 ? "incomplete" : "passed";
}

std::string to_text(Status status) {
  if (status == Status::not_run) return "not_run";
  return status == Status::passed ? "passed" : "failed";
}

Report selftest(const fs::path& generation, const Lock& lock, const Environment& activated,
                const Catalog& catalog) {
  Report report{load_checks(generation, lock, activated, catalog)};
  report.checks.push_back({"kernel", "gpu", Status::not_run, "this gpuenv has no GPU checks"});
  return report;
}

int selftest_child(const Strings& arguments) {
  if (arguments.size() != 3) return 2;
  load_in_child(arguments[0], {arguments[1], arguments[2]});
  return 0;
}

}  // namespace gpuenv
