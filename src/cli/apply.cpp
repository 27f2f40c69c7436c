#include <fmt/core.h>

#include "cli/apply_extras.hpp"
#include "cli/chosen_plan.hpp"
#include "cli/inputs.hpp"
#include "cli/progress.hpp"
#include "cli/reports.hpp"
#include "cli/request.hpp"
#include "fetch/url.hpp"
#include "model/settings.hpp"
#include "prefix/activation.hpp"
#include "probe/probe.hpp"
#include "python/packages.hpp"
#include "sys/interrupt.hpp"

namespace gpuenv {
namespace {

// A lock may be for another machine, as when a login node installs for the compute nodes.
void compare_with_machine(Plan& plan, const Machine& machine) {
  const Lock& lock = plan.lock;
  if (lock.arch != machine.arch) {
    plan.warnings.push_back({"other_machine", fmt::format("the lock is for {}; this machine is {}",
                                                          lock.arch, machine.arch)});
  }
  if (machine.driver.version.known() && machine.driver.version < lock.min_driver) {
    plan.warnings.push_back(
        {"driver_too_old", fmt::format("the lock needs driver {} or newer; this machine has {}",
                                       lock.min_driver.text(), machine.driver.version.text())});
  }
}

// Empty if there is none, or if it is damaged: this command is to replace it.
Lock present_lock(const Prefix& prefix) {
  try {
    return lock_of(prefix.require_current());
  } catch (const Error&) {
    return {};
  }
}

// Who only asks for a setting or a hook does not expect a lock that lies about to be installed.
void remark_on_stray_lock(Plan& plan, const ApplyArguments& arguments, const Lock& present) {
  const bool small_edit = !arguments.set.empty() || !arguments.unset.empty() || arguments.hook ||
                          !arguments.jupyter_kernel.empty();
  if (!small_edit || !arguments.lock.file.empty() || present.requirements.empty() ||
      present.requirements == plan.lock.requirements)
    return;
  plan.warnings.push_back(
      {"other_requirement",
       fmt::format("./gpuenv.lock changes the prefix from {} to {}; gpuenv rollback undoes that",
                   join(present.requirements, " "), join(plan.lock.requirements, " "))});
}

// The prefix keeps its settings from one lock to the next.
void choose_settings(Plan& plan, const ApplyArguments& arguments, const Lock& present) {
  Environment& settings = plan.lock.settings;
  settings.insert(present.settings.begin(), present.settings.end());
  for (const std::string& name : arguments.unset) {
    if (contains(name, "="))
      throw bad_input("usage", "--unset takes a name alone, not " + name,
                      {"drop '=' and the value"});
    if (settings.erase(name) == 0)
      plan.warnings.push_back(
          {"not_set", fmt::format("--unset {}: the prefix does not set it", name)});
  }
  for (const std::string& pair : arguments.set) {
    const size_t equals = pair.find('=');
    const std::string name = pair.substr(0, equals);
    const std::string objection = equals == std::string::npos
                                      ? "it has no value"
                                      : objection_to_setting(name, pair.substr(equals + 1));
    if (!objection.empty()) {
      throw bad_input("bad_setting", fmt::format("cannot --set {}: {}", pair, objection),
                      {"a setting looks like this: --set TF_CPP_MIN_LOG_LEVEL=2"});
    }
    settings[name] = pair.substr(equals + 1);
  }
}

void report_dry_run(const Output& output, const Lock& lock, const Strings& differences,
                    const std::vector<Transfer>& transfers, const Extras& extras, JsonOut json) {
  JsonOut actions = JsonOut::array();
  JsonOut sources = JsonOut::array();
  Strings seen;
  const auto act = [&](const std::string& action, const std::string& subject,
                       const std::string& detail) {
    actions.push(JsonOut::object({{"action", action}, {"subject", subject}}));
    output.line(fmt::format("would {} {}{}", action, subject, detail));
  };
  for (const Transfer& transfer : transfers) {
    const std::string& source = transfer.archive->source;
    const std::string address = redact(transfer.location.address);
    if (!has(seen, source)) {
      seen.push_back(source);
      sources.push(JsonOut::object(
          {{"source", source}, {"location", address}, {"rule", transfer.location.rule}}));
      output.line(fmt::format("{} is at {} (from: {})", source, address, transfer.location.rule));
    }
  }
  for (const Transfer& transfer : transfers) {
    act("fetch", transfer.archive->file,
        fmt::format(" ({})", format_bytes(transfer.archive->size)));
  }
  if (differences.empty()) {
    output.line("would change nothing: the prefix matches the lock");
  } else {
    for (const SystemFile& file : lock.system) act("link", file.file, "");
    act("create", "a new generation", ": " + differences.front());
  }
  for (const Action& action : extras.actions()) act(action.verb, action.subject, "");
  output.object(json.set("dry_run", true).set("actions", actions).set("sources", sources));
}

std::string activation_file(const Environment& environment) {
  const std::string shell = value_of(environment, "SHELL");
  if (shell.ends_with("fish")) return "activate.fish";
  return shell.ends_with("csh") ? "activate.csh" : "activate";
}

void report_result(const Output& output, const Lock& lock, const Generation& generation,
                   bool changed, const Report& report) {
  const std::string prefix = generation.prefix;
  output.line(fmt::format("{} {} (generation {}).", prefix, changed ? "is ready" : "is up to date",
                          generation.number));
  const std::string proof = "gpuenv selftest --prefix " + shell_word(prefix);
  if (report.checks.empty()) {
    output.line("The self-test was not run. Prove the prefix with: " + proof);
  } else {
    output.line(fmt::format("Self-test: {} checks passed.", report.count(Status::passed)));
  }
  for (const Check& check : report.checks) {
    if (check.status == Status::not_run && check.stage != "gpu")
      output.line(fmt::format("Not run: {}: {}.", check.name, check.detail));
  }
  if (!report.no_gpu.empty()) {
    output.line(
        fmt::format("Not proved: that it computes on a GPU. The GPU checks were not run, as {}.",
                    report.no_gpu));
    output.line("Prove it on a machine with a GPU: " + proof);
  }
  if (holds(lock, licence_component)) {
    output.line(
        fmt::format("The libraries are under their vendor's licence: {}/gpu/licenses", prefix));
  }
  for (const auto& [name, value] : lock.settings)
    output.line(fmt::format("Activation sets {}={}", name, shell_word(value)));
}

void report_next_steps(const Output& output, const Invocation& invocation, const Lock& lock,
                       const Catalog& catalog, const std::string& prefix) {
  output.line();
  std::vector<Strings> next{
      {"Activate", "source " + shell_word(prefix + "/" + activation_file(invocation.environment))}};
  for (const LockedFramework& framework : lock.frameworks) {
    if (is_installed(framework, prefix)) continue;
    next.push_back(
        {"Install", catalog.install_command(framework.name, framework.version, framework.install) +
                        (framework.python.empty() ? "" : "  # Python " + framework.python)});
  }
  output.table(next, false);
}

Exit run(const Invocation& invocation, const ApplyArguments& given) {
  ApplyArguments arguments = given;
  arguments.request.python_is_only_an_interpreter =
      given.install_framework || !given.jupyter_kernel.empty();
  if (arguments.require_gpu && arguments.no_selftest) {
    throw bad_input("usage", "--require-gpu and --no-selftest contradict each other",
                    {"drop one of them"});
  }
  catch_interrupts();
  const Output output(invocation);
  const Prefix prefix = chosen_prefix(invocation, arguments.prefix);
  const Catalog catalog = catalog_for_request(invocation, arguments.request);
  Plan plan = chosen_plan(invocation, arguments.request, arguments.lock, catalog, prefix);
  const Lock present = present_lock(prefix);
  if (!names_requirements(arguments.request)) {
    compare_with_machine(plan, probe(invocation.environment, catalog, {}));
    remark_on_stray_lock(plan, arguments, present);
  }
  choose_settings(plan, arguments, present);
  const Lock& lock = plan.lock;
  output.progress(headline(lock, catalog));
  for (const Remark& warning : plan.warnings) output.warning(warning.message);

  prefix.check_names();
  const Strings differences = prefix.differences(lock);
  const bool changed = !differences.empty();
  if (changed) prefix.check_writable();
  const Extras extras(invocation, arguments, prefix, lock);
  const Store store(invocation.environment);
  const FetchSettings settings = fetch_settings(invocation, arguments.lock, arguments.jobs);
  const auto current = prefix.current();
  const bool needs_store = changed && !(current && holds_undamaged(*current, lock));
  const Fd in_use = changed && !arguments.dry_run ? store.use_for(prefix.folder()) : Fd();
  const auto transfers =
      needs_store ? transfers_for(lock, store, settings) : std::vector<Transfer>();
  JsonOut json = Output::report()
                     .set("prefix", prefix.folder().string())
                     .set("changed", changed)
                     .set("warnings", to_json(plan.warnings));
  if (arguments.dry_run) {
    report_dry_run(output, lock, differences, transfers, extras, json);
    return Exit::ok;
  }

  Report report;
  const auto prove = [&](const fs::path& folder) {
    if (arguments.no_selftest) return;
    report = selftest(
        {folder, lock, catalog, activated(invocation.environment, lock, prefix.folder(), folder)});
    if (report.count(Status::failed) > 0) {
      const Error error = selftest_failure(report).with_hint("the prefix was left as it was");
      throw error.with_hint(
          "if it is meant for another machine, install with --no-selftest and test it there");
    }
    if (arguments.require_gpu && !report.no_gpu.empty()) {
      throw Error(
          Exit::no_gpu, "no_gpu",
          "--require-gpu was given, but the GPU checks did not run: " + report.no_gpu,
          {"the prefix was left as it was; drop --require-gpu to install without that proof"});
    }
  };
  if (changed) {
    if (prefix.current()) output.progress("making a new generation: " + differences.front());
    if (needs_store) check_space(transfers, lock, store, prefix.folder(), settings.jobs);
    ProgressDisplay display(output);
    fill(store, transfers, settings, [&](const Progress& progress) { display.show(progress); });
  } else {
    prove(prefix.require_current().folder);
  }
  const Generation generation =
      changed ? prefix.install(lock, store, prove) : prefix.require_current();

  json.set("generation", generation.number)
      .set("downloaded",
           JsonOut::array(transfers, [](const Transfer& t) { return t.archive->file; }))
      .set("selftest", arguments.no_selftest ? JsonOut() : to_json(report));
  const Strings done = extras.carry_out(generation, json);
  output.object(json);
  report_result(output, lock, generation, changed, report);
  for (const std::string& line : done) output.line(line);
  report_next_steps(output, invocation, lock, catalog, prefix.folder());
  return Exit::ok;
}

}  // namespace

Command apply_command(Invocation& invocation) {
  const auto arguments = std::make_shared<ApplyArguments>();
  return {
      "apply",
      "Make a prefix match a requirement or a lock; also repairs one",
      {request_options(arguments->request),
       prefix_options(arguments->prefix),
       lock_options(arguments->lock),
       {{"-j,--jobs", "N", "Decode on this many cores (default: all that it may use)",
         &arguments->jobs},
        {"--dry-run", "", "Show the actions and the sources; contact nothing", &arguments->dry_run},
        {"--no-selftest", "", "Switch to the new generation without proving it",
         &arguments->no_selftest},
        {"--require-gpu", "", "Fail with exit code 4 unless the GPU checks run",
         &arguments->require_gpu},
        {"--set", "VAR=VALUE", "Keep this variable in the activation (repeatable)",
         &arguments->set},
        {"--unset", "VAR", "Take such a variable out again (repeatable)", &arguments->unset}},
       extras_options(*arguments),
       machine_options(arguments->request.machines),
       report_options(invocation)},
      run_with(run, arguments)};
}

}  // namespace gpuenv
