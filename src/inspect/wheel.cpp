#include "inspect/wheel.hpp"

#include "inspect/zip_reader.hpp"
#include "sys/parallel.hpp"

namespace gpuenv {
namespace {

// Each takes memory for one file's names and its decoder's saved states.
constexpr unsigned most_inflaters = 4;
constexpr std::uint64_t most_text_bytes = std::uint64_t{1} << 20U;

bool is_metadata(std::string_view name) {
  return name.ends_with(".dist-info/METADATA") && std::ranges::count(name, '/') == 1;
}

// NAME.data/platlib/x and NAME.data/purelib/x are installed as x.
std::string installed_path(std::string_view name) {
  const size_t slash = name.find('/');
  if (slash == std::string::npos || !name.substr(0, slash).ends_with(".data"))
    return std::string(name);
  const std::string_view rest = name.substr(slash + 1);
  return std::string(rest.starts_with("platlib/") || rest.starts_with("purelib/") ? rest.substr(8)
                                                                                  : name);
}

std::string text_of(const Input& zip, const ZipMember& member) {
  ZipReader reader(zip, member);
  std::string text = copy_of(reader.input(), {0, most_text_bytes});
  reader.verify();
  return text;
}

Reading read_member(const Input& zip, const ZipMember& member) {
  ZipReader reader(zip, member);
  Reading reading = read_library(reader.input(), installed_path(member.name));
  if (reading.library || reading.unreadable) reader.verify();
  if (reading.unreadable && reading.unreadable->damaged)
    throw bad_wheel(member.name + ": " + reading.unreadable->reason);
  return reading;
}

void add_metadata(Subject& subject, const std::string& text) {
  for (const std::string& name : metadata_values(text, "Name")) subject.name = package_name(name);
  for (const std::string& version : metadata_values(text, "Version")) subject.version = version;
  subject.add_metadata(text);
}

}  // namespace

Subject read_wheel(const Input& zip, const std::string& file_name, unsigned threads) {
  Subject subject{.kind = Subject::Kind::wheel, .name = file_name};
  if (const Strings parts = split(file_name, '-');
      parts.size() >= 5 && file_name.ends_with(".whl")) {
    subject.name = package_name(parts[0]);
    subject.version = parts[1];
  }
  std::vector<ZipMember> members = zip_members(zip, [](std::string_view name) {
    return may_be_elf(name) || is_metadata(name) || is_record(installed_path(name));
  });
  // The largest go first, so that the threads end together.
  std::ranges::stable_sort(members, std::greater(), &ZipMember::size);
  std::vector<Reading> readings(members.size());
  for_each_index(members.size(), std::min(threads, most_inflaters),
                 [&](size_t index) { readings[index] = read_member(zip, members[index]); });
  for (Reading& reading : readings) subject.add(std::move(reading));
  std::ranges::sort(subject.libraries, {}, &Library::path);
  for (const ZipMember& member : members) {
    const std::string path = installed_path(member.name);
    if (is_metadata(member.name)) add_metadata(subject, text_of(zip, member));
    if (is_record(path)) subject.add_record(path, text_of(zip, member));
  }
  return subject;
}

}  // namespace gpuenv
