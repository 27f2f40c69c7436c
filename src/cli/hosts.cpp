#include "cli/hosts.hpp"

#include <fmt/core.h>

#include "base/hostlist.hpp"
#include "cli/inputs.hpp"
#include "model/cluster.hpp"
#include "probe/probe.hpp"
#include "sys/cores.hpp"
#include "sys/parallel.hpp"

namespace gpuenv {
namespace {

constexpr size_t files_at_once = 128;

// The machine of --driver and --gpu: this one's system, with that driver and those GPUs.
Machine described_machine(const Invocation& invocation, const MachineArguments& arguments,
                          const Catalog& catalog, ProbeOptions options) {
  options.driver = false;
  Machine machine = probe(invocation.environment, catalog, options);
  machine.wsl = false;
  if (!arguments.driver.empty()) machine.driver.version = parse_driver(arguments.driver);
  for (const std::string& list : arguments.gpus) {
    for (const std::string& name : split(list, ','))
      machine.gpus.push_back(parse_gpu(name, catalog));
  }
  return machine;
}

// A host file may have any name, and a damaged one must be reported. So only what is plainly
// something else is passed over.
bool is_note_or_script(const std::string& name) {
  const fs::path path = lower(name);
  return has(Strings{"readme", "license", "notes", "makefile"}, path.stem().string()) ||
         has(Strings{".md", ".rst", ".sh", ".py"}, path.extension().string());
}

Strings host_files(const Strings& paths, Strings& passed_over) {
  Strings files;
  for (const std::string& path : paths) {
    const size_t before = files.size();
    for (const std::string& name : list_folder(path)) {
      if (name.starts_with('.')) continue;
      (is_note_or_script(name) ? passed_over : files).push_back(fs::path(path) / name);
    }
    if (files.size() > before) continue;
    if (is_folder(path)) {
      throw bad_input("bad_host_file", fmt::format("--host {}: the folder has no host file", path),
                      {"save each machine there with: gpuenv probe --json > FILE"});
    }
    files.push_back(path);
  }
  return files;
}

// Calls `take` with each file in order, and holds only a few in memory.
void read_host_files(const Strings& files, const std::function<void(HostFile&)>& take) {
  // Few files are read one by one, so the first bad one is the one reported.
  const size_t batch = files.size() > files_at_once ? files_at_once : 1;
  const unsigned threads = batch > 1 ? usable_cores() : 1;
  for (size_t start = 0; start < files.size(); start += batch) {
    std::vector<HostFile> read(std::min(batch, files.size() - start));
    for_each_index(read.size(), threads, [&](size_t i) {
      read[i] = read_hosts(read_input(files[start + i], "the host file"), files[start + i]);
    });
    for (HostFile& file : read) take(file);
  }
}

// The hosts of --skip-host. Each list must name at least one that is there.
class Skipped {
 public:
  explicit Skipped(const Strings& lists) {
    for (const std::string& text : lists) {
      lists_.push_back({text, from_hostlist(text)});
      std::ranges::sort(lists_.back().names);
    }
  }

  bool take(const std::string& name) {
    bool found = false;
    for (List& list : lists_) {
      if (std::ranges::binary_search(list.names, name)) found = list.used = true;
    }
    return found;
  }

  void check_all_used() const {
    for (const List& list : lists_) {
      if (list.used) continue;
      throw bad_input("unknown_host",
                      fmt::format("--skip-host {}: no --host file has such a host", list.text),
                      {"the names are those that gpuenv probe --slurm shows"});
    }
  }

 private:
  struct List {
    std::string text;
    Strings names;
    bool used = false;
  };

  std::vector<List> lists_;
};

// Returns the hosts that were not probed.
std::vector<Unreached> add_saved_hosts(const MachineArguments& arguments, const Strings& files,
                                       SiteBuilder& builder) {
  Skipped skipped(arguments.skipped_hosts);
  std::vector<Unreached> unreached;
  read_host_files(files, [&](HostFile& file) {
    for (HostGroup& group : file.groups) {
      std::erase_if(group.names, [&](const std::string& name) { return skipped.take(name); });
      if (!group.names.empty()) builder.add(group.machine, group.names);
    }
    for (Unreached& node : file.unreached) {
      if (!skipped.take(node.name)) unreached.push_back(std::move(node));
    }
  });
  skipped.check_all_used();
  if (!arguments.hosts.empty() && builder.empty())
    throw bad_input("usage", "--skip-host leaves no host to plan for", {"skip fewer"});
  return unreached;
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
  SiteBuilder builder;
  Strings passed_over;
  const std::vector<Unreached> unreached =
      add_saved_hosts(arguments, host_files(arguments.hosts, passed_over), builder);
  if (!arguments.driver.empty() || !arguments.gpus.empty())
    builder.add(described_machine(invocation, arguments, catalog, options), {"the target machine"},
                false);
  if (builder.empty())
    builder.add(probe(invocation.environment, catalog, options), {"this machine"});
  Site site = std::move(builder).finish();
  for (const std::string& line : describe(unreached))
    site.problems.push_back("the plan may not fit what was not probed: " + line);
  if (!passed_over.empty())
    site.problems.push_back("passed over what is no host file: " + enumerate(passed_over));
  return site;
}

}  // namespace gpuenv
