#include "resolve/build_tag.hpp"

#include <fmt/core.h>

#include <cctype>

#include "resolve/pick.hpp"

namespace gpuenv {
namespace {

bool digit_at(std::string_view text, size_t index) {
  return index < text.size() && std::isdigit(static_cast<unsigned char>(text[index])) != 0;
}

bool is_numbered(std::string_view tag, std::string_view word) {
  return tag.starts_with(word) && digit_at(tag, word.size());
}

// What an index's address says.
struct Index {
  std::string place;
  Strings elements;  // Of its path, in lower case.
  std::string tag;   // Such as "cu118" or "cpu".
  Strings only_for;  // The packages that its path names. If there are none, it serves any.
};

Index read_index(const PipIndex& source, const Strings& names) {
  std::string path = replace_all(lower(source.url.substr(0, source.url.find('?'))), "%2b", "+");
  if (const size_t scheme = path.find("://"); scheme != std::string::npos)
    path.erase(0, path.find('/', scheme + 3));
  Index index{.place = source.place, .elements = split(path, '/')};
  std::erase(index.elements, "");
  if (!source.only_for.empty()) index.only_for.push_back(source.only_for);
  for (const std::string& element : index.elements) {
    if (has(names, package_name(element))) index.only_for.push_back(package_name(element));
    if (is_hardware_tag(element) && !contains(element, "_")) index.tag = element;
    // A page such as torch-2.1.0+cu118.html holds what is built on that wheel.
    const std::string tail = element.substr(element.find('+') + 1);
    if (tail.ends_with(".html") && is_hardware_tag(tail) && !tail.starts_with("cpu"))
      index.tag = tail.substr(0, tail.size() - 5);
  }
  return index;
}

// Whether its builds are those of indexes like PyTorch's, which has one for each tag.
bool is_built_by_tag(const Framework& framework) {
  return std::ranges::any_of(framework.builds, [](const Build& build) {
    return build.package.empty() && is_numbered(build.variant, "cu");
  });
}

// The build of the framework that an index holds, which the catalog may not know; or nothing.
std::string variant_at(const Index& index, const Framework& framework) {
  Strings names = framework.aliases;
  names.push_back(framework.name);
  const auto is_own = [&](const std::string& name) {
    return has(names, name) || has(framework.distributions, name);
  };
  if (!index.only_for.empty() && std::ranges::none_of(index.only_for, is_own)) return "";
  if (!index.tag.empty()) {
    const bool served =
        has(framework.builds, index.tag, &Build::variant) || is_built_by_tag(framework);
    return served ? index.tag : "";
  }
  // A feed of one project's own, such as onnxruntime-cuda-12.
  for (const std::string& element : index.elements) {
    for (const std::string& name : names) {
      if (!element.starts_with(name + "-")) continue;
      std::string variant = replace_all(element.substr(name.size()), "-", "");
      if (!variant.empty() && has(framework.builds, variant, &Build::variant)) return variant;
    }
  }
  return "";
}

// Whether a release that the requirement takes has this build. For one that has no row, such as a
// nightly, its series answers.
bool has_release(const Requirement& requirement, const Framework& framework,
                 const std::string& variant) {
  if (variant.starts_with("cpu")) return true;
  const Version series = requirement.range.pinned().head(2);
  for (const bool by_series : {false, true}) {
    const auto fits = [&](const Version& release) {
      return by_series ? series.known() && release.in_series(series)
                       : requirement.range.accepts(release);
    };
    Strings variants;
    for (const Build& build : framework.builds) {
      if (std::ranges::any_of(build.releases, fits)) variants.push_back(build.variant);
    }
    if (!variants.empty()) return has(variants, variant);
  }
  return has(framework.builds, variant, &Build::variant);
}

class Chooser {
 public:
  Chooser(const Requirements& requirements, const PipFiles& files, const Strings& names,
          const Catalog& catalog)
      : requirements_(requirements),
        catalog_(catalog),
        is_only_source_(!files.has_default_index && files.indexes.size() == 1) {
    for (const PipIndex& index : files.indexes) indexes_.push_back(read_index(index, names));
  }

  // Of several builds of one release, pip takes the one whose tag sorts last.
  std::string choose(const Requirement& requirement, std::vector<RequestWarning>& warnings) const {
    const Framework& framework = *catalog_.framework(requirement.name);
    std::string best;
    std::string place;
    std::optional<RequestWarning> unused;
    for (const Index& index : indexes_) {
      const std::string variant = variant_at(index, framework);
      if (variant.empty()) continue;
      if (!binds(index, requirement, variant)) {
        unused = {"index_unused",
                  fmt::format("{}: the index is for {} builds, which do not fit what is asked for, "
                              "so it does not choose the build of {}",
                              index.place, variant, to_text(requirement))};
      } else if (variant > best) {
        best = variant;
        place = index.place;
      }
    }
    if (best.starts_with("cpu")) throw cpu_build_error(requirement).within(place);
    if (best.empty() && unused) warnings.push_back(*unused);
    return best;
  }

 private:
  [[nodiscard]] bool binds(const Index& index, const Requirement& requirement,
                           const std::string& variant) const {
    const Framework& framework = *catalog_.framework(requirement.name);
    if (is_only_source_ && (has(framework.builds, variant, &Build::variant) || !is_known(variant)))
      return true;
    if (!has_release(requirement, framework, variant)) return false;
    // A loose requirement follows the others, so the index must serve those too.
    return requirement.range.pinned().known() ||
           std::ranges::all_of(requirements_, [&](const Requirement& other) {
             const Framework& its = *catalog_.framework(other.name);
             if (variant_at(index, its) != variant || !has(its.builds, variant, &Build::variant))
               return true;
             return other.variant.empty() ? has_release(other, its, variant)
                                          : other.variant == variant;
           });
  }

  [[nodiscard]] bool is_known(const std::string& variant) const {
    return std::ranges::any_of(catalog_.frameworks, [&](const Framework& framework) {
      return has(framework.builds, variant, &Build::variant);
    });
  }

  const Requirements& requirements_;
  const Catalog& catalog_;
  bool is_only_source_;
  std::vector<Index> indexes_;
};

}  // namespace

bool is_hardware_tag(std::string_view tag) {
  const std::string_view word = tag.substr(0, tag.find_first_of(".-_"));
  return word == "cpu" || word == "xpu" || is_numbered(tag, "cu") || is_numbered(tag, "cuda") ||
         is_numbered(tag, "rocm");
}

Version torch_named_in(std::string_view text) {
  const std::string tag = replace_all(lower(text), "%2b", "+");
  const auto number_after = [&](size_t at) {
    return tag.substr(at, tag.find_first_not_of("0123456789.", at) - at);
  };
  if (const size_t at = tag.find("+pt"); at != std::string::npos && digit_at(tag, at + 4))
    return Version::parse(number_after(at + 3).insert(1, ".")).value_or(Version());
  const size_t page = tag.ends_with(".html") ? tag.rfind("/torch-") : std::string::npos;
  const size_t word = contains(tag, "+") ? tag.find("torch", tag.rfind('+')) : std::string::npos;
  if (page == std::string::npos && word == std::string::npos) return {};
  const Version version =
      Version::parse(number_after(page != std::string::npos ? page + 7 : word + 5))
          .value_or(Version());
  return version.size() < 2 ? Version() : version.head(2);
}

std::string variant_in_tag(std::string_view tag, const Framework& framework) {
  std::string found;
  for (const Build& build : framework.builds) {
    const size_t start = tag.find(build.variant);
    if (build.variant.size() <= found.size() || start == std::string_view::npos) continue;
    const std::string_view rest = tag.substr(start + build.variant.size());
    // cu11 is not in cu118, nor rocm6.2 in rocm6.2.4.
    if (!digit_at(rest, 0) && !is_numbered(rest, ".")) found = build.variant;
  }
  return found;
}

std::vector<RequestWarning> choose_builds_by_toolkit(Requirements& requirements,
                                                     const Version& cuda, const Catalog& catalog) {
  std::vector<RequestWarning> warnings;
  for (Requirement& requirement : requirements) {
    const Framework& framework = *catalog.framework(requirement.name);
    if (!cuda.known() || !requirement.variant.empty() || !stands_alone(framework)) continue;
    Picks picks = picks_within(requirement, framework);
    const bool known = !picks.empty();
    std::erase_if(picks, [&](const Pick& pick) {
      const Need* need = need_of(*pick.build, "cuda");
      return need == nullptr || !(need->tested.in_series(cuda) || need->range.accepts(cuda));
    });
    if (picks.empty()) {
      if (!known) continue;
      warnings.push_back(
          {"toolkit_unused",
           fmt::format("no wheel of {} is for CUDA {}, so the plan takes another build",
                       to_text(requirement), cuda.text())});
    } else if (!picks.front().build->variant.empty()) {
      requirement.variant = picks.front().build->variant;
    } else if (!requirement.range.pinned().known()) {
      requirement.range.narrow(VersionRange(
          fmt::format(">={},<={}", picks.back().release.text(), picks.front().release.text())));
    }
  }
  return warnings;
}

void keep_default_builds(Requirements& requirements, const Catalog& catalog) {
  for (Requirement& requirement : requirements) {
    if (!requirement.variant.empty() || !requirement.package.empty()) continue;
    for (const Pick& pick : picks_within(requirement, *catalog.framework(requirement.name))) {
      if (pick.build->is_default && pick.build->own_libraries && requirement.range.pinned().known())
        requirement.variant = pick.build->variant;
    }
  }
}

std::vector<RequestWarning> choose_builds_by_index(Requirements& requirements,
                                                   const PipFiles& files, const Strings& names,
                                                   const Catalog& catalog) {
  std::vector<RequestWarning> warnings;
  for (const PipIndex& source : files.indexes) {
    const Index index = read_index(source, {});
    if (index.tag.empty() && !index.elements.empty() && contains(index.elements.back(), "${")) {
      warnings.push_back({"index_unused", source.place +
                                              ": the index's address ends in a variable, "
                                              "so it does not choose a build"});
    }
  }
  const Requirements asked = requirements;
  const Chooser chooser(asked, files, names, catalog);
  for (Requirement& requirement : requirements) {
    if (requirement.variant.empty()) requirement.variant = chooser.choose(requirement, warnings);
  }
  return warnings;
}

}  // namespace gpuenv
