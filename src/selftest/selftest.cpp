#include "selftest/selftest.hpp"

#include "selftest/stages.hpp"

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

Report selftest(const TestedPrefix& subject) {
  const Bench bench(subject);
  // nvcc takes the longest, so the compile stage starts first, and the two run side by side.
  Jobs jobs = compile_jobs(bench);
  const auto compiles = static_cast<std::ptrdiff_t>(jobs.size());
  for (auto& job : load_jobs(bench)) jobs.push_back(std::move(job));
  Report report{run_jobs(jobs, usable_cores())};
  const auto first_load = std::ranges::find(report.checks, "load", &Check::stage);
  if (compiles > 0) std::rotate(report.checks.begin(), first_load, report.checks.end());

  const Survey survey = survey_machine(bench);
  // The first failure is the one that is told, and a wrong system explains all the others.
  const Check system = check_system_fit(subject, survey);
  report.checks.insert(
      system.status == Status::failed ? report.checks.begin() : report.checks.end(), system);
  for (const Check& check : check_gpu_fit(subject, survey)) report.checks.push_back(check);
  add_gpu_checks(report, bench, survey);
  return report;
}

}  // namespace gpuenv
