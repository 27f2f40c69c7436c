#include "cli/lock_file.hpp"

#include <fmt/core.h>

#include "base/unicode.hpp"

namespace gpuenv {
namespace {

// Whether the text is a lock in its one form, with no settings or packages that `next` would lose.
bool is_as_planned(const std::string& text, const Lock& next) {
  try {
    const Lock lock = read_lock(text, "");
    return lock.settings == next.settings && (!lock.python.known() || next.python.known()) &&
           to_json(lock).pretty() == text;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void write_lock(const Lock& lock, const fs::path& path, const EngineContext& context) {
  const fs::path real = real_path(path);
  if (contains(real.string(), "/.gpuenv/generations/")) {
    throw bad_input(
        "name_taken", fmt::format("{} is a prefix's own lock", path.string()),
        {"write the plan elsewhere with -o, or change the prefix with: gpuenv apply REQUIREMENT"});
  }
  if (name_taken(path) && !is_file(path)) {
    throw bad_input("usage", fmt::format("{} is not a file", path.string()),
                    {"name a file with -o"});
  }
  const std::string text = to_json(lock).pretty();
  const std::string present = name_taken(path) ? read_file(path) : "";
  if (present == text) return;
  if (!present.empty() && !is_as_planned(present, lock)) {
    const bool was_a_lock =
        contains(replace_all(decode_text(present), " ", ""), R"("kind":"lock")");
    if (!was_a_lock && path.filename() != "gpuenv.lock") {
      throw bad_input("name_taken",
                      fmt::format("{} exists, and is no lock of gpuenv's", path.string()),
                      {"name another file with -o"});
    }
    context.kept(
        {path, back_up(path),
         lock.python.known() ? "is not as gpuenv wrote it" : "is not as gpuenv plan wrote it"});
  }
  replace_file(path, text);
}

}  // namespace gpuenv
