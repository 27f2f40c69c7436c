#pragma once

// Requirements as pip keeps them: in requirements files, and as installed distributions. Packages
// that the catalog does not know are passed over, and versions mean what they mean to pip.

#include "resolve/pip_file.hpp"
#include "resolve/request.hpp"
#include "resolve/site.hpp"

namespace gpuenv {

// Adds what the files ask for, the names that they pass over and their warnings. Markers are held
// against the site and the request's Python.
void add_requirements_files(Request& request, const PipFiles& files, const Site& site,
                            const Catalog& catalog);

// The framework that a pip distribution belongs to, if any.
const Framework* framework_of_distribution(const std::string& name, const Catalog& catalog);

// One requirement for each framework that the distributions belong to.
Requirements requirements_of(const std::vector<Spelling>& distributions, const Catalog& catalog);

}  // namespace gpuenv
