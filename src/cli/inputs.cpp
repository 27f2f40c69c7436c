#include "cli/inputs.hpp"

#include <fmt/core.h>

#include <deque>
#include <set>

#include "base/hostlist.hpp"
#include "model/cluster.hpp"
#include "probe/probe.hpp"
#include "sys/cores.hpp"
#include "sys/parallel.hpp"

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

Cluster read_host_files(const Strings& paths) {
  std::vector<fs::path> files;
  for (const std::string& path : paths) {
    const size_t before = files.size();
    for (const std::string& name : list_folder(path)) {
      if (!name.starts_with('.')) files.push_back(fs::path(path) / name);
    }
    if (files.size() > before) continue;
    if (is_folder(path)) {
      throw bad_input("bad_host_file", fmt::format("--host {}: the folder is empty", path),
                      {"save each machine there with: gpuenv probe --json > FILE"});
    }
    files.emplace_back(path);
  }
  std::vector<Cluster> parts(files.size());
  // With few files they are read in order, so the first bad one is the one reported.
  for_each_index(files.size(), files.size() > 100 ? usable_cores() : 1, [&](size_t i) {
    parts[i] = read_hosts(read_input(files[i], "the host file"), files[i]);
  });
  Cluster all;
  for (Cluster& part : parts) {
    std::ranges::move(part.machines, std::back_inserter(all.machines));
    std::ranges::move(part.unreached, std::back_inserter(all.unreached));
  }
  return all;
}

Cluster saved_hosts(const Arguments& arguments) {
  Cluster cluster = read_host_files(arguments.hosts);
  for (const std::string& list : arguments.skipped_hosts) {
    const Strings names = from_hostlist(list);
    const std::set<std::string> skipped(names.begin(), names.end());
    const auto is_skipped = [&](const auto& host) { return skipped.contains(host.name); };
    if (std::erase_if(cluster.machines, is_skipped) +
            std::erase_if(cluster.unreached, is_skipped) ==
        0) {
      throw bad_input("unknown_host",
                      fmt::format("--skip-host {}: no --host file has such a host", list),
                      {"the names are those that gpuenv probe --slurm shows"});
    }
  }
  if (!arguments.hosts.empty() && cluster.machines.empty())
    throw bad_input("usage", "--skip-host leaves no host to plan for", {"skip fewer"});
  return cluster;
}

}  // namespace

Options report_options() {
  return {{"--json", "", "Print one JSON object", &Arguments::json},
          {"-q,--quiet", "", "Print no progress and no warnings", &Arguments::quiet},
          {"--data", "DIR", "Overlay a site's compat and manifest files (repeatable)",
           &Arguments::data}};
}

Options machine_options() {
  return {
      {"--driver", "VERSION", "Plan for this NVIDIA driver", &Arguments::driver},
      {"--gpu", "GPU", "Plan for this GPU: V100, sm_70, 7.0 or gfx90a (repeatable)",
       &Arguments::gpus},
      {"--host", "FILE",
       "Plan for the machines in this output of probe --json, or in a folder of such (repeatable)",
       &Arguments::hosts},
      {"--skip-host", "NAMES", "Leave these of them out: gpu07, or 'gpu[01-04]' (repeatable)",
       &Arguments::skipped_hosts}};
}

Options prefix_options() {
  return {{"-p,--prefix", "DIR", "The prefix (default: the active one)", &Arguments::prefix}};
}

fs::path user_path(const std::string& path, const Environment& environment) {
  const std::string home = value_of(environment, "HOME");
  return path.starts_with("~/") && !home.empty() ? home + path.substr(1) : path;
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
  auto [machines, unreached] = saved_hosts(arguments);
  if (!arguments.driver.empty() || !arguments.gpus.empty()) {
    machines.push_back(described_machine(invocation, catalog));
  }
  if (machines.empty()) {
    machines.push_back(probe(invocation.environment, catalog, probe_options(arguments, true)));
    machines.back().name = "this machine";
  }
  Site site = make_site(machines);
  for (const std::string& line : describe(unreached))
    site.problems.push_back("the plan may not fit what was not probed: " + line);
  return site;
}

Prefix chosen_prefix(const Invocation& invocation) {
  std::string folder = invocation.arguments.prefix;
  if (folder.empty()) folder = value_of(invocation.environment, "GPUENV_PREFIX");
  if (folder.empty()) {
    throw bad_input("usage", "no prefix was named, and none is active",
                    {"name a folder with --prefix, such as --prefix ~/envs/tf"});
  }
  return Prefix(user_path(folder, invocation.environment));
}

}  // namespace gpuenv
