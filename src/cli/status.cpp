#include <fmt/core.h>

#include "cli/inputs.hpp"
#include "cli/reports.hpp"
#include "prefix/outposts.hpp"
#include "sys/interrupt.hpp"

namespace gpuenv {
namespace {

struct StatusArguments {
  std::string prefix;
  bool deep = false;
};

// The store's entries are read too, since a prefix may hold copies of them.
std::vector<Drift> wrong_content(const Generation& generation, const Lock& lock,
                                 const Store& store) {
  std::vector<Drift> found;
  for (const std::string& path : mark_wrong_content(
           generation.folder, read_inventory(generation.folder).value_or(Inventory()))) {
    found.push_back({path, "changed"});
  }
  for (const Archive& archive : lock.archives) {
    for (const Part& part : archive.parts) {
      auto entry = store.find(archive, part);
      if (!entry) continue;
      std::erase_if(entry->inventory, [&](const Item& item) {
        std::error_code ignored;
        return fs::equivalent(entry->folder / item.path, generation.folder / item.path, ignored);
      });
      for (const std::string& path : mark_wrong_content(entry->folder, entry->inventory))
        found.push_back({entry->folder / path, "changed"});
    }
  }
  return found;
}

// One damaged generation must not hide the others.
std::string summary_of(const Generation& generation, const Catalog& catalog) {
  try {
    return headline(lock_of(generation), catalog);
  } catch (const Error&) {
    return "its lock cannot be read";
  }
}

Exit run(const Invocation& invocation, const StatusArguments& arguments) {
  catch_interrupts();
  const Output output(invocation);
  const Prefix prefix = chosen_prefix(invocation, arguments.prefix);
  const Generation current = prefix.require_current();
  const Catalog catalog = load_catalog_for(invocation, {});
  std::vector<Drift> found = prefix.drift();
  const Lock lock =
      has(found, "gpuenv.lock", &Drift::path) && !is_file(current.folder / "gpuenv.lock")
          ? Lock()
          : lock_of(current);
  if (arguments.deep) {
    for (const Drift& more : wrong_content(current, lock, Store(invocation.environment))) {
      if (!has(found, more.path, &Drift::path)) found.push_back(more);
    }
  }

  output.heading(fmt::format("{}: {}", prefix.folder().string(), summary_of(current, catalog)));
  output.line(fmt::format(
      "{} libraries, {}{}", lock.sonames.size(), format_bytes(disk_size(lock)),
      lock.min_driver.known() ? ", for driver " + lock.min_driver.text() + " or newer" : ""));
  for (const auto& [name, value] : lock.settings)
    output.line(fmt::format("sets {}={}", name, shell_word(value)));
  const std::vector<fs::path> outposts = outposts_of(prefix.folder());
  for (const fs::path& file : outposts) output.line("used by " + file.string());
  output.line();
  std::vector<Strings> rows{{"Generation", "Holds"}};
  JsonOut generations = JsonOut::array();
  for (const Generation& generation : prefix.generations()) {
    const bool active = generation.number == current.number;
    rows.push_back({std::to_string(generation.number) + (active ? " (current)" : ""),
                    summary_of(generation, catalog)});
    generations.push(JsonOut::object(
        {{"number", generation.number}, {"current", active}, {"holds", rows.back()[1]}}));
  }
  output.table(rows, true);
  output.line();
  for (const Drift& item : found) output.line(fmt::format("{:<8} {}", item.kind, item.path));
  if (found.empty())
    output.line(arguments.deep ? "No drift, by content." : "No drift, by name, size and time.");

  const JsonOut json =
      to_json(lock)
          .set("kind", "status")
          .set("prefix", prefix.folder().string())
          .set("generation", current.number)
          .set("generations", generations)
          .set("used_by", Strings(outposts.begin(), outposts.end()))
          .set("drift", JsonOut::array(found, [](const Drift& item) {
                 return JsonOut::object({{"path", item.path}, {"kind", item.kind}});
               }));
  if (found.empty()) {
    output.object(json);
    return Exit::ok;
  }
  output.error(failure("drift", fmt::format("the prefix has drifted in {} place(s)", found.size()),
                       {repair_hint(prefix.folder())}),
               json);
  return Exit::failed;
}

}  // namespace

Command status_command(Invocation& invocation) {
  const auto arguments = std::make_shared<StatusArguments>();
  return {"status",
          "Show a prefix's contents, generations and drift",
          {prefix_options(arguments->prefix),
           {{"--deep", "", "Also compare every file's content", &arguments->deep}},
           report_options(invocation)},
          run_with(run, arguments)};
}

}  // namespace gpuenv
