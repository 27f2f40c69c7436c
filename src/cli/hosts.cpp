#include "cli/hosts.hpp"

#include <fmt/core.h>

#include <set>

#include "base/hostlist.hpp"
#include "cli/inputs.hpp"
#include "model/cluster.hpp"
#include "probe/probe.hpp"
#include "sys/cores.hpp"
#include "sys/parallel.hpp"

namespace gpuenv {
namespace {

// The machine of --driver and --gpu: this one's system, with that driver and those GPUs.
Machine described_machine(const Invocation& invocation, const MachineArguments& arguments,
                          const Catalog& catalog, ProbeOptions options) {
  options.driver = false;
  Machine machine = probe(invocation.environment, catalog, options);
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

Cluster saved_hosts(const MachineArguments& arguments) {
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

Options machine_options(MachineArguments& arguments) {
  return {
      {"--driver", "VERSION", "Plan for this NVIDIA driver", &arguments.driver},
      {"--gpu", "GPU", "Plan for this GPU: V100, sm_70, 7.0 or gfx90a (repeatable)",
       &arguments.gpus},
      {"--host", "FILE",
       "Plan for the machines in this output of probe --json, or in a folder of such (repeatable)",
       &arguments.hosts},
      {"--skip-host", "NAMES", "Leave these of them out: gpu07, or 'gpu[01-04]' (repeatable)",
       &arguments.skipped_hosts}};
}

Site load_site(const Invocation& invocation, const MachineArguments& arguments,
               const Catalog& catalog, const Strings& names, bool reuse_system) {
  const ProbeOptions options{.driver = true,
                             .compiler = contains(lower(join(names, " ")), "nvcc"),
                             .thorough = reuse_system};
  auto [machines, unreached] = saved_hosts(arguments);
  if (!arguments.driver.empty() || !arguments.gpus.empty()) {
    machines.push_back(described_machine(invocation, arguments, catalog, options));
  }
  if (machines.empty()) {
    machines.push_back(probe(invocation.environment, catalog, options));
    machines.back().name = "this machine";
  }
  Site site = make_site(machines);
  for (const std::string& line : describe(unreached))
    site.problems.push_back("the plan may not fit what was not probed: " + line);
  return site;
}

}  // namespace gpuenv
