#include "inspect/rules.hpp"

#include <fnmatch.h>

namespace gpuenv {
namespace {

VendorRule read_vendor(const JsonIn& json) {
  json.allow_keys({"toolkit", "libraries", "numbered", "runtime", "drivers", "folders", "source"});
  return {json["toolkit"].text(), json.texts("libraries"), json.texts("numbered"),
          json["runtime"].text(), json.texts("drivers"),   json.texts("folders")};
}

FrameworkRule read_framework(const JsonIn& json) {
  json.allow_keys({"name", "libraries", "symbols", "stable_symbols", "source"});
  return {json["name"].text(), json.texts("libraries"), json.texts("symbols"),
          json.texts("stable_symbols")};
}

PackageRule read_package(const JsonIn& json) {
  json.allow_keys({"record", "keys", "sonames", "also", "note", "source"});
  PackageRule rule{json["record"].text(), {}, json.texts("sonames"), json.texts("also")};
  for (const auto& [family, key] : json.members("keys")) rule.keys[family] = key.text();
  return rule;
}

AlternativeRule read_alternative(const JsonIn& json) {
  json.allow_keys({"start", "toolkit", "major_digits", "source"});
  return {json["start"].text(), json.text("toolkit"), json.number("major_digits")};
}

PartRule read_part(const JsonIn& json) {
  json.allow_keys({"distributions", "framework", "files", "source"});
  return {json.texts("distributions"), json["framework"].text(), json.texts("files")};
}

InspectRules read_rules(const DataFile& file) {
  const JsonIn json = JsonIn::parse(file.text, file.origin, "bad_data");
  json.allow_keys({"schema", "vendors", "system", "on_request", "ptx", "frameworks", "packages",
                   "alternatives", "parts"});
  InspectRules rules{.vendors = json.list("vendors", read_vendor),
                     .system = json.texts("system"),
                     .on_request = json.texts("on_request"),
                     .frameworks = json.list("frameworks", read_framework),
                     .packages = json.list("packages", read_package),
                     .alternatives = json.list("alternatives", read_alternative),
                     .parts = json.list("parts", read_part)};
  for (const auto& [isa, cuda] : json.members("ptx"))
    rules.cuda_of_ptx[Version(isa)] = cuda.version();
  return rules;
}

}  // namespace

const VendorRule* InspectRules::vendor_of(std::string_view file_name) const {
  for (const VendorRule& vendor : vendors) {
    if (starts_with_any(file_name, vendor.libraries) && contains(file_name, ".so")) return &vendor;
  }
  return nullptr;
}

const InspectRules& inspect_rules() {
  static const InspectRules rules = read_rules(inspect_data().front());
  return rules;
}

bool starts_with_any(std::string_view text, const Strings& starts) {
  return std::ranges::any_of(starts, [&](const auto& start) { return text.starts_with(start); });
}

bool matches_any_glob(const std::string& text, const Strings& globs) {
  return std::ranges::any_of(
      globs, [&](const std::string& glob) { return fnmatch(glob.c_str(), text.c_str(), 0) == 0; });
}

}  // namespace gpuenv
