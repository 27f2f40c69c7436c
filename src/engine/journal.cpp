#include "engine/journal.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "prefix/activation.hpp"

namespace gpuenv {
namespace {

constexpr std::string_view name_start = "pending-";
constexpr std::uint64_t journal_schema = 1;

// A path in the prefix is relative to it, so that the record survives a move.
std::string stored(const fs::path& path, const fs::path& prefix) {
  return lies_within(path, prefix) ? path.lexically_relative(prefix) : path;
}

fs::path restored(const std::string& path, const fs::path& prefix) {
  return path.empty() ? fs::path() : prefix / path;
}

std::string text_of(const Steps& steps, const fs::path& prefix) {
  const auto file = [&](const fs::path& path) { return stored(path, prefix); };
  const auto kernel = [&](const KernelStep& step) {
    return JsonOut::object({{"file", file(step.file)}, {"interpreter", file(step.interpreter)}});
  };
  JsonOut json = JsonOut::object({{"schema", journal_schema},
                                  {"modulefiles", JsonOut::array(steps.modulefiles, file)},
                                  {"hook", steps.hook},
                                  {"kernels", JsonOut::array(steps.kernels, kernel)}});
  if (steps.python) {
    json.set("python", JsonOut::object({{"interpreter", file(steps.python->interpreter)},
                                        {"offline", steps.python->offline},
                                        {"wheel_folders", steps.python->wheel_folders}}));
  }
  if (!steps.packages.empty()) json.set("packages", file(steps.packages));
  return json.pretty();
}

}  // namespace

std::vector<StepName> names_of(const Steps& steps, const fs::path& prefix) {
  std::vector<StepName> names;
  if (!steps.packages.empty()) names.push_back({"packages", packages_link(prefix)});
  for (const fs::path& file : steps.modulefiles) names.push_back({"modulefile", file});
  if (steps.python) names.push_back({"python", prefix});
  if (steps.hook) names.push_back({"hook", prefix});
  for (const KernelStep& kernel : steps.kernels) names.push_back({"kernel", kernel.file});
  return names;
}

fs::path journal_file(const Generation& generation) {
  return generation.prefix / ".gpuenv" / fmt::format("{}{}.json", name_start, generation.number);
}

Steps pending_steps(const Generation& generation) {
  const fs::path file = journal_file(generation);
  if (!name_taken(file)) return {};
  const JsonIn json = JsonIn::parse(read_file(file), file, "bad_journal");
  json.check_schema();
  json.allow_keys({"schema", "modulefiles", "python", "hook", "kernels", "packages"});
  const auto path = [&](const std::string& text) { return restored(text, generation.prefix); };
  Steps steps{.hook = json.flag("hook"), .packages = path(json.text("packages"))};
  for (const std::string& text : json.texts("modulefiles")) steps.modulefiles.push_back(path(text));
  if (const auto python = json.find("python")) {
    steps.python = {path(python->text("interpreter")), python->flag("offline"),
                    python->texts("wheel_folders")};
  }
  for (const JsonIn& kernel : json.items("kernels"))
    steps.kernels.push_back({path(kernel["file"].text()), path(kernel.text("interpreter"))});
  return steps;
}

void record_pending(const Generation& generation, const Steps& steps) {
  const fs::path file = journal_file(generation);
  if (!steps.empty()) return replace_file(file, text_of(steps, generation.prefix));
  discard_unfinished_replacement(file);
  if (name_taken(file) && ::unlink(file.c_str()) != 0)
    throw os_failure(errno, "delete " + file.string());
}

std::vector<std::uint64_t> journalled_generations(const fs::path& prefix) {
  std::vector<std::uint64_t> numbers;
  for (const std::string& name : list_folder(prefix / ".gpuenv")) {
    const size_t start = name.find(name_start);
    if (start > 1) continue;
    const std::string rest = name.substr(start + name_start.size());
    if (const auto number = parse_unsigned(rest.substr(0, rest.find(".json"))))
      add_once(numbers, *number);
  }
  return numbers;
}

}  // namespace gpuenv
