#include "shell/dialect.hpp"

#include <fmt/core.h>

namespace gpuenv {

std::string render_edits(const Edits& edits, const Dialect& dialect) {
  std::string script;
  for (const Edit& edit : edits) {
    const std::string value = dialect.quoted(edit.value);
    script += fmt::format(fmt::runtime(dialect.save), edit.name);
    if (edit.kind == Edit::Kind::set)
      script += fmt::format(fmt::runtime(dialect.set_edit), edit.name, value);
    if (edit.kind == Edit::Kind::path) {
      const auto& [branch, other] = edit.newer_driver;
      const std::string test =
          branch == 0 ? ""
                      : fmt::format(fmt::runtime(dialect.driver_test), edit.name,
                                    dialect.quoted(other), branch, driver_version_file);
      script += fmt::format(fmt::runtime(dialect.path_edit), edit.name, value, test);
    }
    if (edit.kind == Edit::Kind::flag)
      script += fmt::format(fmt::runtime(dialect.flag_edit), edit.name, value);
  }
  return script;
}

}  // namespace gpuenv
