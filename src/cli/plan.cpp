#include <fmt/core.h>

#include "cli/inputs.hpp"
#include "cli/reports.hpp"
#include "cli/request.hpp"

namespace gpuenv {
namespace {

void write_lock(const Lock& lock, const fs::path& path) {
  const fs::path real = real_path(path);
  if (contains(real.string(), "/.gpuenv/generations/")) {
    throw bad_input(
        "name_taken", fmt::format("{} is a prefix's own lock", path.string()),
        {"write the plan elsewhere with -o, or change the prefix with: gpuenv apply REQUIREMENT"});
  }
  if (name_taken(path) && !is_file(path)) {
    throw bad_input("usage", fmt::format("{} is not a file", path.string()),
                    {"name a file with -o"});
  }
  const std::string text = to_json(lock).pretty();
  if (try_read_file(path) != text) replace_file(real.empty() ? path : real, text);
}

Exit run(const Invocation& invocation) {
  const Arguments& arguments = invocation.arguments;
  if (arguments.no_lock && !arguments.output.empty()) {
    throw bad_input("usage", "--no-lock and -o contradict each other", {"drop one of them"});
  }
  const Output output(invocation);
  const Catalog catalog = catalog_for_request(arguments);
  const Site site = load_site(invocation, catalog);
  const Plan plan = make_plan(invocation, catalog, site);
  const std::string path = arguments.output.empty() ? "gpuenv.lock" : arguments.output;
  if (!arguments.no_lock) write_lock(plan.lock, path);

  output.object(to_json(plan, catalog));
  print_plan(output, plan, site, catalog);
  if (!arguments.no_lock) {
    output.line();
    output.line(fmt::format("Wrote {}. Install it with: gpuenv apply {}--prefix DIR", path,
                            arguments.output.empty() ? "" : "--lock " + shell_word(path) + " "));
  }
  for (const Remark& warning : plan.warnings) output.warning(warning.message);
  return Exit::ok;
}

}  // namespace

Command plan_command() {
  return {"plan",
          "Work out what a framework needs here, and write gpuenv.lock",
          {request_options(),
           machine_options(),
           {{"-o,--output", "FILE", "Write the lock here", &Arguments::output},
            {"--no-lock", "", "Write nothing", &Arguments::no_lock}},
           report_options()},
          run};
}

}  // namespace gpuenv
