#include "resolve/tools.hpp"

#include <fmt/core.h>

namespace gpuenv {
namespace {

// Where a driver is not known, ptxas may ask for no more than the plan and the GPUs do anyway.
Version assumed_driver(const Node& node, const Stack& stack, const Catalog& catalog) {
  Version assumed = stack.fit.min_driver;
  for (const Gpu& gpu : gpus_of(node, "cuda")) {
    const ToolkitRule* first = catalog.toolkit(catalog.capability(gpu.capability)->first_cuda);
    if (first != nullptr) assumed = std::max(assumed, first->full_driver);
  }
  return assumed;
}

std::string objection_to(const Supply& tool, const Stack& stack, const Context& context) {
  const ToolkitRule* toolkit = context.catalog.toolkit(tool.version);
  const std::string title = title_of(tool, context.catalog);
  if (toolkit == nullptr) return title + " is of a CUDA release that gpuenv does not know";
  for (Node node : context.site.nodes) {
    for (const Gpu& gpu : gpus_of(node, "cuda")) {
      if (!toolkit_knows(context.catalog, tool.version, gpu.capability)) {
        return fmt::format("{} does not know {}", title, describe(gpu));
      }
    }
    const bool stated = node.driver.version.known();
    if (!stated && tool.demand->required.empty())
      node.driver.version = assumed_driver(node, stack, context.catalog);
    if (tool.demand->family == "ptxas" && !driver_runs(node, *toolkit)) {
      return fmt::format("the output of {} needs driver {}{}", title, toolkit->min_driver.text(),
                         stated ? "" : " (name the target's with --driver)");
    }
  }
  Fit fit;
  if (tool.bundle != nullptr)
    fit_glibc(fit, context.site, title, glibc_needed(tool.bundle->archives));
  return fit.obstacle ? fit.obstacle->message : "";
}

void add_tool(Stack& stack, const Demand& demand, const Version& cuda, const Context& context) {
  std::string first_objection;
  for (const Supply& tool : supplies_for(demand, cuda, context)) {
    if (tool.version < cuda) continue;
    const std::string objection = objection_to(tool, stack, context);
    if (objection.empty()) {
      if (demand.family == "ptxas") {
        stack.fit.min_driver =
            std::max(stack.fit.min_driver, context.catalog.toolkit(tool.version)->min_driver);
      }
      stack.supplies.push_back(tool);
      return;
    }
    if (first_objection.empty()) first_objection = ": " + objection;
  }
  const std::string message = fmt::format("no {} fits{}", demand.family, first_objection);
  if (!demand.required.empty()) return stack.fit.block("no_tool", message);
  stack.fit.warn(
      "no_" + demand.family,
      fmt::format("{}. Precompiled kernels run, but XLA and other run-time compilation will "
                  "not, unless a {} of CUDA {} is on PATH",
                  message, demand.family, cuda.text()));
}

}  // namespace

void add_tools(Stack& stack, const Context& context) {
  const Version cuda = stack.supplies.empty() ? stack.demands->wheel_toolkit
                                              : stack.supplies.front().version.head(2);
  for (const Demand& demand : stack.demands->families) {
    if (context.catalog.family(demand.family)->role == Family::Role::tool)
      add_tool(stack, demand, cuda, context);
  }
}

}  // namespace gpuenv
