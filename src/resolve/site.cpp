#include "resolve/site.hpp"

#include <fmt/core.h>

#include <map>

namespace gpuenv {
namespace {

Node node_of(const Machine& machine) {
  Node node{machine.name, machine.driver, machine.wsl, machine.glibc, machine.gcc};
  const bool discrete = has(machine.gpus, false, &Gpu::integrated);
  for (const Gpu& gpu : machine.gpus) {
    if (target_of(gpu).empty() || (gpu.integrated && discrete)) continue;
    const auto same = std::ranges::find(node.gpus, target_of(gpu), target_of);
    if (same == node.gpus.end()) {
      node.gpus.push_back(gpu);
    } else if (!gpu.datacenter) {
      *same = gpu;
    }
  }
  return node;
}

std::string likeness(const Node& node) {
  Strings key{node.driver.version.text(), node.driver.cuda.text(), node.glibc.text(),
              node.gcc.text(), node.wsl ? "wsl" : ""};
  for (const Gpu& gpu : node.gpus) key.push_back(target_of(gpu) + (gpu.datacenter ? "+" : ""));
  return join(key, " ");
}

std::string label_of(const Strings& names) {
  return names.front() + (names.size() > 1 ? fmt::format(" (and {} more)", names.size() - 1) : "");
}

Version capability_in(std::string text) {
  for (const std::string_view prefix : {"sm_", "sm", "compute_"}) {
    if (text.starts_with(prefix)) text.erase(0, prefix.size());
  }
  if (text.ends_with('a') || text.ends_with('f')) text.pop_back();
  if (parse_unsigned(text) && text.size() >= 2) text.insert(text.size() - 1, ".");
  return Version::parse(text).value_or(Version());
}

}  // namespace

std::vector<Gpu> gpus_of(const Node& node, std::string_view platform) {
  std::vector<Gpu> gpus = node.gpus;
  std::erase_if(gpus, [&](const Gpu& gpu) { return platform_of(gpu) != platform; });
  return gpus;
}

Site make_site(const std::vector<Machine>& machines) {
  Site site{.arch = machines.front().arch, .libraries = machines.front().libraries};
  std::map<std::string, size_t> index_of;
  std::vector<std::pair<std::string, Strings>> problems;  // Each with the machines that have it.
  std::map<std::string, size_t> index_of_problem;
  for (const Machine& machine : machines) {
    if (machine.arch != site.arch) {
      throw Error(Exit::no_plan, "mixed_architectures",
                  fmt::format("{} is {} and {} is {}; one prefix cannot serve both",
                              machines.front().name, site.arch, machine.name, machine.arch),
                  {"plan once for each CPU architecture"});
    }
    Node node = node_of(machine);
    const auto [place, fresh] = index_of.emplace(likeness(node), site.nodes.size());
    if (fresh) site.nodes.push_back(std::move(node));
    site.nodes[place->second].names.push_back(machine.name);
    std::erase_if(site.libraries, [&](const FoundFile& file) {
      return !has(machine.libraries, file.path, &FoundFile::path);
    });
    for (const std::string& problem : machine.problems) {
      const size_t index = index_of_problem.emplace(problem, problems.size()).first->second;
      if (index == problems.size()) problems.emplace_back(problem, Strings());
      problems[index].second.push_back(machine.name);
    }
  }
  for (Node& node : site.nodes) node.label = label_of(node.names);
  for (const auto& [problem, names] : problems)
    site.problems.push_back(fmt::format("{}: {}", label_of(names), problem));
  return site;
}

Gpu parse_gpu(std::string_view text, const Catalog& catalog) {
  if (const auto product = catalog.gpu(text)) return *product;
  const std::string target = lower(trim(text.substr(0, text.find(':'))));  // gfx90a:xnack-
  if (is_gfx(target)) return {.gfx = target, .integrated = has(catalog.integrated_gfx, target)};
  const Version capability = capability_in(target);
  if (const Capability* row = catalog.capability(capability)) {
    return {.capability = row->capability, .datacenter = row->datacenter};
  }

  Strings names;
  for (const Gpu& product : catalog.gpus) names.push_back(product.name);
  Strings hints;
  if (capability.known()) {
    names.clear();
    for (const Capability& row : catalog.capabilities) names.push_back(row.capability.text());
    hints.push_back("the known compute capabilities are " + enumerate(names));
  } else if (const auto nearest = nearest_word(text, names)) {
    hints.push_back(fmt::format("did you mean {}?", *nearest));
  }
  hints.emplace_back(
      "--gpu takes a product (V100), a compute capability (sm_70, 7.0) or an AMD target (gfx90a)");
  throw bad_input("unknown_gpu", fmt::format("unknown GPU '{}'", text), hints);
}

Version parse_driver(std::string_view text) {
  const auto version = Version::parse(trim(text));
  if (!version || version->part(0) < 100) {
    throw bad_input("bad_driver", fmt::format("'{}' is not a driver version", text),
                    {"--driver takes nvidia-smi's \"Driver Version\", such as 450.51.06, and not "
                     "its \"CUDA Version\""});
  }
  return *version;
}

}  // namespace gpuenv
