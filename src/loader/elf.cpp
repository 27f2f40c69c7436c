#include "loader/elf.hpp"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include <cstring>
#include <memory>

#include "base/error.hpp"

namespace gpuenv {
namespace {

std::string arch_name(const GElf_Ehdr& header) {
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return "";
  if (header.e_machine == EM_X86_64) return "x86_64";
  return header.e_machine == EM_AARCH64 ? "aarch64" : "";
}

std::vector<GElf_Phdr> program_headers(Elf* elf) {
  std::vector<GElf_Phdr> headers;
  GElf_Phdr header{};
  while (gelf_getphdr(elf, static_cast<int>(headers.size()), &header) != nullptr) {
    headers.push_back(header);
  }
  return headers;
}

std::vector<GElf_Dyn> dynamic_entries(Elf* elf, const std::vector<GElf_Phdr>& headers) {
  std::vector<GElf_Dyn> entries;
  const auto dynamic = std::ranges::find(headers, PT_DYNAMIC, &GElf_Phdr::p_type);
  if (dynamic == headers.end()) return entries;
  Elf_Data* data = elf_getdata_rawchunk(elf, static_cast<std::int64_t>(dynamic->p_offset),
                                        dynamic->p_filesz, ELF_T_DYN);
  GElf_Dyn entry{};
  while (gelf_getdyn(data, static_cast<int>(entries.size()), &entry) != nullptr &&
         entry.d_tag != DT_NULL) {
    entries.push_back(entry);
  }
  return entries;
}

// The file's bytes from a virtual address to the end of its segment.
std::string_view bytes_at(std::string_view file, const std::vector<GElf_Phdr>& headers,
                          GElf_Addr address) {
  for (const GElf_Phdr& header : headers) {
    const GElf_Addr within = address - header.p_vaddr;
    if (header.p_type == PT_LOAD && address >= header.p_vaddr && within < header.p_filesz) {
      return file.substr(header.p_offset + within, header.p_filesz - within);
    }
  }
  return {};
}

std::string string_at(std::string_view table, size_t offset) {
  if (offset >= table.size()) return "";
  return {table.data() + offset, ::strnlen(table.data() + offset, table.size() - offset)};
}

}  // namespace

std::optional<ElfFacts> read_elf(const fs::path& path) {
  static const bool ready = elf_version(EV_CURRENT) != EV_NONE;
  const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!ready || !fd) return std::nullopt;
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(fd.get(), ELF_C_READ_MMAP, nullptr),
                                                elf_end);
  GElf_Ehdr header{};
  if (!elf || gelf_getehdr(elf.get(), &header) == nullptr) return std::nullopt;
  size_t size = 0;
  const char* start = elf_rawfile(elf.get(), &size);
  const std::vector<GElf_Phdr> headers = program_headers(elf.get());
  const bool cut = std::ranges::any_of(headers, [&](const GElf_Phdr& segment) {
    return segment.p_type == PT_LOAD &&
           (segment.p_offset > size || segment.p_filesz > size - segment.p_offset);
  });
  if (start == nullptr || headers.empty() || cut) return std::nullopt;

  const std::vector<GElf_Dyn> entries = dynamic_entries(elf.get(), headers);
  std::string_view strings;
  for (const GElf_Dyn& entry : entries) {
    if (entry.d_tag == DT_STRTAB) strings = bytes_at({start, size}, headers, entry.d_un.d_ptr);
  }
  ElfFacts facts{.arch = arch_name(header)};
  for (const GElf_Dyn& entry : entries) {
    if (entry.d_tag == DT_SONAME) facts.soname = string_at(strings, entry.d_un.d_val);
    if (entry.d_tag == DT_NEEDED) facts.needed.push_back(string_at(strings, entry.d_un.d_val));
    if (entry.d_tag == DT_RPATH && entry.d_un.d_val < strings.size()) {
      facts.rpath = string_at(strings, entry.d_un.d_val);
      facts.rpath_offset = static_cast<size_t>(strings.data() - start) + entry.d_un.d_val;
    }
  }
  return facts;
}

bool overwrite_rpath(const fs::path& path, const std::string& rpath) {
  const auto facts = read_elf(path);
  if (!facts || facts->rpath.size() < rpath.size()) return false;
  const Fd fd(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!fd || ::pwrite(fd.get(), rpath.c_str(), rpath.size() + 1,
                      static_cast<off_t>(facts->rpath_offset)) < 0) {
    throw os_failure(errno, "write " + path.string());
  }
  return true;
}

}  // namespace gpuenv
