#include "python/borrowing.hpp"

#include "prefix/activation.hpp"
#include "probe/python.hpp"
#include "sys/staging.hpp"

namespace gpuenv {

fs::path lending_folder(const Lock& lock, const fs::path& python, const Environment& environment) {
  for (const fs::path& site : read_python(python, environment).site_folders) {
    if (std::ranges::any_of(lock.borrowed,
                            [&](const Borrowed& file) { return is_folder(site / file.folder); }))
      return site;
  }
  const std::vector<fs::path> own = read_python(python, {}).site_folders;
  return own.empty() ? fs::path() : own.front();
}

std::optional<KeptFile> link_packages(const fs::path& prefix, const fs::path& folder) {
  const fs::path link = packages_link(prefix);
  std::optional<KeptFile> kept;
  if (name_taken(link) && link_target(link).empty())
    kept = {link, set_aside(link, link), "has taken the place of gpuenv's link"};
  const Staging staging(link.parent_path());
  // A relative link survives a move of the prefix.
  const bool inside = lies_within(folder, real_path(prefix));
  make_link(inside ? folder.lexically_relative(real_path(link.parent_path())) : folder,
            staging.path() / link.filename());
  rename_path(staging.path() / link.filename(), link);
  flush_folder(link.parent_path());
  return kept;
}

}  // namespace gpuenv
