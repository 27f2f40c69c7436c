#pragma once

// The names by which a generation's libraries are opened.

#include <map>
#include <string>

#include "model/lock.hpp"
#include "sys/files.hpp"

namespace gpuenv {

// Every library gets a link by its own DT_SONAME, and never by another release's number. It also
// gets the unversioned name, which NVRTC and CUPTI's users open.
Strings library_names(const std::string& soname);

// cuDNN 9 opens each of its parts as NAME.so.9.X.Y, else as NAME.so.9.X, else as NAME.so.9, and the
// loader searches the whole system for one name before the next is tried. Its wheels have only the
// last name, so a system copy of the same release would win.
//
// These are the links that the generation lacks for that, by their paths in it, with their targets.
std::map<fs::path, std::string> missing_release_names(const fs::path& generation, const Lock& lock);

}  // namespace gpuenv
