#pragma once

// The options that several commands share, and the values that they stand for.

#include "cli/command.hpp"
#include "prefix/prefix.hpp"
#include "resolve/site.hpp"

namespace gpuenv {

Options report_options();
Options machine_options();

Options prefix_options();

// A path as the user meant it: shells leave the tilde in --prefix=~/x.
fs::path user_path(const std::string& path, const Environment& environment);
// A file that the user named; one that cannot be read is bad input.
std::string read_input(const std::string& path, const std::string& what);

// The built-in data, overlaid with each --data folder.
Catalog load_catalog(const Arguments& arguments);
// The same, perhaps without what cannot bear on these names. It is quicker to load.
Catalog load_catalog_for(const Arguments& arguments, const Strings& names);
// The machines of --host, --driver and --gpu, else this one.
Site load_site(const Invocation& invocation, const Catalog& catalog);
// --prefix, else the active prefix.
Prefix chosen_prefix(const Invocation& invocation);

}  // namespace gpuenv
