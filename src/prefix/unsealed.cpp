#include "prefix/unsealed.hpp"

#include <fmt/core.h>

#include <array>

#include "base/text.hpp"
#include "sys/sha256.hpp"

namespace gpuenv {
namespace {

// Such a file is a head, a program that is always the same, and a line for each edit.
struct Form {
  std::string_view escaped;
  std::string_view head;
  std::string_view program_sha256;
  std::string_view record;
  std::string_view set;
  std::string_view unset;
  std::string_view path;
  std::string_view flag;
  std::string_view by_driver;
  std::string_view tail;
};

constexpr std::array forms{
    Form{"\\\"", "-- {}\nwhatis({})\n",
         "9151f58f483bd23b1a5bdb0f883c8dc6c717e5b643ca7a6a3ddebfdf5b0ca830",
         "setenv(\"_GPUENV_MODULE\", {})\n", "pushenv(\"{0}\", {1})\n", "pushenv(\"{0}\", false)\n",
         "prepend_path(\"{0}\", noted(\"{0}\", {1}))\n",
         "pushenv(\"{0}\", with_flag(\"{0}\", {1}))\n", "driver_branch() >= {0} and {2} or {1}",
         ""},
    Form{"\\\"$[]{}", "#%Module\n# {}\nmodule-whatis {}\n",
         "75805912b4161d2a7fc6b581e6d673b1957890bd6d34630c59b628e0288a8fab",
         "  setenv _GPUENV_MODULE {}\n", "  replace {0} {1}\n", "  replace {0} \"\"\n",
         "  prepend-path {0} [noted {0} {1}]\n", "  replace {0} [with_flag {0} {1}]\n",
         "[by_driver {0} {1} {2}]", "}\n"}};

std::string in_quotes(const std::string& text, const Form& form) {
  std::string result = "\"";
  for (const char c : text) result += has(form.escaped, c) ? std::string{'\\', c} : std::string{c};
  return result + '"';
}

std::string ending(const Edits& edits, const Form& form) {
  Strings record;
  std::string lines;
  for (const Edit& edit : edits) {
    std::string value = in_quotes(edit.value, form);
    if (edit.newer_driver.branch > 0) {
      value = fmt::format(fmt::runtime(form.by_driver), edit.newer_driver.branch, value,
                          in_quotes(edit.newer_driver.value, form));
    }
    std::pair kind{"set:", edit.kind == Edit::Kind::unset ? form.unset : form.set};
    if (edit.kind == Edit::Kind::path) kind = {"path:", form.path};
    if (edit.kind == Edit::Kind::flag) kind = {"flag:", form.flag};
    record.push_back(kind.first + edit.name);
    lines += fmt::format(fmt::runtime(kind.second), edit.name, value);
  }
  return fmt::format(fmt::runtime(form.record), in_quotes(join(record, " "), form)) + lines +
         std::string(form.tail);
}

}  // namespace

bool is_unsealed_modulefile(std::string_view text, const Module& module) {
  return std::ranges::any_of(forms, [&](const Form& form) {
    const std::string head =
        fmt::format(fmt::runtime(form.head), module.comment, in_quotes(module.summary, form));
    const std::string tail = ending(module.edits, form);
    return text.size() > head.size() + tail.size() && text.starts_with(head) &&
           text.ends_with(tail) &&
           sha256_of(text.substr(head.size(), text.size() - head.size() - tail.size())) ==
               form.program_sha256;
  });
}

}  // namespace gpuenv
