#include "inspect/library.hpp"

#include <elf.h>
#include <fmt/core.h>

#include "inspect/names.hpp"
#include "inspect/rules.hpp"
#include "loader/gpu_code.hpp"
#include "loader/image_reader.hpp"

namespace gpuenv {
namespace {

// What is kept of one file's names: its soname, its search path and what it links.
constexpr size_t most_kept_bytes = size_t{128} << 10U;

Version dotted(unsigned number, unsigned base) {
  return Version(fmt::format("{}.{}", number / base, number % base));
}

bool named_as_library(std::string_view path) {
  const size_t at = path.rfind(".so");
  return at != std::string::npos &&
         path.find_first_not_of("0123456789.", at + 3) == std::string::npos;
}

std::string arch_of(std::uint16_t machine) {
  if (machine == EM_X86_64) return "x86_64";
  if (machine == EM_AARCH64) return "aarch64";
  return machine == EM_PPC64 ? "ppc64le" : fmt::format("machine-{}", machine);
}

bool is_damage(std::string_view defect) {
  return !starts_with_any(defect, {"it is a 32-bit", "it is for ", "it is neither"});
}

size_t kept_bytes(const Image& image) {
  size_t size = image.soname.size() + image.runpath.value_or(image.written_rpath).size();
  for (const std::string_view name : image.needed) size += name.size();
  return size;
}

void add_links(Library& library, const Image& image) {
  library.soname = image.soname;
  library.needed = {image.needed.begin(), image.needed.end()};
  library.search_path = split(image.runpath.value_or(image.written_rpath), ':');
  for (const auto& [index, need] : image.version_needs) {
    if (need.weak || !need.version.starts_with("GLIBC_")) continue;
    library.glibc =
        std::max(library.glibc, Version::parse(need.version.substr(6)).value_or(Version()));
  }
  const InspectRules& rules = inspect_rules();
  library.vendor = rules.vendor_of(library.file_name()) != nullptr;
  for (const VendorRule& vendor : rules.vendors) {
    library.vendor = library.vendor || matches_any_glob(library.path, vendor.folders);
    for (const std::string& name : library.needed) {
      library.driver = library.driver || has(vendor.drivers, name);
      if (rules.vendor_of(name) != &vendor) continue;
      library.toolkit = vendor.toolkit;
      library.toolkit_version = std::max(library.toolkit_version, toolkit_in_soname(name));
    }
  }
}

Version cuda_of(const GpuCode& code) {
  if (code.compiler != 0) return dotted(code.compiler, 100);
  unsigned isa = 0;
  for (const Fatbin& fatbin : code.fatbins) {
    for (const auto& entry : fatbin.ptx) isa = std::max(isa, entry.second);
  }
  const auto found = inspect_rules().cuda_of_ptx.find(dotted(isa, 100));
  return found == inspect_rules().cuda_of_ptx.end() ? Version() : found->second;
}

void add_code(Library& library, const GpuCode& code) {
  Targets& targets = library.targets;
  for (const auto& [target, count] : code.native_entries)
    library.sass_entries[targets.sass.emplace_back(dotted(target, 10))] = count;
  for (const auto& [target, count] : code.ptx_entries)
    library.ptx_entries[targets.ptx.emplace_back(dotted(target, 10))] = count;
  targets.gfx = {code.gfx.begin(), code.gfx.end()};
  std::ranges::stable_sort(targets.gfx, {}, &std::string::size);
  library.code_size = code.size;
  if (!code.gfx.empty()) library.toolkit = "rocm";
  if (code.fatbins.empty()) return;
  library.toolkit = "cuda";
  // Code from an older toolkit may be linked in; the loader goes by the sonames.
  const Version built = cuda_of(code);
  if (!library.toolkit_version.known() || built.in_series(library.toolkit_version))
    library.toolkit_version = built;
}

void add_opened(Library& library, const Strings& names) {
  for (const std::string& name : names) {
    if (inspect_rules().vendor_of(name) == nullptr) {
      library.driver = true;
    } else if (!has(library.needed, name)) {
      library.opens.push_back(name);
    }
  }
}

}  // namespace

Targets Library::usable_targets() const {
  // A vendor's library keeps each architecture in fatbins of its own, and picks among them.
  if (vendor) return targets;
  unsigned commonest = 0;
  for (const auto* counts : {&sass_entries, &ptx_entries}) {
    for (const auto& entry : *counts) commonest = std::max(commonest, entry.second);
  }
  Targets usable = targets;
  std::erase_if(usable.sass, [&](const Version& v) { return sass_entries.at(v) * 10 < commonest; });
  std::erase_if(usable.ptx, [&](const Version& v) { return ptx_entries.at(v) * 10 < commonest; });
  return usable;
}

bool Library::answers_to(const std::string& name) const {
  const std::string own = file_name();
  return name == own || (name == soname && own.starts_with(name));
}

bool may_be_elf(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return named_as_library(name) ||
         (!name.empty() && (!contains(name, ".") || contains(path, "bin/")));
}

Reading read_library(const Input& file, const std::string& path) {
  const auto refuse = [&](std::string_view reason, bool damaged) {
    return Reading{.unreadable = Unreadable{path, std::string(reason), damaged}};
  };
  Library library{.path = path};
  std::deque<std::string> copies;
  const Image image = read_image(file, copies);
  if (!copies.front().starts_with(ELFMAG))
    return named_as_library(path) ? refuse(image.defect, false) : Reading();
  if (!image.defect.empty()) return refuse(image.defect, is_damage(image.defect));
  if (kept_bytes(image) > most_kept_bytes)
    return refuse("the names of what it links take more than 128 KiB", true);
  const Sections sections(file);
  if (sections.cut_short()) return refuse("it is cut short", true);
  library.arch = arch_of(image.machine);
  add_links(library, image);
  library.binding = binding_of(library.needed, file, sections.find(".dynsym"), image.strings);
  copies.clear();  // Nothing below looks at the image, whose names may be large.
  if (!library.vendor) add_opened(library, gpu_names_in(file, sections.find(".rodata")));
  const GpuCode code = read_gpu_code(file);
  if (code.damaged)
    return refuse("its GPU code is damaged, or has more parts than gpuenv reads", true);
  add_code(library, code);
  return {.library = std::move(library)};
}

}  // namespace gpuenv
