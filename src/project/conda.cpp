// conda's environment.yml and `conda list`, whose packages become their twins on PyPI.

#include <fmt/core.h>
#include <fnmatch.h>
#include <yaml-cpp/yaml.h>

#include "project/formats.hpp"

namespace gpuenv {
namespace {

constexpr size_t most_conda_packages = 100'000;

struct CondaNames {
  std::map<std::string, std::string> twins;  // Where PyPI has another name, or release number.
  Strings unversioned;                       // Twins whose versions are counted differently.
  Strings toolkits;                          // Their version is CUDA's.
  Strings cpu_markers;
  Strings served;  // The plan, or a twin, stands for these.
  Strings native;  // They are no Python packages,
  Strings python;  // but for these.
};

const CondaNames& conda_names() {
  static const CondaNames names = [] {
    const DataFile file = project_data().front();
    const JsonIn json = JsonIn::parse(file.text, file.origin, "bad_data");
    json.allow_keys({"schema", "source", "twins", "unversioned", "toolkits", "cpu_markers",
                     "served", "native", "python"});
    CondaNames read{{},
                    json.texts("unversioned"),
                    json.texts("toolkits"),
                    json.texts("cpu_markers"),
                    json.texts("served"),
                    json.texts("native"),
                    json.texts("python")};
    for (const auto& [name, twin] : json.members("twins")) read.twins[name] = twin.text();
    return read;
  }();
  return names;
}

bool fits_a_glob(const std::string& name, const Strings& globs) {
  return std::ranges::any_of(globs, [&](const std::string& glob) {
    return ::fnmatch(glob.c_str(), name.c_str(), 0) == 0;
  });
}

struct CondaSpec {
  std::string name;
  std::string version;  // With its signs: "=1.2", ">=1,<2".
  std::string build;
};

// "channel::name=1.2=build", "name 1.2 build", "name >= 1.2", "name[version='1.2',build=x]"
CondaSpec conda_spec(std::string text) {
  if (const size_t channel = text.rfind("::"); channel != std::string::npos)
    text.erase(0, channel + 2);
  const size_t end = std::min(text.find_first_of(" \t=<>!~["), text.size());
  CondaSpec spec{lower(text.substr(0, end))};
  std::string rest = text.substr(end, text.find('[', end) - end);
  for (const char* sign : {"=", "<", ">", ",", "|"}) {
    rest = replace_all(join(words(rest), " "), fmt::format("{} ", sign), sign);
    rest = replace_all(rest, fmt::format(" {}", sign), sign);
  }
  // A build follows a space, or a "=" that is no part of a sign.
  for (size_t i = 1; i < rest.size(); ++i) {
    if (rest[i] == '=' && !has(std::string_view("=<>!~,|"), rest[i - 1])) rest[i] = ' ';
  }
  const Strings fields = words(rest);
  if (!fields.empty()) spec.version = fields[0];
  if (fields.size() > 1) spec.build = fields[1];
  if (const size_t at = text.find("version=", end); at != std::string::npos) {
    const std::string value = text.substr(at + 8);
    const bool quoted = value.find_first_of("'\"") == 0;
    spec.version = quoted ? value.substr(1, value.find(value[0], 1) - 1)
                          : value.substr(0, value.find_first_of(",]"));
  }
  return spec;
}

// To conda "=1.2" is a series. Nothing if pip has no words for it.
std::optional<std::string> pip_range(const std::string& version) {
  Strings clauses = split(version, ',');
  std::erase_if(clauses, [](const std::string& next) { return next == "*" || next == "=*"; });
  for (std::string& clause : clauses) {
    const size_t digit = std::min(clause.find_first_not_of("<>=!~"), clause.size());
    const std::string sign = clause.substr(0, digit);
    std::string number = clause.substr(digit);
    const bool starred = number.ends_with('*');
    number.erase(number.find_last_not_of(".*") + 1);
    const auto parsed = Version::parse_pep440(number);
    if (!parsed) return std::nullopt;
    const bool equal = sign.empty() || sign == "=" || sign == "==";
    const bool series =
        starred ? equal || sign == "!=" : equal && sign != "==" && parsed->size() < 3;
    clause = (equal ? "==" : sign) + number + (series && parsed->is_plain() ? ".*" : "");
  }
  return join(clauses, ",");
}

// "py3.8_cuda11.3_cudnn8.2.0_0", "py38_cu113", "cuda112py38h0bbbad9_0"
Version cuda_of_build(const std::string& build) {
  for (const std::string word : {"cuda", "_cu"}) {
    const size_t at = build.find(word);
    if (at == std::string::npos) continue;
    std::string number = build.substr(at + word.size());
    number.erase(std::min(number.find_first_not_of("0123456789."), number.size()));
    if (!contains(number, ".") && number.size() > 1) number.insert(number.size() - 1, ".");
    if (const auto version = Version::parse(number)) return version->head(2);
  }
  return {};
}

// The major.minor of a range that allows only one; else unknown.
Version single_series(const std::string& range) {
  const Version version = VersionRange(range).anchor();
  return range.starts_with("==") && version.size() > 1 ? version : Version();
}

bool is_native(const CondaSpec& spec) {
  const CondaNames& names = conda_names();
  if (fits_a_glob(spec.name, names.native)) return !fits_a_glob(spec.name, names.python);
  // The build of a Python package names its Python, unless it is a bare number or a pattern.
  return spec.build.starts_with('h') && !contains(spec.build, "py") && !contains(spec.build, "*");
}

class CondaReader {
 public:
  explicit CondaReader(Project& project) : project_(project) {}

  void add(const std::string& text, const std::string& place) {
    if (++count_ > most_conda_packages)
      throw bad_input("too_large", place + ": more than 100,000 packages",
                      {"check that this is the file that you meant"});
    const CondaSpec spec = conda_spec(text);
    const CondaNames& names = conda_names();
    if (spec.name.empty() ||
        spec.name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") != std::string::npos)
      throw bad_input("bad_requirement",
                      fmt::format("{}: '{}' is not a conda package", place, text),
                      {"a package looks like this: pytorch=2.1"});
    const auto range = pip_range(spec.version);
    const bool pips = spec.build.starts_with("pypi");
    const auto twin = pips ? names.twins.end() : names.twins.find(spec.name);
    if (spec.name == "python") return add_python(range, text, place);
    if (has(names.cpu_markers, spec.name)) throw cpu_build_error({"torch"}).within(place);
    if (const auto rank = std::ranges::find(names.toolkits, spec.name);
        rank != names.toolkits.end())
      return note_toolkit(single_series(range.value_or("")), rank - names.toolkits.begin() + 1);
    if (spec.name == "pip" ||
        (!pips && twin == names.twins.end() && fits_a_glob(spec.name, names.served)))
      return;
    if (!pips && twin == names.twins.end() && is_native(spec))
      return add_once(project_.conda_only, spec.name);
    std::string line = twin == names.twins.end() ? spec.name : twin->second;
    if (line == "torch") {
      if (contains(spec.build, "cpu")) throw cpu_build_error({"torch"}).within(place);
      note_toolkit(cuda_of_build(spec.build), 0);
    }
    if (!range) {
      project_.warnings.push_back(
          {"range_dropped",
           fmt::format("{}: pip has no range like that of '{}', so any release is taken", place,
                       text)});
    } else if (!has(names.unversioned, spec.name)) {
      line += *range;
      if (names.twins.contains(line) && !pips) line = names.twins.at(line);
    }
    project_.wanted.lines.push_back({.text = line, .place = place, .from_conda = !pips});
  }

 private:
  // PyPI's wheels are for a series, so a pinned patch of Python means its series.
  void add_python(const std::optional<std::string>& range, const std::string& text,
                  const std::string& place) {
    if (!range) {
      throw bad_input("bad_requirement",
                      fmt::format("{}: '{}' names no range of Pythons", place, text),
                      {"write it like this: python=3.10"});
    }
    const VersionRange asked(*range);
    const Version pinned = asked.pinned();
    project_.wanted.python.narrow(pinned.known() ? VersionRange("==" + pinned.head(2).text())
                                                 : asked);
  }

  // A lower rank tells more.
  void note_toolkit(const Version& cuda, std::ptrdiff_t rank) {
    if (!cuda.known() || rank > toolkit_rank_) return;
    toolkit_rank_ = rank;
    project_.wanted.cuda = cuda.head(2);
  }

  Project& project_;
  size_t count_ = 0;
  std::ptrdiff_t toolkit_rank_ = PTRDIFF_MAX;
};

// Each item keeps its line's number, so that messages name the right one.
void read_pip_section(const ProjectText& file, const YAML::Node& items, Project& project) {
  std::string text;
  int line = 0;
  for (const YAML::Node& item : items) {
    if (item.IsNull()) continue;
    if (!item.IsScalar())
      throw YAML::ParserException(item.Mark(),
                                  "pip's items must be plain text; put this one in quotes");
    const int gap = std::max(item.Mark().line - line, text.empty() ? 0 : 1);
    text +=
        std::string(static_cast<size_t>(gap), '\n') + replace_all(item.Scalar(), "-r file:", "-r ");
    line += gap;
    if (text.size() > text_file_limit)
      throw YAML::ParserException(item.Mark(), "pip's section is past 32 MiB");
  }
  const PipFiles pips = read_pip_files({file.path}, [&](const std::string& path) {
    return path == file.path ? text : file.read(path);
  });
  // pip runs last, so its release of a package is the one that stays.
  for (const PipLine& later : pips.lines) {
    const std::string name = leading_name(later.text);
    if (trim(later.text) == name) continue;
    std::erase_if(project.wanted.lines, [&](const PipLine& earlier) {
      return earlier.from_conda && leading_name(earlier.text) == name;
    });
  }
  add_pip_files(project, pips);
}

}  // namespace

void read_conda_environment(const ProjectText& file, Project& project) try {
  const YAML::Node document = YAML::Load(file.text);
  const YAML::Node list = document.IsMap() ? document["dependencies"] : YAML::Node();
  if (!list || !list.IsSequence()) {
    throw bad_input(
        "bad_requirement",
        fmt::format("{} is no conda environment: it has no list 'dependencies'", file.path),
        {"name an environment.yml, a requirements.txt or a pyproject.toml"});
  }
  CondaReader reader(project);
  std::vector<YAML::Node> pip_sections;
  for (const YAML::Node& item : list) {
    const std::string place = fmt::format("{}:{}", file.path, item.Mark().line + 1);
    if (item.IsScalar()) {
      reader.add(std::string(trim(item.Scalar())), place);
    } else if (item.IsMap() && item.size() == 1 && item["pip"] && !item["pip"].IsScalar()) {
      pip_sections.push_back(item["pip"]);
    } else if (!item.IsNull()) {
      throw YAML::ParserException(item.Mark(), "expected a package, or a list under 'pip:'");
    }
  }
  for (const YAML::Node& section : pip_sections) read_pip_section(file, section, project);
  if (document["variables"] && document["variables"].size() > 0) {
    project.warnings.push_back(
        {"variables_unused",
         file.path + ": its variables are not set; give each with apply --set"});
  }
} catch (const YAML::Exception& error) {
  throw bad_input("bad_requirement",
                  fmt::format("{}:{}: {}", file.path, error.mark.line + 1, error.msg),
                  {"mend that line; YAML is indented with spaces, and not with tabs"});
}

// With --export, with --explicit, or as the plain table.
void read_conda_list(const ProjectText& file, Project& project) {
  CondaReader reader(project);
  size_t number = 0;
  for (const std::string& whole : split(file.text, '\n')) {
    ++number;
    std::string line(trim(std::string_view(whole).substr(0, whole.find('#'))));
    if (line.empty() || line == "@EXPLICIT") continue;
    if (line.ends_with(".conda") || line.ends_with(".tar.bz2")) {
      line = line.substr(line.rfind('/') + 1);
      line.erase(line.rfind(line.ends_with(".conda") ? ".conda" : ".tar.bz2"));
      for (int field = 0; field < 2 && contains(line, "-"); ++field) line[line.rfind('-')] = '=';
    }
    reader.add(line, fmt::format("{}:{}", file.path, number));
  }
}

}  // namespace gpuenv
