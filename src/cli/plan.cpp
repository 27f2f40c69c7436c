#include <fmt/core.h>

#include "base/unicode.hpp"
#include "cli/engine_output.hpp"
#include "cli/inputs.hpp"
#include "cli/reports.hpp"
#include "cli/request.hpp"

namespace gpuenv {
namespace {

struct PlanArguments {
  RequestArguments request;
  std::string output;
  bool no_lock = false;
};

// Whether the text is as `plan` writes it: a lock in its one form, with no settings.
bool is_as_planned(const std::string& text) {
  try {
    const Lock lock = read_lock(text, "");
    return lock.settings.empty() && to_json(lock).pretty() == text;
  } catch (const Error&) {
    return false;
  }
}

void write_lock(const Lock& lock, const fs::path& path, const EngineContext& context) {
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
  const std::string present = name_taken(path) ? read_file(path) : "";
  if (present == text) return;
  if (!present.empty() && !is_as_planned(present)) {
    const bool was_a_lock =
        contains(replace_all(decode_text(present), " ", ""), R"("kind":"lock")");
    if (!was_a_lock && path.filename() != "gpuenv.lock") {
      throw bad_input("name_taken",
                      fmt::format("{} exists, and is no lock of gpuenv's", path.string()),
                      {"name another file with -o"});
    }
    context.kept({path, back_up(path), "is not as gpuenv plan wrote it"});
  }
  replace_file(path, text);
}

Exit run_plan(const Invocation& invocation, const PlanArguments& arguments) {
  if (arguments.no_lock && !arguments.output.empty()) {
    throw bad_input("usage", "--no-lock and -o contradict each other", {"drop one of them"});
  }
  const Output output(invocation);
  const Catalog catalog = catalog_for_request(invocation, arguments.request);
  const Site site = site_for_request(invocation, arguments.request, catalog);
  const Plan plan = make_plan(invocation, arguments.request, catalog, site);
  const std::string path = arguments.output.empty() ? "gpuenv.lock" : arguments.output;
  const EngineOutput remarks(invocation, false);
  if (!arguments.no_lock) write_lock(plan.lock, path, remarks.context());

  JsonOut json = to_json(plan, catalog);
  output.object(remarks.add_kept(json));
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

Command plan_command(Invocation& invocation) {
  const auto arguments = std::make_shared<PlanArguments>();
  return {"plan",
          "Work out what a framework needs here, and write gpuenv.lock",
          {request_options(arguments->request),
           machine_options(arguments->request.machines),
           {{"-o,--output", "FILE", "Write the lock here", &arguments->output},
            {"--no-lock", "", "Write nothing", &arguments->no_lock}},
           report_options(invocation)},
          run_with(run_plan, arguments)};
}

}  // namespace gpuenv
