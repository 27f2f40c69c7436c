// `remove` and `gc`.

#include "prefix/cleanup.hpp"

#include <fmt/core.h>

#include "cli/inputs.hpp"
#include "cli/output.hpp"
#include "prefix/activation.hpp"

namespace gpuenv {
namespace {

struct RemoveArguments {
  std::string prefix;
  bool dry_run = false;
};

struct GcArguments {
  std::string prefix;
  bool old_generations = false;
  bool dry_run = false;
};

Options dry_run_option(bool& dry_run) {
  return {{"--dry-run", "", "Only say what would be deleted", &dry_run}};
}

void report(const Invocation& invocation, const Sweeper& sweeper, bool dry_run) {
  const Output output(invocation);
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

Exit run_remove(const Invocation& invocation, const RemoveArguments& arguments) {
  Sweeper sweeper(arguments.dry_run);
  const Prefix prefix = chosen_prefix(invocation, arguments.prefix);
  remove_prefix(prefix, sweeper);
  report(invocation, sweeper, arguments.dry_run);
  if (is_python_environment(prefix.folder()))
    Output(invocation)
        .line("The Python environment and its packages stay in " + prefix.folder().string() + ".");
  Output(invocation)
      .line(
          "The store keeps the libraries for other prefixes; gpuenv gc frees those that none "
          "uses.");
  return Exit::ok;
}

Exit run_gc(const Invocation& invocation, const GcArguments& arguments) {
  std::vector<Prefix> thinned;
  if (arguments.old_generations) thinned.push_back(chosen_prefix(invocation, arguments.prefix));
  for (const Prefix& prefix : thinned) (void)prefix.require_current();
  Sweeper sweeper(arguments.dry_run);
  collect_garbage(Store(invocation.environment), thinned, sweeper);
  report(invocation, sweeper, arguments.dry_run);
  if (!arguments.prefix.empty() && !arguments.old_generations) {
    Output(invocation)
        .warning("the prefix's old generations are kept; add --old-generations to delete them");
  }
  return Exit::ok;
}

}  // namespace

Command remove_command(Invocation& invocation) {
  const auto arguments = std::make_shared<RemoveArguments>();
  return {"remove",
          "Take gpuenv's entries out of a prefix",
          {prefix_options(arguments->prefix), dry_run_option(arguments->dry_run),
           report_options(invocation)},
          run_with(run_remove, arguments)};
}

Command gc_command(Invocation& invocation) {
  const auto arguments = std::make_shared<GcArguments>();
  return {"gc",
          "Free the store entries that no prefix uses",
          {{{"--old-generations", "", "First delete all but the prefix's current generation",
             &arguments->old_generations}},
           prefix_options(arguments->prefix),
           dry_run_option(arguments->dry_run),
           report_options(invocation)},
          run_with(run_gc, arguments)};
}

}  // namespace gpuenv
