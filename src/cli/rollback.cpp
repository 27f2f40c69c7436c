#include <fmt/core.h>

#include "cli/engine_output.hpp"
#include "cli/inputs.hpp"
#include "cli/reports.hpp"
#include "engine/upkeep.hpp"

namespace gpuenv {
namespace {

struct RollbackArguments {
  std::string prefix;
  std::string to;
  bool dry_run = false;
};

Exit run_rollback(const Invocation& invocation, const RollbackArguments& arguments) {
  const Output output(invocation);
  const auto number = parse_unsigned(arguments.to);
  if (!arguments.to.empty() && !number) {
    throw bad_input("usage", fmt::format("'{}' is not a generation's number", arguments.to),
                    {"gpuenv status lists them"});
  }
  const Prefix prefix = chosen_prefix(invocation, arguments.prefix);
  const EngineOutput engine(invocation, arguments.dry_run);
  const auto [target, changes, written] =
      roll_back(engine.context(), prefix, number, arguments.dry_run);
  output.object(engine.add_remarks(Output::report()
                                       .set("prefix", target.prefix.string())
                                       .set("generation", target.number)
                                       .set("dry_run", arguments.dry_run)
                                       .set("changes", to_json(changes))
                                       .set("written", written)));
  engine.print(changes);
  output.line(fmt::format("{} {} generation {}: {}", target.prefix.string(),
                          arguments.dry_run ? "would go back to" : "is back at", target.number,
                          headline(lock_of(target), load_catalog_for(invocation, {}))));
  for (const std::string& file : written) output.line(fmt::format("Wrote {}.", file));
  if (!arguments.dry_run) output.line("A shell that has it active must source it again.");
  return Exit::ok;
}

}  // namespace

Command rollback_command(Invocation& invocation) {
  const auto arguments = std::make_shared<RollbackArguments>();
  return {"rollback",
          "Make the previous generation current again",
          {prefix_options(arguments->prefix),
           {{"--to", "N", "Go to this generation instead", &arguments->to},
            {"--dry-run", "", "Only say what would be done", &arguments->dry_run}},
           report_options(invocation)},
          run_with(run_rollback, arguments)};
}

}  // namespace gpuenv
