#include <fcntl.h>
#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "cli/doctor_output.hpp"
#include "cli/hosts.hpp"
#include "cli/inputs.hpp"
#include "doctor/privacy.hpp"
#include "prefix/activation.hpp"
#include "probe/probe.hpp"
#include "sys/process.hpp"

namespace gpuenv {
namespace {

struct DoctorArguments {
  Strings words;
  std::string python;
  std::string prefix;
  std::string binary;
  std::string log;
  bool log_only = false;
  std::string env;
  std::string baseline;
  bool report = false;
  MachineArguments machines;
};

void check_usage(const Invocation& invocation, const DoctorArguments& arguments) {
  const auto refuse = [](const std::string& message, const std::string& hint) {
    throw bad_input("usage", message, {hint});
  };
  if (arguments.log_only && arguments.log.empty())
    refuse("--log-only needs a log", "name it with --log FILE, or --log - for standard input");
  if (arguments.log_only &&
      !(arguments.binary + arguments.python + arguments.prefix + arguments.env + arguments.baseline)
           .empty())
    refuse("--log-only looks at nothing on this machine",
           "leave it out, or leave out --binary, --python, --prefix, --env and --baseline");
  if (arguments.report && invocation.json)
    refuse("--report prints Markdown, and --json prints JSON", "choose one");
  for (const std::string& word : arguments.words) {
    if (is_file(word))
      refuse(word + " is a file, not a requirement",
             "name a log with --log, or a program or library with --binary");
  }
}

Hits read_log(const std::string& path, const DoctorData& doctor_data) {
  const Fd file(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const auto fail = [&] {
    return bad_input("unreadable_input",
                     fmt::format("cannot read {}: {}", path, std::strerror(errno)),
                     {"check the path of the log"});
  };
  if (!file) throw fail();
  return LogReader(doctor_data).read([&](char* buffer, size_t size) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), buffer, size));
    if (count < 0) throw fail();
    return static_cast<size_t>(count);
  });
}

Environment read_environment(const std::string& path) {
  return parse_environment(read_input(path, "the saved environment"), path);
}

std::string machine_flags(const MachineArguments& arguments) {
  std::string flags = arguments.driver.empty() ? "" : " --driver " + shell_word(arguments.driver);
  for (const std::string& gpu : arguments.gpus) flags += " --gpu " + shell_word(gpu);
  for (const std::string& host : arguments.hosts) flags += " --host " + shell_word(host);
  for (const std::string& list : arguments.skipped_hosts)
    flags += " --skip-host " + shell_word(list);
  return flags;
}

void choose_machine(Setup& setup, const Invocation& invocation, const DoctorArguments& arguments,
                    const DiagnosisInput& input) {
  setup.machine_flags = machine_flags(arguments.machines);
  if (!setup.machine_flags.empty()) {
    setup.site = load_site(invocation, arguments.machines, setup.catalog, arguments.words);
    return;
  }
  Machine machine = probe(invocation.environment, setup.catalog, {.driver = !input.log_only});
  machine.name = "this machine";
  const Machine& logged = input.log_facts.machine;
  if (!input.log_only) setup.local = machine;
  // On a login node, the log knows more about the GPUs than the machine does.
  const bool bare = machine.gpus.empty() && !machine.driver.version.known();
  if (input.log_only || (bare && (logged.driver.version.known() || !logged.gpus.empty()))) {
    machine = {
        .name = logged.name, .arch = machine.arch, .driver = logged.driver, .gpus = logged.gpus};
    setup.local.reset();
  }
  setup.site = make_site({machine});
}

std::optional<Finding> unborrowed_finding(const Lock& lock, const Generation& generation) {
  const fs::path packages = packages_folder(lock, generation.prefix, generation.folder);
  const std::string prefix = shell_word(generation.prefix.string());
  Finding finding{
      "borrowed_missing",
      Severity::error,
      "the libraries that the prefix borrows from " + enumerate(lenders_of(lock)) +
          " are not there",
      {},
      lock.python.known()
          ? "in the project, run: gpuenv sync"
          : fmt::format("install the planned frameworks, activate their environment, and run: "
                        "gpuenv apply --lock {0}/gpuenv.lock --python python --prefix {0}",
                        prefix)};
  for (const Borrowed& file : lock.borrowed) {
    if (file.soname.empty() || is_file(packages / file.folder / file.soname)) continue;
    finding.evidence.push_back(
        fmt::format("{} is not in {}", file.soname, (packages / file.folder).string()));
    finding.explains.push_back(stem_of(file.soname));
  }
  return finding.evidence.empty() ? std::nullopt : std::optional(std::move(finding));
}

// Returns the lock of the prefix, after which the setup has the environment of its activation.
std::optional<Lock> enter_prefix(Setup& setup, const Invocation& invocation,
                                 const DoctorArguments& arguments, DiagnosisInput& input) {
  const Prefix prefix = chosen_prefix(invocation, arguments.prefix);
  setup.prefix = prefix.folder();
  if (!prefix.current() && name_taken(prefix.folder() / "bin/python")) return std::nullopt;
  const Generation generation = prefix.require_current();
  const Lock lock = lock_of(generation);
  setup.environment = activated(setup.environment, lock, prefix.folder(), generation.folder);
  if (Strings drift = prefix.describe_drift(); !drift.empty()) {
    Finding finding{
        "prefix_drift", Severity::error, "the prefix is no longer what its lock says",
        std::move(drift),
        fmt::format("gpuenv apply --lock {0}/gpuenv.lock --prefix {0}", shell_word(setup.prefix))};
    for (const std::string& soname : lock.sonames) finding.explains.push_back(stem_of(soname));
    input.known.push_back(std::move(finding));
  }
  if (auto finding = unborrowed_finding(lock, generation))
    input.known.push_back(std::move(*finding));
  return lock;
}

void choose_python(Setup& setup, const DoctorArguments& arguments) {
  if (!arguments.python.empty()) {
    const PythonEnvironment python = read_python(arguments.python, setup.environment);
    // A synced Python makes its prefix's edits by itself.
    const fs::path venv = python.executable.parent_path().parent_path();
    if (name_taken(venv / "gpu/launch")) {
      const Generation generation = Prefix(venv).require_current();
      setup.environment =
          activated(setup.environment, lock_of(generation), generation.prefix, generation.folder);
    }
    return add_python(setup, python);
  }
  if (!arguments.prefix.empty()) {
    if (name_taken(setup.prefix + "/bin/python"))
      add_python(setup, read_python(setup.prefix, setup.environment));
    return;
  }
  if (arguments.words.empty() && arguments.binary.empty() && !arguments.log_only)
    add_python_on_path(setup);
}

void choose_workloads(Setup& setup, const Invocation& invocation, const DoctorArguments& arguments,
                      DiagnosisInput& input) {
  if (!input.log_only) setup.prefix = value_of(setup.environment, "GPUENV_PREFIX");
  const std::optional<Lock> lock =
      arguments.prefix.empty() ? std::nullopt : enter_prefix(setup, invocation, arguments, input);
  choose_python(setup, arguments);
  add_requirements(setup, parse_requirements(arguments.words, setup.catalog));
  if (!arguments.binary.empty()) {
    fs::path path = arguments.binary;
    if (!name_taken(path) && !contains(arguments.binary, "/"))
      path = find_program(arguments.binary, setup.environment);
    if (!is_file(path)) {
      throw bad_input(
          "unreadable_input",
          fmt::format("{} is {}", arguments.binary, is_folder(path) ? "a folder" : "not a file"),
          {"name a program or a shared library; for a Python environment, use --python"});
    }
    if (setup.system.file(fs::absolute(path)).file.bytes().starts_with("#!")) {
      throw bad_input("bad_binary", arguments.binary + " is a script",
                      {"name its interpreter; for Python, use --python"});
    }
    setup.workloads.push_back(binary_workload(path));
  }
  if (!lock || !setup.workloads.empty()) return;
  for (const LockedFramework& locked : lock->frameworks) {
    const std::string tag = locked.variant.empty() ? "" : "+" + locked.variant;
    setup.workloads.push_back(
        framework_workload(locked.name, locked.version.text() + tag, "", setup.catalog));
  }
  if (!lock->frameworks.empty()) return;
  const auto toolkit = lock->versions.find(lock->platform);
  setup.workloads.push_back(
      {.label = join(lock->requirements, " "),
       .platform = lock->platform,
       .toolkit = toolkit == lock->versions.end() ? Version() : toolkit->second,
       .requirements = parse_requirements(lock->requirements, setup.catalog),
       .sonames = lock->sonames});
}

void print_report(const Output& output, const Invocation& invocation,
                  const DoctorArguments& arguments, const DoctorResult& result) {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  Environment account{{"HOSTNAME", host.data()}};
  if (const passwd* entry = ::getpwuid(::getuid())) account["USER"] = entry->pw_name;
  std::vector<Environment> environments{
      invocation.environment,
      result.setup.environment,
      account,
      {{"HOME", real_path(value_of(invocation.environment, "HOME"))}},
      result.input.baseline.value_or(Environment())};
  for (const Node& node : result.setup.site.nodes) {
    if (!arguments.machines.hosts.empty())
      environments.push_back({{"HOST", node.label.substr(0, node.label.find(" ("))}});
  }
  for (const std::string& line : split(trim(anonymise(to_markdown(result), environments)), '\n'))
    output.line(line);
}

// In a synced project, where nothing else is named or active, the project is meant.
DoctorArguments with_project(const Invocation& invocation, DoctorArguments arguments) {
  const std::string named = arguments.prefix + arguments.python + arguments.binary + arguments.env +
                            value_of(invocation.environment, "VIRTUAL_ENV") +
                            value_of(invocation.environment, "GPUENV_PREFIX");
  if (named.empty() && arguments.words.empty() && !arguments.log_only &&
      name_taken(".venv/gpu/launch"))
    arguments.prefix = ".venv";
  return arguments;
}

Exit run_doctor(const Invocation& invocation, const DoctorArguments& given) {
  const Output output(invocation);
  check_usage(invocation, given);
  const DoctorArguments arguments = with_project(invocation, given);
  const Catalog catalog = load_catalog(invocation);
  const DoctorData doctor_data = read_doctor_data(builtin_doctor_data());
  const Environment environment =
      arguments.env.empty() ? invocation.environment : read_environment(arguments.env);
  DiagnosisInput input{.log_only = arguments.log_only};
  if (!arguments.baseline.empty()) input.baseline = read_environment(arguments.baseline);
  if (!arguments.log.empty()) {
    input.log = read_log(arguments.log, doctor_data);
    input.log_facts = facts_of(*input.log, catalog);
  }

  const std::string named_root = value_of(invocation.environment, "GPUENV_PROBE_ROOT");
  const fs::path root = named_root.empty() ? "/" : real_path(named_root);
  LoaderSystem system(root, environment);
  Setup setup{catalog, doctor_data, system, root, arguments.log_only ? Environment() : environment};
  choose_machine(setup, invocation, arguments, input);
  choose_workloads(setup, invocation, arguments, input);
  const Diagnosis diagnosis = diagnose(setup, input);

  const DoctorResult result{setup, input, diagnosis};
  output.object(to_json(result));
  arguments.report ? print_report(output, invocation, arguments, result)
                   : print_text(output, result);
  return has(diagnosis.findings, Severity::error, &Finding::severity) ? Exit::failed : Exit::ok;
}

}  // namespace

Command doctor_command(Invocation& invocation) {
  const auto arguments = std::make_shared<DoctorArguments>();
  return {
      "doctor",
      "Explain a broken GPU set-up: the file, why it wins, and the smallest fix",
      {{{"requirement", "", "Frameworks or components to check for, such as tensorflow==2.4",
         &arguments->words},
        {"--python", "PATH", "Check this Python's frameworks (default: the one on PATH)",
         &arguments->python},
        {"-p,--prefix", "DIR", "Check this prefix, as if it were active", &arguments->prefix},
        {"--binary", "FILE", "Show what this program or library loads, and why",
         &arguments->binary},
        {"--log", "FILE", "Explain the errors in this log; - is standard input", &arguments->log},
        {"--log-only", "", "The log is another machine's: do not look at this one",
         &arguments->log_only},
        {"--env", "FILE", "Check under this saved output of env", &arguments->env},
        {"--baseline", "FILE", "Show the libraries that changed since this saved output of env",
         &arguments->baseline},
        {"--report", "", "Print Markdown for a bug tracker, without names and secrets",
         &arguments->report}},
       machine_options(arguments->machines),
       report_options(invocation)},
      run_with(run_doctor, arguments)};
}

}  // namespace gpuenv
