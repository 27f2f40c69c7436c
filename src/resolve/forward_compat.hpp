#pragma once

// cuda-compat: a newer libcuda that runs over an older kernel driver, on data-centre GPUs only.

#include <variant>

#include "resolve/fit.hpp"

namespace gpuenv {

constexpr std::string_view compat_family = "cuda-compat";

struct ForwardCompat {
  const Bundle* bundle;
  Site site;           // The site as programs would see it.
  Version min_driver;  // The oldest branch that the bundle runs on.
};

// The newest that every machine can use, or why there is none.
std::variant<ForwardCompat, std::string> forward_compat(const VersionRange& range,
                                                        const Catalog& catalog, const Site& site);

}  // namespace gpuenv
