// `remove` and `gc`.

#include <fmt/core.h>

#include "cli/engine_output.hpp"
#include "cli/inputs.hpp"
#include "engine/garbage.hpp"
#include "engine/upkeep.hpp"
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

// Prints the text, and returns the JSON.
JsonOut report(const Output& output, const EngineOutput& engine, const Sweeper& sweeper) {
  const bool dry_run = sweeper.dry_run();
  for (const std::string& path : sweeper.removed)
    output.line((dry_run ? "would delete " : "deleted ") + path);
  for (const std::string& path : sweeper.restored)
    output.line((dry_run ? "would take the hook out of " : "took the hook out of ") + path);
  for (const KeptFile& file : sweeper.kept) engine.context().kept(file);
  output.line(fmt::format("{} {}.", dry_run ? "That would free" : "Freed",
                          format_bytes(sweeper.freed_bytes)));
  return engine.add_remarks(Output::report()
                                .set("dry_run", dry_run)
                                .set("removed", sweeper.removed)
                                .set("restored", sweeper.restored)
                                .set("freed_bytes", sweeper.freed_bytes));
}

Exit run_remove(const Invocation& invocation, const RemoveArguments& arguments) {
  const Output output(invocation);
  const EngineOutput engine(invocation, arguments.dry_run);
  const Prefix prefix = chosen_prefix(invocation, arguments.prefix);
  Sweeper sweeper(arguments.dry_run);
  remove_prefix(engine.context(), prefix, sweeper);
  output.object(report(output, engine, sweeper));
  if (is_python_environment(prefix.folder()) && link_target(prefix.folder() / "bin").empty())
    output.line("The Python environment and its packages stay in " + prefix.folder().string() +
                ".");
  output.line(
      "The store keeps the libraries for other prefixes; gpuenv gc frees those that none uses.");
  return Exit::ok;
}

Exit run_gc(const Invocation& invocation, const GcArguments& arguments) {
  const Output output(invocation);
  const EngineOutput engine(invocation, arguments.dry_run);
  const Store store(invocation.environment);
  Sweeper sweeper(arguments.dry_run);
  if (arguments.old_generations)
    delete_old_generations(engine.context(), chosen_prefix(invocation, arguments.prefix), sweeper);
  std::optional<Error> problem;
  try {
    problem = collect_garbage(engine.context(), store, sweeper);
  } catch (const Error& error) {
    if (sweeper.removed.empty()) throw;
    problem = error;
  }
  const JsonOut json = report(output, engine, sweeper);
  if (problem) {
    output.error(*problem, json);
    return problem->exit();
  }
  output.object(json);
  if (!arguments.prefix.empty() && !arguments.old_generations)
    output.warning("the prefix's old generations are kept; add --old-generations to delete them");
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
