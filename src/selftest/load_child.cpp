#include <fmt/core.h>

#include <set>

#include "selftest/load.hpp"
#include "sys/process.hpp"
#include "sys/shared_library.hpp"

namespace gpuenv {
namespace {

void tell_version(const SharedLibrary& library, const VersionCall& call) {
  const char* symbol = call.symbol.c_str();
  int first = 0;
  int second = 0;
  int status = 0;
  if (call.kind == "property") {
    int third = 0;
    status = library.call(symbol, 0, &first);
    library.call(symbol, 1, &second);
    library.call(symbol, 2, &third);
    if (status == 0) tell_parent(fmt::format("version\t{}.{}.{}", first, second, third));
  } else if (call.kind == "pair") {
    status = library.call(symbol, &first, &second);
    if (status == 0) tell_parent(fmt::format("version\t{}.{}", first, second));
  } else if (call.kind == "cuda_int") {
    status = library.call(symbol, &first);
    if (status == 0) tell_parent("version\t" + version_from_cuda_int(first).text());
  } else if (call.kind == "nccl_int" || call.kind == "hip_int") {
    status = library.call(symbol, &first);
    const int unit = call.kind == "hip_int" ? 100000 : 100;
    if (status == 0)
      tell_parent(
          fmt::format("version\t{}.{}.{}", first / unit / 100, first / unit % 100, first % unit));
  } else if (call.kind == "api_level") {
    status = library.call(symbol, &first);
    if (status == 0) tell_parent(fmt::format("api_level\t{}", first));
  }
  if (status != 0) tell_parent(fmt::format("status\t{}", status));
}

}  // namespace

void load_in_child(const std::string& soname, const VersionCall& call) {
  const SharedLibrary library(soname);
  if (!library) return tell_parent("error\t" + printable(library.error()));
  tell_parent("file\t" + library.file().string());
  tell_version(library, call);
  std::set<std::string> mapped;
  for (const std::string& line : split(read_file("/proc/self/maps"), '\n')) {
    if (const size_t slash = line.find('/'); slash != std::string::npos)
      mapped.insert(line.substr(slash));
  }
  for (const std::string& path : mapped) tell_parent("mapped\t" + path);
}

}  // namespace gpuenv
