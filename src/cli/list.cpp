#include <fmt/core.h>

#include "cli/inputs.hpp"
#include "cli/reports.hpp"
#include "resolve/resolver.hpp"

namespace gpuenv {
namespace {

// One series of one build, at its newest release.
struct Row {
  Pick pick;
  Fit fit;
};

std::vector<Row> rows_of(const Framework& framework, const VersionRange& range,
                         const Catalog& catalog, const Site& site) {
  std::vector<Row> rows;
  for (const Pick& pick : picks_of(framework)) {
    const bool seen = std::ranges::any_of(rows, [&](const Row& row) {
      return row.pick.build->variant == pick.build->variant &&
             pick.release.in_series(row.pick.release.head(2));
    });
    if (!seen && range.accepts(pick.release))
      rows.push_back({pick, try_pick(pick, catalog, site, false).fit});
  }
  return rows;
}

Version tested(const Row& row, std::string_view family) {
  const Need* need = need_of(*row.pick.build, family);
  return need != nullptr ? need->tested : Version();
}

std::string verdict(const Row& row, bool known) {
  if (row.fit.obstacle) return "no: " + replace_all(row.fit.obstacle->code, "_", " ");
  if (!known) return "unknown";
  return has(row.fit.warnings, "ptx_only", &Remark::code) ? "yes, through PTX" : "yes";
}

JsonOut row_json(const Row& row, bool known) {
  const Build& build = *row.pick.build;
  JsonOut versions = JsonOut::object();
  for (const Need& need : build.needs) versions.set(need.family, need.tested);
  return JsonOut::object(
      {{"version", row.pick.release},
       {"variant", JsonOut::text_or_null(build.variant)},
       {"python", JsonOut::text_or_null(build.python)},
       {"versions", versions},
       {"sonames", build.sonames},
       {"min_driver", row.fit.min_driver},
       {"runs", row.fit.obstacle || known ? JsonOut(!row.fit.obstacle) : JsonOut()},
       {"reason", row.fit.obstacle ? JsonOut(row.fit.obstacle->message) : JsonOut()}});
}

void print_releases(const Output& output, const std::vector<Row>& rows, bool known) {
  std::vector<Strings> table{{"Version", "CUDA", "cuDNN", "Python", "Driver", "Runs here"}};
  for (const Row& row : rows) {
    table.push_back({row.pick.release.text(), tested(row, "cuda").text(),
                     tested(row, "cudnn").text(), row.pick.build->python, row.fit.min_driver.text(),
                     verdict(row, known)});
  }
  output.table(table, true);
  output.line();
}

Exit run(const Invocation& invocation) {
  const Output output(invocation);
  const Catalog catalog = load_catalog(invocation.arguments);
  const Site site = load_site(invocation, catalog);
  const bool known = std::ranges::any_of(site.nodes, [](const Node& node) {
    return node.driver.version.known() || !node.gpus.empty();
  });
  std::vector<Requirement> wanted;
  if (!invocation.arguments.words.empty())
    wanted = parse_requirements(invocation.arguments.words, catalog);
  if (wanted.empty()) {
    for (const Framework& framework : catalog.frameworks) wanted.push_back({framework.name});
  }

  JsonOut frameworks = JsonOut::array();
  for (const Requirement& requirement : wanted) {
    const std::vector<Row> rows =
        rows_of(*catalog.framework(requirement.name), requirement.range, catalog, site);
    if (rows.empty()) refuse_version(requirement, *catalog.framework(requirement.name));
    frameworks.push(JsonOut::object(
        {{"name", requirement.name}, {"releases", JsonOut::array(rows, [&](const Row& row) {
                                        return row_json(row, known);
                                      })}}));
    output.heading(requirement.name);
    print_releases(output, rows, known);
  }
  for (const Node& node : site.nodes)
    output.line(fmt::format("Here means {}: {}", node.label, describe(node)));
  if (!known) output.line("Describe a machine with --driver and --gpu, or with --host.");
  output.object(Output::report().set("frameworks", frameworks));
  return Exit::ok;
}

}  // namespace

Command list_command() {
  return {"list",
          "Show releases, what each needs, and whether it runs here",
          {{{"name", "", "A framework, perhaps with a range", &Arguments::words}},
           machine_options(),
           report_options()},
          run};
}

}  // namespace gpuenv
