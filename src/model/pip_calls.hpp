#pragma once

// The pip commands that install a lock's frameworks and packages.

#include "model/catalog.hpp"
#include "model/lock.hpp"

namespace gpuenv {

// The arguments of each `pip install`, in order, with the pins and with `more` packages. Frameworks
// that name no index are one call, so that pip resolves them together. A package comes after all
// that it depends on, so pip keeps the planned builds of those. No shell is involved: throws if one
// of the lock's commands is anything but such calls.
std::vector<Strings> pip_calls(const Lock& lock, const Catalog& catalog, const Strings& more = {});

// The same as commands to paste. A site's command that is not pip's is given as it stands.
Strings install_commands(const Lock& lock, const Catalog& catalog);

}  // namespace gpuenv
