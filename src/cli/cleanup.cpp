// `remove` and `gc`.

#include "prefix/cleanup.hpp"

#include <fmt/core.h>

#include "cli/inputs.hpp"
#include "cli/output.hpp"
#include "prefix/activation.hpp"

namespace gpuenv {
namespace {

const Options dry_run_option{
    {"--dry-run", "", "Only say what would be deleted", &Arguments::dry_run}};

void report(const Invocation& invocation, const Sweeper& sweeper) {
  const Output output(invocation);
  const bool dry_run = invocation.arguments.dry_run;
  for (const std::string& path : sweeper.removed)
    output.line((dry_run ? "would delete " : "deleted ") + path);
  for (const std::string& path : sweeper.restored)
    output.line((dry_run ? "would take the hook out of " : "took the hook out of ") + path);
  for (const std::string& path : sweeper.kept)
    output.warning(fmt::format("{} is kept, as gpuenv did not make it", path));
  output.line(fmt::format("{} {}.", dry_run ? "That would free" : "Freed",
                          format_bytes(sweeper.freed_bytes)));
  output.object(Output::report()
                    .set("dry_run", dry_run)
                    .set("removed", sweeper.removed)
                    .set("kept", sweeper.kept)
                    .set("restored", sweeper.restored)
                    .set("freed_bytes", sweeper.freed_bytes));
}

Exit run_remove(const Invocation& invocation) {
  Sweeper sweeper(invocation.arguments.dry_run);
  const Prefix prefix = chosen_prefix(invocation);
  remove_prefix(prefix, sweeper);
  report(invocation, sweeper);
  if (is_python_environment(prefix.folder()))
    Output(invocation)
        .line("The Python environment and its packages stay in " + prefix.folder().string() + ".");
  Output(invocation)
      .line(
          "The store keeps the libraries for other prefixes; gpuenv gc frees those that none "
          "uses.");
  return Exit::ok;
}

Exit run_gc(const Invocation& invocation) {
  const Arguments& arguments = invocation.arguments;
  std::vector<Prefix> thinned;
  if (arguments.old_generations) thinned.push_back(chosen_prefix(invocation));
  for (const Prefix& prefix : thinned) (void)prefix.require_current();
  Sweeper sweeper(arguments.dry_run);
  collect_garbage(Store(invocation.environment), thinned, sweeper);
  report(invocation, sweeper);
  if (!arguments.prefix.empty() && !arguments.old_generations) {
    Output(invocation)
        .warning("the prefix's old generations are kept; add --old-generations to delete them");
  }
  return Exit::ok;
}

}  // namespace

Command remove_command() {
  return {"remove",
          "Take gpuenv's entries out of a prefix",
          {prefix_options(), dry_run_option, report_options()},
          run_remove};
}

Command gc_command() {
  return {"gc",
          "Free the store entries that no prefix uses",
          {{{"--old-generations", "", "First delete all but the prefix's current generation",
             &Arguments::old_generations}},
           prefix_options(),
           dry_run_option,
           report_options()},
          run_gc};
}

}  // namespace gpuenv
