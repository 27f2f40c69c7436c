#include "resolve/fit.hpp"

#include <fmt/core.h>

namespace gpuenv {
namespace {

// Under WSL the driver is the Windows one, which has its own numbers.
const Version& floor_for(const Node& node, const ToolkitRule& toolkit) {
  return node.wsl && toolkit.min_wsl_driver.known() ? toolkit.min_wsl_driver : toolkit.min_driver;
}

// Full support includes compiling this CUDA's PTX; minor-version compatibility does not.
bool driver_supports_fully(const Node& node, const ToolkitRule& toolkit) {
  if (node.wsl && node.driver.cuda.known()) return node.driver.cuda >= toolkit.cuda;
  return !node.driver.version.known() || node.driver.version.part(0) >= toolkit.full_driver.part(0);
}

std::string gpu_on(const Node& node, const Gpu& gpu) {
  return fmt::format("the {} of {}", gpu.name.empty() ? describe(gpu) + " GPU" : describe(gpu),
                     node.label);
}

Versions toolkit_targets(const Catalog& catalog, const Version& cuda) {
  Versions targets;
  for (const Capability& row : catalog.capabilities) {
    if (toolkit_knows(catalog, cuda, row.capability)) targets.push_back(row.capability);
  }
  return targets;
}

// The driver must compile `subject`'s PTX, so it must be as new as the toolkit that wrote it.
void fit_ptx(Fit& fit, const Node& node, const Gpu& gpu, const std::string& subject,
             const ToolkitRule& toolkit) {
  fit.min_driver = std::max(fit.min_driver, toolkit.full_driver);
  if (!driver_supports_fully(node, toolkit)) {
    fit.block(
        "ptx_newer_than_driver",
        fmt::format("{} reaches {} only through PTX, which needs driver {} or newer; {} has {}",
                    subject, gpu_on(node, gpu), toolkit.full_driver.text(), node.label,
                    node.driver.version.text()));
  }
}

}  // namespace

void Fit::block(std::string code, std::string message) {
  if (!obstacle) obstacle = Remark{std::move(code), std::move(message)};
}

void Fit::warn(std::string code, std::string message) {
  if (!has(warnings, message, &Remark::message)) {
    warnings.push_back({std::move(code), std::move(message)});
  }
}

bool runs_natively(const Versions& targets, const Version& capability) {
  return std::ranges::any_of(targets, [&](const Version& target) {
    return target.part(0) == capability.part(0) && target <= capability;
  });
}

bool driver_runs(const Node& node, const ToolkitRule& toolkit) {
  const Version& driver = node.driver.version;
  const Version& floor = floor_for(node, toolkit);
  // "--driver 450" names a branch, and the branch's last release is meant.
  return !driver.known() || driver >= floor || (driver.size() == 1 && floor.in_series(driver));
}

bool toolkit_knows(const Catalog& catalog, const Version& cuda, const Version& capability) {
  const Capability* row = catalog.capability(capability);
  return row != nullptr && cuda >= row->first_cuda &&
         (!row->last_cuda.known() || cuda.head(2) <= row->last_cuda);
}

void fit_build(Fit& fit, const Catalog& catalog, const Site& site, const std::string& subject,
               const Build& build) {
  fit_glibc(fit, site, subject, build.glibc);
  if (build.sass.empty() && build.ptx.empty()) return;
  const ToolkitRule& toolkit = *catalog.toolkit(need_of(build, "cuda")->tested);
  for (const Node& node : site.nodes) {
    for (const Gpu& gpu : node.gpus) {
      if (runs_natively(build.sass, gpu.capability)) continue;
      if (std::ranges::any_of(build.ptx, [&](const Version& v) { return v <= gpu.capability; })) {
        fit_ptx(fit, node, gpu, subject, toolkit);
        fit.warn("ptx_only",
                 fmt::format("{} has no native code for {}: the driver must compile its PTX, which "
                             "can take many minutes at the first start, and some kernels may fail",
                             subject, describe(gpu)));
      } else {
        const bool older = build.sass.empty() || gpu.capability < build.sass.back();
        fit.block(older ? "gpu_too_old" : "gpu_too_new",
                  fmt::format("{} has no code for {}; it is built for compute capability {}",
                              subject, gpu_on(node, gpu), enumerate(texts_of(build.sass))));
      }
    }
  }
}

void fit_toolkit(Fit& fit, const Catalog& catalog, const Site& site, const std::string& lead,
                 const Version& cuda) {
  const ToolkitRule& toolkit = *catalog.toolkit(cuda);
  const std::string title = "CUDA " + toolkit.cuda.text();
  const Versions targets = toolkit_targets(catalog, cuda);
  fit.min_driver = std::max(fit.min_driver, toolkit.min_driver);
  for (const Node& node : site.nodes) {
    if (!driver_runs(node, toolkit)) {
      fit.block("driver_too_old",
                fmt::format("{}, which needs {}driver {} or newer; {} has {}", lead,
                            node.wsl ? "Windows " : "", floor_for(node, toolkit).text(), node.label,
                            node.driver.version.text()));
    } else if (!driver_supports_fully(node, toolkit)) {
      fit.warn(
          "minor_version_compatibility",
          fmt::format("driver {} runs {} by minor-version compatibility only: it cannot compile "
                      "that toolkit's PTX, which needs driver {}",
                      node.driver.version.text(), title, toolkit.full_driver.text()));
    }
    for (const Gpu& gpu : node.gpus) {
      if (runs_natively(targets, gpu.capability)) continue;
      if (!targets.empty() && gpu.capability < *std::min_element(targets.begin(), targets.end())) {
        fit.block("gpu_too_old", fmt::format("{}, which has dropped {}", lead, gpu_on(node, gpu)));
      } else {
        fit_ptx(fit, node, gpu, title, toolkit);
        fit.not_native = fmt::format("{} has no native code for {}", title, describe(gpu));
        fit.warn("ptx_only", fit.not_native + ": its libraries run from PTX, or not at all");
      }
    }
  }
}

void fit_library(Fit& fit, const Catalog& catalog, const Site& site, const std::string& lead,
                 const std::string& family, const Version& version, const Versions& sass) {
  for (const Node& node : site.nodes) {
    for (const Gpu& gpu : node.gpus) {
      for (const GpuFloor& floor : catalog.floors) {
        if (floor.family == family && floor.range.accepts(version) &&
            gpu.capability < floor.min_capability) {
          fit.block("gpu_too_old",
                    fmt::format("{}, which has dropped {}", lead, gpu_on(node, gpu)));
        }
      }
      if (!sass.empty() && !runs_natively(sass, gpu.capability)) {
        fit.not_native = fmt::format("{} {} has no native code for {}", catalog.title(family),
                                     version.head(2).text(), describe(gpu));
        fit.warn("ptx_only", fit.not_native + ": it runs from PTX, or not at all");
      }
    }
  }
}

void fit_glibc(Fit& fit, const Site& site, const std::string& subject, const Version& glibc) {
  for (const Node& node : site.nodes) {
    if (node.glibc.known() && node.glibc < glibc) {
      fit.block("glibc_too_old", fmt::format("{} needs glibc {} or newer; {} has {}", subject,
                                             glibc.text(), node.label, node.glibc.text()));
    }
  }
}

}  // namespace gpuenv
