#include "cli/inputs.hpp"

#include <fmt/core.h>

#include <deque>

#include "probe/probe.hpp"

namespace gpuenv {
namespace {

void collect_data_files(const fs::path& folder, int depth, std::vector<fs::path>& files) {
  for (const std::string& name : list_folder(folder)) {
    if (name.starts_with('.')) continue;
    if (name.ends_with(".json")) files.push_back(folder / name);
    if (depth > 0 && is_folder(folder / name)) collect_data_files(folder / name, depth - 1, files);
  }
}

// Slow questions are asked only where the answer can matter.
ProbeOptions probe_options(const Arguments& arguments, bool driver) {
  return {
      .driver = driver,
      .compiler = contains(lower(join(arguments.words, " ") + join(arguments.with, " ")), "nvcc"),
      .thorough = arguments.reuse_system};
}

// The machine of --driver and --gpu: this one's system, with that driver and those GPUs.
Machine described_machine(const Invocation& invocation, const Catalog& catalog) {
  const Arguments& arguments = invocation.arguments;
  Machine machine = probe(invocation.environment, catalog, probe_options(arguments, false));
  machine.name = "the target machine";
  machine.wsl = false;
  if (!arguments.driver.empty()) machine.driver.version = parse_driver(arguments.driver);
  for (const std::string& list : arguments.gpus) {
    for (const std::string& name : split(list, ','))
      machine.gpus.push_back(parse_gpu(name, catalog));
  }
  return machine;
}

}  // namespace

Options report_options() {
  return {{"--json", "", "Print one JSON object", &Arguments::json},
          {"-q,--quiet", "", "Print no progress and no warnings", &Arguments::quiet},
          {"--data", "DIR", "Overlay a site's compat and manifest files (repeatable)",
           &Arguments::data}};
}

Options machine_options() {
  return {{"--driver", "VERSION", "Plan for this NVIDIA driver", &Arguments::driver},
          {"--gpu", "GPU", "Plan for this GPU: V100, sm_70, 7.0 or gfx90a (repeatable)",
           &Arguments::gpus},
          {"--host", "FILE", "Plan for the machine in this output of probe --json (repeatable)",
           &Arguments::hosts}};
}

Options prefix_options() {
  return {{"-p,--prefix", "DIR", "The prefix (default: the active one)", &Arguments::prefix}};
}

std::string read_input(const std::string& path, const std::string& what) {
  try {
    return read_file(path);
  } catch (const Error& error) {
    throw bad_input("unreadable_input", error.what(), {"check the path of " + what});
  }
}

Catalog load_catalog(const Arguments& arguments) {
  std::vector<DataFile> files = builtin_data();
  std::deque<std::string> texts;
  for (const std::string& folder : arguments.data) {
    std::vector<fs::path> paths;
    collect_data_files(folder, 1, paths);
    if (paths.empty()) {
      throw bad_input("bad_data",
                      fmt::format("--data {}: {}", folder,
                                  is_folder(folder) ? "it holds no .json file" : "no such folder"),
                      {"name a folder with files like those in gpuenv's compat/ and manifests/"});
    }
    for (const fs::path& path : paths)
      files.push_back({path, texts.emplace_back(read_input(path, "--data"))});
  }
  return read_catalog(files);
}

Catalog load_catalog_for(const Arguments& arguments, const Strings& names) {
  return arguments.data.empty() ? builtin_catalog_for(names) : load_catalog(arguments);
}

Site load_site(const Invocation& invocation, const Catalog& catalog) {
  const Arguments& arguments = invocation.arguments;
  std::vector<Machine> machines;
  for (const std::string& file : arguments.hosts) {
    Machine& machine = machines.emplace_back(read_machine(read_input(file, "the host file"), file));
    if (machine.name.empty()) machine.name = file;
  }
  if (!arguments.driver.empty() || !arguments.gpus.empty()) {
    machines.push_back(described_machine(invocation, catalog));
  }
  if (machines.empty()) {
    machines.push_back(probe(invocation.environment, catalog, probe_options(arguments, true)));
    machines.back().name = "this machine";
  }
  return make_site(machines);
}

Prefix chosen_prefix(const Invocation& invocation) {
  std::string folder = invocation.arguments.prefix;
  if (folder.empty()) folder = value_of(invocation.environment, "GPUENV_PREFIX");
  if (folder.empty()) {
    throw bad_input("usage", "no prefix was named, and none is active",
                    {"name a folder with --prefix, such as --prefix ~/envs/tf"});
  }
  // Shells leave the tilde in --prefix=~/x.
  const std::string home = value_of(invocation.environment, "HOME");
  if (folder.starts_with("~/") && !home.empty()) folder.replace(0, 1, home);
  return Prefix(folder);
}

}  // namespace gpuenv
