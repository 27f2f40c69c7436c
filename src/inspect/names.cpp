#include "inspect/names.hpp"

#include <elf.h>

#include <cctype>
#include <set>

#include "inspect/rules.hpp"

namespace gpuenv {
namespace {

constexpr size_t longest_soname = 64;
constexpr size_t most_names = 256;

// libstdc++ mangles std::string as "Ss" in its old ABI, and within __cxx11 in the new one.
std::string abi_of(const FrameworkRule& rule, const Input& file, Extent symbols,
                   std::string_view names) {
  constexpr size_t step = 4096 * sizeof(Elf64_Sym);
  bool cxx = false;
  bool old_string = false;
  bool stable = false;
  for (; symbols.size > 0 && symbols.offset < file.size; symbols = symbols.from(step)) {
    const std::string table = copy_of(file, symbols.first(step));
    for (size_t at = 0; at < table.size(); at += sizeof(Elf64_Sym)) {
      const auto symbol = bytes::read<Elf64_Sym>(table, at);
      if (symbol.st_shndx != SHN_UNDEF) continue;
      const std::string_view name = bytes::text(bytes::slice(names, symbol.st_name, 1024), 0);
      stable = stable || starts_with_any(name, rule.stable_symbols);
      if (!starts_with_any(name, rule.symbols)) continue;
      if (contains(name, "cxx11")) return "cxx11";
      cxx = true;
      old_string = old_string || contains(name, "RKSs") || contains(name, "ESs");
    }
  }
  if (old_string) return "pre-cxx11";
  return stable && !cxx ? "stable" : "";
}

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-';
}

// The name whose ".so" is at `dot`, if it is the end of a C string.
std::string_view name_around(std::string_view text, size_t dot) {
  const std::string_view tail = text.substr(dot + 3, 16);
  const size_t end = tail.find_first_not_of("0123456789.");
  if (end == std::string::npos || tail[end] != '\0' || tail.substr(0, end).ends_with('.'))
    return {};
  size_t start = dot;
  while (start > 0 && dot - start < longest_soname && is_name_character(text[start - 1])) --start;
  return bytes::from(text.substr(start, dot + 3 + end - start), "lib");
}

bool is_gpu_name(std::string_view name) {
  const InspectRules& rules = inspect_rules();
  return rules.vendor_of(name) != nullptr ||
         std::ranges::any_of(rules.vendors, [&](const auto& v) { return has(v.drivers, name); });
}

}  // namespace

Version toolkit_in_soname(const std::string& soname) {
  const VendorRule* vendor = inspect_rules().vendor_of(soname);
  if (vendor == nullptr || !starts_with_any(soname, vendor->numbered)) return {};
  const Version number = Version::parse(soname.substr(soname.find(".so.") + 4)).value_or(Version());
  // Up to CUDA 10.2, each minor release had sonames of its own.
  return number.head(vendor->toolkit == "cuda" && number.part(0) < 11 ? 2 : 1);
}

Binding binding_of(const Strings& needed, const Input& file, Extent symbols,
                   std::string_view names) {
  for (const FrameworkRule& rule : inspect_rules().frameworks) {
    if (std::ranges::any_of(needed,
                            [&](const auto& n) { return starts_with_any(n, rule.libraries); }))
      return {rule.name, abi_of(rule, file, symbols, names)};
  }
  return {};
}

Strings gpu_names_in(const Input& file, Extent section) {
  constexpr size_t step = size_t{128} << 10U;
  std::set<std::string> names;
  for (; section.size > 0 && section.offset < file.size; section = section.from(step)) {
    const std::string text = copy_of(file, section.first(step + 2 * longest_soname));
    for (size_t at = 0;
         names.size() < most_names && (at = text.find(".so", at)) != std::string::npos; at += 3) {
      const std::string_view name = name_around(text, at);
      if (is_gpu_name(name)) names.emplace(name);
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace gpuenv
