#include "resolve/borrow.hpp"

#include "resolve/claim.hpp"

namespace gpuenv {
namespace {

bool suits(const Build& build, const std::string& family, const Lender& lender) {
  const auto version = lender.versions.find(family);
  const Need* need = need_of(build, family);
  return version != lender.versions.end() &&
         (need == nullptr || takes_brought(need->range, version->second));
}

// A row tells only components. Its toolkit's release then fixes their sonames; a library's soname
// ends in its major.
const Borrowed* file_for(const std::string& soname, const Build& build, const Lender& lender,
                         const Catalog& catalog) {
  const Component& component = *catalog.component_of(soname);
  if (!suits(build, component.family, lender)) return nullptr;
  const bool implied = catalog.family(component.family)->role == Family::Role::toolkit ||
                       soname.ends_with("." + lender.versions.at(component.family).head(1).text());
  const auto found = std::ranges::find_if(lender.files, [&](const Borrowed& file) {
    return file.soname.empty() ? implied && file.component == component.name
                               : file.soname == soname;
  });
  return found == lender.files.end() ? nullptr : &*found;
}

}  // namespace

Lender lender_of(const Pick& pick, const Catalog& catalog) {
  Lender lender;
  if (!pick.build->lends) return lender;
  for (const Need& need : pick.build->needs) lender.versions[need.family] = need.tested;
  const Version& toolkit = toolkit_need(*pick.build)->tested;
  for (const Component& component : catalog.components) {
    const std::string folder = wheel_folder_of(component, toolkit);
    if (!folder.empty() && lender.versions.contains(component.family))
      lender.files.push_back({component.name, pick.framework->name, folder});
  }
  return lender;
}

std::vector<Borrowed> loans_for(const Build& build, const Strings& on_demand, const Lender& lender,
                                const Catalog& catalog) {
  const Need* toolkit = toolkit_need(build);
  if (toolkit == nullptr || !suits(build, toolkit->family, lender)) return {};
  std::vector<Borrowed> loans;
  Strings components = on_demand;
  for (const std::string& soname : build.sonames) {
    const Component& component = *catalog.component_of(soname);
    if (const Borrowed* file = file_for(soname, build, lender, catalog)) {
      loans.emplace_back(*file).soname = soname;
      add_once(components, component.name);
    } else if (component.family == toolkit->family) {
      return {};
    }
  }
  for (size_t i = 0; i < components.size(); ++i) {
    const Component* component = catalog.component(components[i]);
    const auto file = std::ranges::find(lender.files, components[i], &Borrowed::component);
    if (file == lender.files.end() || !suits(build, component->family, lender)) continue;
    if (!has(loans, component->name, &Borrowed::component)) loans.push_back(*file);
    for (const std::string& name : component->needs) add_once(components, name);
  }
  return loans;
}

}  // namespace gpuenv
