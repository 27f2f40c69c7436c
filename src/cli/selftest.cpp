#include <fmt/core.h>

#include "cli/inputs.hpp"
#include "cli/reports.hpp"
#include "prefix/activation.hpp"
#include "sys/interrupt.hpp"

namespace gpuenv {
namespace {

Exit run(const Invocation& invocation) {
  catch_interrupts();
  const Output output(invocation);
  const Generation generation = chosen_prefix(invocation).require_current();
  const Lock lock = lock_of(generation);
  const Report report =
      selftest(generation.folder, lock,
               activated(invocation.environment, lock, generation.prefix, generation.folder),
               load_catalog_for(invocation.arguments, {}));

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
  if (report.count(Status::failed) > 0) {
    output.error(selftest_failure(report).with_hint(
                     "repair it with: gpuenv apply --lock " +
                     shell_word((generation.prefix / "gpuenv.lock").string()) + " --prefix " +
                     shell_word(generation.prefix.string())),
                 to_json(report));
    return Exit::failed;
  }
  if (report.count(Status::not_run) > 0 && !invocation.arguments.no_gpu) {
    output.error(
        Error(Exit::no_gpu, "no_gpu", "the GPU checks did not run: " + report.checks.back().detail,
              {"pass --no-gpu to accept the other checks alone"}),
        to_json(report));
    return Exit::no_gpu;
  }
  output.object(to_json(report));
  return Exit::ok;
}

}  // namespace

Command selftest_command() {
  return {"selftest",
          "Prove that a prefix works",
          {prefix_options(),
           {{"--no-gpu", "", "Accept that the GPU checks do not run", &Arguments::no_gpu}},
           report_options()},
          run};
}

}  // namespace gpuenv
