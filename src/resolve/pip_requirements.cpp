#include "resolve/pip_requirements.hpp"

#include <fmt/core.h>

#include <set>

#include "resolve/build_tag.hpp"

namespace gpuenv {
namespace {

constexpr size_t most_planned_lines = 1000;
constexpr size_t most_unread_lines = 1000;
constexpr size_t places_shown = 3;

// A line about a framework of the catalog, whose marker may hold.
struct Line {
  Dependency dependency;
  const Framework* framework;
  const PipLine* source;
  bool certain;  // Its marker is known to hold.
};

// The major version of CUDA that a name such as nvidia-cublas-cu12, or an extra such as cu13, says.
Version cuda_named_by(const std::string& word) {
  const std::string last = word.substr(word.rfind('-') + 1);
  const std::string number = last.substr(std::min(last.find_first_of("0123456789"), last.size()));
  const bool named = last == "cu" + number || last == "cuda" + number;
  return named && number.size() == 2 ? Version::parse(number + ".0").value_or(Version())
                                     : Version();
}

bool is_installed(const PipLine& line) {
  return line.role == PipLine::Role::wanted || line.role == PipLine::Role::locked;
}

class Reader {
 public:
  Reader(Request& request, const Site& site, const Catalog& catalog)
      : request_(request), site_(site), catalog_(catalog), facts_{site.arch, request.python} {
    const Versions pythons = pythons_within(request.pythons);
    if (!facts_.python.known() && pythons.size() == 1) facts_.python = pythons.front();
  }

  void read(const PipFiles& files) {
    unread_ = files.unread;
    for (const PipLine& line : files.lines) {
      try {
        read_line(line);
      } catch (const Error& error) {
        throw error.within(line.place);
      }
    }
    drop_overridden();
    drop_idle_constraints();
    std::vector<Spelling> spellings;
    for (const Line& line : lines_) spellings.push_back(spelling_of(line.dependency));
    Requirements requirements = requirements_of(spellings, catalog_);
    follow_extensions(requirements, files);
    for (RequestWarning& warning : choose_builds_by_index(requirements, files, names_, catalog_))
      request_.warnings.push_back(std::move(warning));
    for (RequestWarning& warning : choose_builds_by_toolkit(requirements, files.cuda, catalog_))
      request_.warnings.push_back(std::move(warning));
    if (pins_vendor_wheels_) keep_default_builds(requirements, catalog_);
    for (const Requirement& next : requirements) add_requirement(request_.requirements, next);
    for (const Line& line : lines_) warn_about(line);
    warn_about_unread_lines();
    list_passed_over();
  }

 private:
  void read_line(const PipLine& source) {
    const bool is_ours = framework_of_distribution(leading_name(source.text), catalog_) != nullptr;
    Line line{.source = &source};
    std::optional<bool> holds;
    try {
      line.dependency = parse_pip_dependency(source.text);
      line.framework = framework_of_distribution(line.dependency.name, catalog_);
      holds = evaluate_marker(line.dependency.marker, facts_);
      if (line.framework == nullptr) (void)VersionRange(line.dependency.specifier);
    } catch (const Error&) {
      // A fault in a line about another package need not stop the plan.
      if (is_ours || line.framework != nullptr || unread_.size() >= most_unread_lines) throw;
      return unread_.push_back(source.place);
    }
    if (source.role == PipLine::Role::wanted && seen_.insert(line.dependency.name).second)
      names_.push_back(line.dependency.name);
    if (holds == false) return;
    line.certain = holds.has_value();
    if (const Version series = torch_named_in(line.dependency.specifier);
        series.known() && line.certain && is_installed(source))
      add_once(built_for_, series);
    if (line.framework != nullptr) return add(line);
    pins_vendor_wheels_ =
        pins_vendor_wheels_ || (line.dependency.name.starts_with("nvidia-cublas") &&
                                line.dependency.specifier.starts_with("=="));
    if (is_installed(source)) check_driver(line);
  }

  void add(const Line& line) {
    const Dependency& next = line.dependency;
    // So that an error names this line. A constraint may be for a package that nothing installs.
    if (is_installed(*line.source)) (void)framework_requirement(spelling_of(next), *line.framework);
    for (const Line& earlier : lines_) {
      const Dependency& other = earlier.dependency;
      if (other.name != next.name || (earlier.certain && line.certain) ||
          other.marker == next.marker || other.specifier == next.specifier ||
          earlier.source->role != line.source->role)
        continue;
      throw bad_input(
          "ambiguous_requirement",
          fmt::format("which line for {} applies depends on the Python version", next.name),
          {facts_.python.known() ? "name the release that you want on the command line instead"
                                 : "name the interpreter with --python"});
    }
    if (lines_.size() == most_planned_lines) {
      throw bad_input("too_large", "the requirements have more than 1,000 lines about GPU packages",
                      {"check that this is the file that you meant"});
    }
    lines_.push_back(line);
  }

  // An extension that is asked for as built for one PyTorch needs that one. A page of such builds
  // only steers an open choice.
  void follow_extensions(Requirements& requirements, const PipFiles& files) const {
    if (catalog_.framework("torch") == nullptr) return;
    for (const Version& series : built_for_)
      add_requirement(requirements, {"torch", VersionRange("==" + series.text())});
    const auto torch = std::ranges::find(requirements, "torch", &Requirement::name);
    for (const PipIndex& index : files.indexes) {
      const Version series = torch_named_in(index.url);
      if (series.known() && torch != requirements.end() && torch->range.accepts(series) &&
          !torch->range.pinned().known())
        torch->range.narrow(VersionRange("==" + series.text()));
    }
  }

  void drop_overridden() {
    Strings names;
    for (const Line& line : lines_) {
      if (line.source->role == PipLine::Role::override) names.push_back(line.dependency.name);
    }
    for (Line& line : lines_) {
      if (line.source->role != PipLine::Role::override && has(names, line.dependency.name))
        line.dependency.specifier.clear();
    }
  }

  // A constraint counts for a package that is asked for, or that one of those runs on.
  void drop_idle_constraints() {
    std::set<std::string> wanted;
    for (const Line& line : lines_) {
      if (!is_installed(*line.source)) continue;
      wanted.insert(line.dependency.name);
      for (const Build& build : line.framework->builds) {
        if (const Prerequisite* host = host_of(build)) wanted.insert(host->name);
      }
    }
    std::erase_if(lines_, [&](const Line& line) { return !wanted.contains(line.dependency.name); });
  }

  // The catalog knows nothing of this package, but its name or an extra may still say enough.
  void check_driver(const Line& line) {
    const Dependency& dependency = line.dependency;
    Strings said = dependency.extras;
    said.push_back(dependency.name);
    for (const std::string& word : said) {
      const Version cuda = cuda_named_by(word);
      const ToolkitRule* rule = cuda.known() ? catalog_.toolkit(cuda) : nullptr;
      if (rule == nullptr || has(warned_cudas_, cuda)) continue;
      const auto behind = std::ranges::find_if(site_.nodes, [&](const Node& node) {
        const Version& driver = node.driver.version;
        return driver.known() && driver.part(0) < rule->min_driver.part(0);
      });
      if (behind == site_.nodes.end()) continue;
      warned_cudas_.push_back(cuda);
      warn("passed_over_needs_driver", line,
           fmt::format("{}{} is for CUDA {}, which needs driver {} or newer; {} has {}",
                       dependency.name, word == dependency.name ? "" : "[" + word + "]",
                       cuda.part(0), rule->min_driver.text(), behind->label,
                       behind->driver.version.text()));
    }
  }

  void warn_about(const Line& line) {
    const Dependency& dependency = line.dependency;
    const Requirement& planned =
        *std::ranges::find(request_.requirements, line.framework->name, &Requirement::name);
    if (!dependency.url.empty() && !planned.range.pinned().known()) {
      warn("version_unknown", line,
           fmt::format("the version of {} is unknown, since the line names only a location; the "
                       "plan is for the newest that fits, unless you pin it on the command line",
                       dependency.name));
    }
    if (line.source->has_index && planned.variant.empty()) {
      warn("index_unused", line,
           fmt::format("pip ignores an index option after a requirement; put it on a line of its "
                       "own if it should choose the build of {}",
                       dependency.name));
    }
  }

  void warn(const std::string& code, const Line& line, const std::string& message) {
    request_.warnings.push_back({code, line.source->place + ": " + message});
  }

  void warn_about_unread_lines() {
    if (unread_.empty()) return;
    Strings places = unread_;
    if (places.size() > places_shown) {
      places.resize(places_shown);
      places.push_back(fmt::format("{} more", unread_.size() - places_shown));
    }
    request_.warnings.push_back(
        {"unread_line", "passed over what is neither a requirement nor an option of pip's, at " +
                            enumerate(places)});
  }

  void list_passed_over() {
    const auto is_planned = [&](const std::string& name) {
      const Framework* framework = framework_of_distribution(name, catalog_);
      return framework != nullptr &&
             has(request_.requirements, framework->name, &Requirement::name);
    };
    Strings& list = request_.passed_over;
    std::erase_if(list, [&](const std::string& name) { return seen_.contains(name); });
    list.insert(list.end(), names_.begin(), names_.end());
    std::erase_if(list, is_planned);
  }

  Request& request_;
  const Site& site_;
  const Catalog& catalog_;
  MarkerFacts facts_;
  std::vector<Line> lines_;
  Strings names_;  // All that are asked for, in order.
  std::set<std::string> seen_;
  Strings unread_;
  Versions warned_cudas_;
  Versions built_for_;               // The series of PyTorch that extensions name in their tags.
  bool pins_vendor_wheels_ = false;  // Then another build of a framework would not install.
};

}  // namespace

const Framework* framework_of_distribution(const std::string& name, const Catalog& catalog) {
  for (const Framework& framework : catalog.frameworks) {
    if (has(framework.distributions, name)) return &framework;
  }
  return name.empty() ? nullptr : catalog.framework_of_package(name);
}

void add_requirements_files(Request& request, const PipFiles& files, const Site& site,
                            const Catalog& catalog) {
  request.pythons.narrow(files.python);
  Reader(request, site, catalog).read(files);
}

Requirements requirements_of(const std::vector<Spelling>& distributions, const Catalog& catalog) {
  Requirements requirements;
  for (Spelling spelling : distributions) {
    const Framework* framework = framework_of_distribution(spelling.name, catalog);
    if (framework == nullptr) continue;
    // jax may be a patch ahead of jaxlib, whose version is the one that counts.
    const auto rank = [&](const std::string& name) {
      return std::ranges::find(framework->distributions, name);
    };
    const bool outranked = std::ranges::any_of(distributions, [&](const Spelling& other) {
      return rank(other.name) < rank(spelling.name) && other.range.starts_with("==");
    });
    try {
      Requirement next = framework_requirement(spelling, *framework, VersionRange::Short::padded);
      if (outranked) next.range = {};
      add_requirement(requirements, next);
    } catch (const Error& error) {
      throw error.within(spelling.name);
    }
  }
  return requirements;
}

}  // namespace gpuenv
