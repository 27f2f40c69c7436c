#pragma once

// The other copies of a library that a machine has, and what can be told of a copy from its
// surroundings.

#include <functional>

#include "doctor/setup/setup.hpp"

namespace gpuenv {

// Every sound library with the stem of `name`, in any version, each file once: first what a search
// from the object reaches, then wheels, conda, toolkits and the other usual places. No stubs.
Strings copies_of(const Setup& setup, const Replay& replay, size_t from, const std::string& name);

// The first copy with the loaded object's soname, but another file, that passes the test.
std::string better_copy(const Setup& setup, const Replay& replay, size_t object,
                        const std::function<bool(const std::string& path)>& good);

// From its file name, its wheel, its header or its prefix's lock; unknown if none tells.
Version release_of(const Setup& setup, const std::string& path);
// The distribution whose RECORD lists the file; empty if none does.
std::string owner_of(const Setup& setup, const std::string& path);
// The catalog's component; null for a library that has nothing to do with GPUs.
const Component* component_of(const Setup& setup, const std::string& path);
// The ROCm installation that a file or folder belongs to.
std::string rocm_root_of(const std::string& path);

// With ".." taken out, but not the last link, whose name matters.
std::string tidy_path(const std::string& path);
std::string folder_of(const std::string& path);
// "libcudnn.so.8 is /a/libcudnn.so.8 (8.0.5), found by LD_LIBRARY_PATH (/a)"
std::string describe_object(const Setup& setup, const Replay& replay, size_t object);

}  // namespace gpuenv
