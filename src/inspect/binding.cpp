#include "inspect/binding.hpp"

#include <deque>

#include "inspect/rules.hpp"
#include "loader/image.hpp"
#include "loader/mapped_file.hpp"

namespace gpuenv {
namespace {

// Libraries whose symbols can be looked up.
class Definitions {
 public:
  void add(const fs::path& path) {
    images_.push_back(parse_image(files_.emplace_back(path).bytes()));
  }

  void add_folder(const fs::path& folder) {
    for (const std::string& name : list_folder(folder)) {
      if (contains(name, ".so")) add(folder / name);
    }
  }

  [[nodiscard]] bool empty() const { return images_.empty(); }
  [[nodiscard]] bool has_symbol(const Import& wanted) const {
    return std::ranges::any_of(images_, [&](const Image& image) {
      return image.defect.empty() && defines(image, wanted.name, wanted.need.version);
    });
  }

 private:
  std::deque<MappedFile> files_;
  std::vector<Image> images_;
};

}  // namespace

std::optional<MissingSymbols> missing_symbols(const Subject& package, const fs::path& site) {
  const auto size_of = [&](const Library& library) {
    std::error_code absent;
    return library.binding.framework.empty() ? 0 : fs::file_size(site / library.path, absent);
  };
  const auto largest = std::ranges::max_element(package.libraries, {}, size_of);
  if (largest == package.libraries.end() || largest->binding.framework.empty()) return std::nullopt;
  MissingSymbols missing{largest->binding.framework, largest->path};
  if (largest->path.starts_with(missing.framework + "/")) return std::nullopt;
  Definitions definitions;
  for (const char* folder : {"", "lib", "python"})
    definitions.add_folder(site / missing.framework / folder);
  if (definitions.empty()) return std::nullopt;
  for (const Library& library : package.libraries) definitions.add(site / library.path);

  const auto& rules = inspect_rules().frameworks;
  const FrameworkRule& rule = *std::ranges::find(rules, missing.framework, &FrameworkRule::name);
  const MappedFile file(site / largest->path);
  for (const Import& wanted : imports_of(parse_image(file.bytes()))) {
    const bool its = starts_with_any(wanted.name, rule.symbols) ||
                     starts_with_any(wanted.name, rule.stable_symbols);
    if (its && !definitions.has_symbol(wanted)) missing.symbols.emplace_back(wanted.name);
  }
  return missing.symbols.empty() ? std::nullopt : std::optional(std::move(missing));
}

}  // namespace gpuenv
