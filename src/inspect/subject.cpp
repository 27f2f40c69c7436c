#include "inspect/subject.hpp"

#include "inspect/rules.hpp"

namespace gpuenv {
namespace {

// From a line such as "cuda: Optional[str] = '12.8'". The value may go on: '6.2.41133-dd7f95766'.
Version assigned_version(std::string_view text, const std::string& variable) {
  for (const std::string& line : split(text, '\n')) {
    const size_t quote = line.find_first_of("'\"");
    if (quote == std::string::npos || line.substr(0, line.find_first_of(" :=")) != variable)
      continue;
    const std::string value = line.substr(quote + 1);
    return Version::parse(value.substr(0, value.find_first_not_of("0123456789.")))
        .value_or(Version())
        .head(2);
  }
  return {};
}

}  // namespace

void Subject::add(Reading reading) {
  if (reading.library) libraries.push_back(std::move(*reading.library));
  if (reading.unreadable) unreadable.push_back(std::move(*reading.unreadable));
}

void Subject::add_metadata(std::string_view text) {
  requirements = metadata_values(text, "Requires-Dist");
}

void Subject::add_record(const std::string& record, std::string_view text) {
  const PackageRule& rule =
      *std::ranges::find(inspect_rules().packages, record, &PackageRule::record);
  for (const auto& [family, variable] : rule.keys) {
    const Version found = assigned_version(text, variable);
    if (found.part(0) > 0) built[family] = found;
  }
  if (!built.contains("cuda")) return;
  hidden_components = rule.also;
  for (std::string soname : rule.sonames) {
    for (const auto& [family, number] : built)
      soname = replace_all(soname, "{" + family + "}", number.head(1).text());
    if (!contains(soname, "{")) hidden_sonames.push_back(soname);
  }
}

bool is_record(std::string_view path) {
  return has(inspect_rules().packages, path, &PackageRule::record);
}

Strings metadata_values(std::string_view text, std::string_view key) {
  Strings values;
  const std::string start = lower(key) + ":";
  for (const std::string& line :
       split(text.substr(0, std::min(text.find("\n\n"), text.find("\r\n\r\n"))), '\n')) {
    if (lower(line.substr(0, start.size())) == start)
      values.emplace_back(trim(std::string_view(line).substr(start.size())));
  }
  return values;
}

}  // namespace gpuenv
