#include "prefix/library_names.hpp"

namespace gpuenv {

Strings library_names(const std::string& soname) {
  return {soname, soname.substr(0, soname.find(".so")) + ".so"};
}

std::map<fs::path, std::string> missing_release_names(const fs::path& generation,
                                                      const Lock& lock) {
  const auto locked = lock.versions.find("cudnn");
  if (locked == lock.versions.end() || locked->second.part(0) < 9) return {};
  const Version& release = locked->second;
  const std::string suffix = ".so." + release.head(1).text();
  std::map<fs::path, std::string> links;
  const fs::path folder = "lib";
  for (const std::string& soname : list_folder(generation / folder)) {
    if (!soname.starts_with("libcudnn") || !soname.ends_with(suffix)) continue;
    for (const size_t parts : {size_t{2}, size_t{3}}) {
      const fs::path link =
          folder / (soname.substr(0, soname.find(".so")) + ".so." + release.head(parts).text());
      if (!name_taken(generation / link)) links.emplace(link, soname);
    }
  }
  return links;
}

}  // namespace gpuenv
