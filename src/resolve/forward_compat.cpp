#include "resolve/forward_compat.hpp"

#include <fmt/core.h>

namespace gpuenv {
namespace {

// Activation leaves it out on such a node.
bool has_newer_driver(const Node& node, const Bundle& bundle) {
  return node.driver.version.part(0) >= bundle.version.part(0);
}

std::string objection_to(const Bundle& bundle, const Catalog& catalog, const Site& site) {
  const Versions& branches = catalog.toolkit(bundle.cuda)->compat_branches;
  for (const Node& node : site.nodes) {
    const std::vector<Gpu> gpus = gpus_of(node, "cuda");
    if (!node.driver.version.known() || gpus.empty())
      return "it depends on the driver and the GPU; name both, with --driver and --gpu";
    if (has_newer_driver(node, bundle)) continue;
    for (const Gpu& gpu : gpus) {
      if (!gpu.datacenter || node.wsl) {
        return fmt::format("it works only on data-centre GPUs, and {} of {} is not known as one",
                           describe(gpu), node.label);
      }
      if (!toolkit_knows(catalog, bundle.cuda, gpu.capability)) {
        return fmt::format("that of CUDA {} does not know {}", bundle.cuda.text(), describe(gpu));
      }
    }
    if (!has(branches, node.driver.version.head(1))) {
      return fmt::format("that of CUDA {} runs on the driver branches {}; {} has {}",
                         bundle.cuda.text(), enumerate(texts_of(branches)), node.label,
                         node.driver.version.text());
    }
  }
  const bool useful = !std::ranges::all_of(
      site.nodes, [&](const Node& node) { return has_newer_driver(node, bundle); });
  return useful ? "" : "the driver is already as new as any that gpuenv knows";
}

}  // namespace

std::variant<ForwardCompat, std::string> forward_compat(const VersionRange& range,
                                                        const Catalog& catalog, const Site& site) {
  std::vector<const Bundle*> bundles;
  for (const Bundle& bundle : catalog.bundles) {
    if (bundle.family == compat_family && bundle.arch == site.arch &&
        (range.accepts(bundle.cuda) || range.accepts(bundle.version))) {
      bundles.push_back(&bundle);
    }
  }
  std::sort(bundles.begin(), bundles.end(),
            [](const Bundle* a, const Bundle* b) { return a->version > b->version; });
  std::string objection = "gpuenv knows no such archive";
  for (const Bundle* bundle : bundles) {
    const std::string found = objection_to(*bundle, catalog, site);
    if (!found.empty()) {
      if (bundle == bundles.front() || contains(objection, "does not know")) objection = found;
      continue;
    }
    const Versions& branches = catalog.toolkit(bundle->cuda)->compat_branches;
    ForwardCompat compat{bundle, site, *std::min_element(branches.begin(), branches.end())};
    for (Node& node : compat.site.nodes) {
      if (!has_newer_driver(node, *bundle)) node.driver = {.version = bundle->version};
    }
    return compat;
  }
  return objection;
}

}  // namespace gpuenv
