// Answers each line of stdin, whose fields are parted by "|", with one line. test_packaging.py puts
// the same questions to Python's packaging.

#include <fmt/core.h>

#include <iostream>

#include "base/dependency.hpp"
#include "base/error.hpp"
#include "base/marker.hpp"

namespace gpuenv {
namespace {

std::string truth(std::optional<bool> value) { return !value ? "None" : *value ? "True" : "False"; }

std::string describe(const Version& version) {
  return fmt::format("{} {} {} {}", version.normal_text(), version.release().normal_text(),
                     truth(version.is_prerelease()), truth(version.is_postrelease()));
}

std::string describe(const Dependency& dependency) {
  (void)VersionRange(dependency.specifier);
  return join({dependency.name, join(dependency.extras, ","), dependency.specifier, dependency.url,
               dependency.marker},
              "|");
}

std::string answer(const Strings& fields) {
  const std::string& question = fields.at(0);
  const std::string& text = fields.at(1);
  if (question == "version") return describe(Version(text));
  if (question == "dependency") return describe(parse_dependency(text));
  const Version version(fields.at(2));
  if (question == "order") return truth(Version(text) < version) + truth(Version(text) == version);
  if (question == "marker") return truth(evaluate_marker(text, {fields.at(3), version}));
  const auto meaning =
      question == "series" ? VersionRange::Short::series : VersionRange::Short::padded;
  return truth(VersionRange(text, meaning).accepts(version));
}

}  // namespace
}  // namespace gpuenv

int main() try {
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::cout << gpuenv::answer(gpuenv::split(line, '|')) << '\n';
    } catch (const gpuenv::Error&) {
      std::cout << "invalid\n";
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
