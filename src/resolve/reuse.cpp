#include "resolve/reuse.hpp"

namespace gpuenv {
namespace {

std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/')); }
std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool lie_together(const FoundFile& a, const FoundFile& b) {
  return folder_of(a.path) == folder_of(b.path) || (!a.toolkit.empty() && a.toolkit == b.toolkit);
}

// Whether the catalog knows this library's full file name, such as libcublas.so.10.2.1.243, as part
// of that CUDA release. NVIDIA's 10.1 packages put cuBLAS outside the toolkit's folder.
bool catalogued_for(const FoundFile& file, const Version& cuda, const Catalog& catalog) {
  if (file.version.size() < 3) return false;
  return std::ranges::any_of(catalog.bundles, [&](const Bundle& bundle) {
    return bundle.family == "cuda" && cuda.in_series(bundle.cuda) &&
           std::ranges::any_of(bundle.archives, [&](const Archive& archive) {
             return std::ranges::any_of(archive.parts, [&](const Part& part) {
               return part.component == file.component && part.version == file.version;
             });
           });
  });
}

// Libraries in one folder whose names differ only in the version: which belongs to the anchor?
bool same_release(const FoundFile& file, const FoundFile& anchor, const Demand& demand,
                  const Catalog& catalog) {
  if (demand.family == "rocm") return lie_together(file, anchor);
  if (demand.family != "cuda") return lie_together(file, anchor) && file.version == anchor.version;
  if (catalogued_for(file, anchor.version, catalog)) return true;
  const bool of_another = std::ranges::any_of(catalog.toolkits, [&](const ToolkitRule& toolkit) {
    return catalogued_for(file, toolkit.cuda, catalog) &&
           toolkit.cuda.part(0) != anchor.version.part(0);
  });
  return lie_together(file, anchor) && !of_another &&
         (file.component != anchor.component || file.path == anchor.path);
}

SystemFamily gather(const FoundFile& anchor, const Demand& demand, const Site& site,
                    const Catalog& catalog) {
  SystemFamily family{anchor.version, anchor.cuda};
  std::vector<FoundFile> files = site.libraries;
  std::stable_partition(files.begin(), files.end(),
                        [&](const FoundFile& file) { return lie_together(file, anchor); });
  for (const FoundFile& file : files) {
    const bool repeated = std::ranges::any_of(family.files, [&](const FoundFile& kept) {
      return name_of(kept.path) == name_of(file.path) ||
             (!file.soname.empty() && kept.soname == file.soname);
    });
    if (!repeated && wants(demand, file.component) && same_release(file, anchor, demand, catalog)) {
      family.files.push_back(file);
    }
  }
  return family;
}

// Whether it has every sub-library that the catalog's releases of the same major all have. cuDNN
// opens without them, and aborts at the first call.
bool complete(const SystemFamily& found, const Demand& demand, const Catalog& catalog) {
  const auto present = [&](const std::string& soname) {
    return has(found.files, soname, &FoundFile::soname);
  };
  if (!std::ranges::all_of(demand.sonames, present)) return false;
  if (demand.family == "cuda") return true;
  bool compared = false;
  for (const Bundle& bundle : catalog.bundles) {
    if (bundle.family != demand.family || bundle.version.part(0) != found.version.part(0)) continue;
    if (std::ranges::all_of(bundle.archives.front().parts.front().sonames, present)) return true;
    compared = true;
  }
  return !compared;
}

}  // namespace

std::vector<SystemFamily> system_families(const Demand& demand, const Site& site,
                                          const Catalog& catalog) {
  const std::string anchor_component = catalog.family(demand.family)->anchor;
  std::vector<SystemFamily> families;
  for (const FoundFile& anchor : site.libraries) {
    if (anchor.component != anchor_component || anchor.version.size() < 2) continue;
    const bool main_library = anchor.soname.empty() || !contains(anchor.soname, "_");
    if (!main_library || !demand.range.accepts(anchor.version)) continue;
    SystemFamily family = gather(anchor, demand, site, catalog);
    if (complete(family, demand, catalog)) families.push_back(std::move(family));
  }
  return families;
}

}  // namespace gpuenv
