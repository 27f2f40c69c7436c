#include <fmt/core.h>

#include "cli/inputs.hpp"
#include "cli/reports.hpp"
#include "cli/slurm.hpp"
#include "engine/apply.hpp"
#include "prefix/activation.hpp"
#include "probe/python.hpp"
#include "resolve/pip_requirements.hpp"
#include "sys/interrupt.hpp"

namespace gpuenv {
namespace {

// The lock's frameworks, whether installed or not; for a lock of bare components, those installed.
void add_python(TestedPrefix& subject, const Invocation& invocation,
                const SelftestArguments& arguments) {
  const PythonEnvironment python = read_python(arguments.python, invocation.environment);
  subject.python = python.executable;
  for (const LockedFramework& framework : subject.lock.frameworks) {
    const Framework* known = subject.catalog.framework(framework.name);
    if (known == nullptr ? !subject.lock.python.known() : stands_alone(*known))
      subject.frameworks.push_back(framework.name);
  }
  for (const Distribution& distribution : python.distributions) {
    const Framework* found = framework_of_distribution(distribution.name, subject.catalog);
    if (subject.lock.frameworks.empty() && found != nullptr && stands_alone(*found)) {
      add_once(subject.frameworks, found->name);
    }
  }
  if (subject.frameworks.empty()) {
    throw bad_input("bad_python", fmt::format("{} has no GPU framework to try", arguments.python),
                    {"install one, or drop --python"});
  }
}

void print_report(const Output& output, const Report& report) {
  std::vector<Strings> rows{{"Stage", "Check", "Status", "Detail"}};
  for (const Check& check : report.checks) {
    rows.push_back(
        {check.stage, check.name, replace_all(to_text(check.status), "_", " "), check.detail});
  }
  output.table(rows, true);
  output.line();
  output.line(fmt::format("{}: {} passed, {} failed, {} not run", report.result(),
                          report.count(Status::passed), report.count(Status::failed),
                          report.count(Status::not_run)));
}

Exit show_selftest(const Invocation& invocation, const SelftestArguments& arguments) {
  if (!arguments.slurm.empty()) return selftest_partition(invocation, arguments);
  catch_interrupts();
  const Output output(invocation);
  const Generation generation = chosen_prefix(invocation, arguments.prefix).require_current();
  const Lock lock = lock_of(generation);
  const Catalog catalog =
      arguments.python.empty() ? load_catalog_for(invocation, {}) : load_catalog(invocation);
  TestedPrefix subject{
      generation.folder,
      packages_folder(lock, generation.prefix, generation.folder),
      lock,
      catalog,
      activated(invocation.environment, lock, generation.prefix, generation.folder),
      !arguments.no_gpu};
  if (!arguments.python.empty()) add_python(subject, invocation, arguments);
  const Report report = selftest(subject);

  print_report(output, report);
  if (report.count(Status::failed) > 0) {
    Error error = selftest_failure(report);
    const Check& first = *std::ranges::find(report.checks, Status::failed, &Check::status);
    if (first.stage == "load" || first.stage == "compile")
      error = error.with_hint(repair_hint(generation.prefix));
    if (first.stage == "fit" && !lock.requirements.empty()) {
      error = error.with_hint("see what this machine can run with: gpuenv plan --no-lock " +
                              shell_line(lock.requirements));
    }
    output.error(error, to_json(report));
    return Exit::failed;
  }
  if (!report.no_gpu.empty() && !arguments.no_gpu) {
    output.error(
        Error(Exit::no_gpu, "no_gpu", "the GPU checks did not run: " + report.no_gpu,
              {"run this where a GPU is free, or pass --no-gpu to accept the other checks alone"}),
        to_json(report));
    return Exit::no_gpu;
  }
  output.object(to_json(report));
  return Exit::ok;
}

}  // namespace

Command selftest_command(Invocation& invocation) {
  const auto arguments = std::make_shared<SelftestArguments>();
  return {"selftest",
          "Prove that a prefix loads, compiles and computes",
          {prefix_options(arguments->prefix),
           {{"--no-gpu", "", "Skip the GPU checks", &arguments->no_gpu},
            {"--python", "PATH", "Also have this Python's framework compute on the GPU",
             &arguments->python}},
           slurm_options(arguments->slurm),
           report_options(invocation)},
          run_with(show_selftest, arguments)};
}

}  // namespace gpuenv
