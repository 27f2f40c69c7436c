#include "prefix/activation.hpp"

#include <fmt/core.h>

#include <cctype>

#include "shell/scripts.hpp"

namespace gpuenv {
namespace {

// XLA splits its flags at white space, and takes a value in double quotes with backslash escapes.
std::string xla_value(const std::string& path) {
  if (path.find_first_of(" '\"\\") == std::string::npos) return path;
  return '"' + replace_all(replace_all(path, "\\", "\\\\"), "\"", "\\\"") + '"';
}

// The loader replaces these in LD_LIBRARY_PATH, and nothing can escape them.
std::string loader_token_in(const std::string& path) {
  for (const std::string name : {"ORIGIN", "LIB", "PLATFORM"}) {
    if (contains(path, "${" + name + "}")) return "${" + name + "}";
    for (size_t at = path.find('$' + name); at != std::string::npos;
         at = path.find('$' + name, at + 1)) {
      const auto next = static_cast<unsigned char>(path[at + name.size() + 1]);
      if (std::isalnum(next) == 0 && next != '_') return '$' + name;
    }
  }
  return "";
}

}  // namespace

void check_activatable(const fs::path& folder) {
  const std::string path = folder;
  std::string reason;
  if (const size_t at = path.find_first_of(":;"); at != std::string::npos) {
    reason = fmt::format("the dynamic loader splits LD_LIBRARY_PATH at every '{}'", path[at]);
  } else if (const std::string token = loader_token_in(path); !token.empty()) {
    reason = fmt::format("the dynamic loader would replace '{}' in LD_LIBRARY_PATH", token);
  } else if (printable(path) != path) {
    reason = "activation scripts cannot hold control characters";
  } else {
    return;
  }
  throw bad_input("bad_prefix", fmt::format("{} cannot be a prefix: {}", path, reason),
                  {"choose a path without it; spaces, quotes and accents are fine"});
}

Edits activation_edits(const Lock& lock, const fs::path& prefix, const fs::path& generation) {
  Edits edits{{Edit::Kind::set, "GPUENV_PREFIX", prefix},
              {Edit::Kind::set, "CUDA_HOME", generation},
              {Edit::Kind::set, "CUDA_PATH", generation},
              {Edit::Kind::path, "PATH", generation / "bin"},
              {Edit::Kind::path, "LD_LIBRARY_PATH", generation / "lib"}};
  if (holds(lock, "libdevice")) {
    edits.push_back(
        {Edit::Kind::flag, "XLA_FLAGS", "--xla_gpu_cuda_data_dir=" + xla_value(generation)});
  }
  return edits;
}

std::map<std::string, std::string> activation_scripts(const Lock& lock, const fs::path& prefix,
                                                      const fs::path& generation) {
  const Edits edits = activation_edits(lock, prefix, generation);
  return {{"activate", posix_script(edits)},
          {"activate.fish", fish_script(edits)},
          {"activate.csh", csh_script(edits, generation / "deactivate.csh")},
          {"deactivate.csh", csh_deactivation_script()}};
}

}  // namespace gpuenv
