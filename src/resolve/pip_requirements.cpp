#include "resolve/pip_requirements.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/unicode.hpp"

namespace gpuenv {
namespace {

// To pip, ==2.4 is 2.4.0 alone.
std::string exact_range(const std::string& range) {
  Strings clauses = split(range, ',');
  std::erase_if(clauses, [](const std::string& clause) { return trim(clause).empty(); });
  for (std::string& clause : clauses) {
    clause = trim(clause);
    if (clause.starts_with("~=") || contains(clause, "*") ||
        (clause.starts_with('=') && !clause.starts_with("==")))
      continue;
    if (clause.starts_with(">=") || (clause.starts_with('<') && !clause.starts_with("<=")))
      continue;
    while (std::ranges::count(clause, '.') < 2) clause += ".0";
  }
  return join(clauses, ",");
}

std::string without_comment(const std::string& line) {
  for (size_t at = line.find('#'); at != std::string::npos; at = line.find('#', at + 1)) {
    if (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t')
      return std::string(trim(line.substr(0, at)));
  }
  return std::string(trim(line));
}

// The value of an option that the line starts with, in any of pip's spellings.
std::optional<std::string> option_value(const std::string& line, std::string_view brief,
                                        std::string_view full) {
  std::string_view value = line;
  if (value.starts_with(full)) {
    value.remove_prefix(full.size() + (value.substr(full.size()).starts_with('=') ? 1 : 0));
  } else if (!brief.empty() && value.starts_with(brief)) {
    value.remove_prefix(brief.size());
  } else {
    return std::nullopt;
  }
  value = trim(value);
  if (value.size() > 1 && has(std::string_view("'\""), value[0]) && value.back() == value[0]) {
    value = value.substr(1, value.size() - 2);
  }
  return std::string(value);
}

// "torch @ https://.../torch-2.1.2%2Bcu118-cp310-....whl", or the wheel's path alone.
std::string from_location(const std::string& text) {
  const std::string path = text.substr(0, text.find_first_of("#?"));
  const size_t at = text.find('@');
  const Strings fields = split(path.substr(path.find_last_of("/@ ") + 1), '-');
  if (path.ends_with(".whl") && fields.size() >= 5) {
    return fields[0] + "==" + replace_all(lower(fields[1]), "%2b", "+");
  }
  return at != std::string::npos && at < text.find_first_of("/:") ? text.substr(0, at) : text;
}

class Reader {
 public:
  Reader(const ReadFile& read, const MarkerFacts& facts, const Catalog& catalog)
      : read_(read), facts_(facts), catalog_(catalog) {}

  void read_file(const std::string& path, bool constraints) {
    const std::string normal = std::filesystem::path(path).lexically_normal();
    if (has(open_, normal) || open_.size() > 32) {
      throw bad_input("bad_requirement",
                      path + (has(open_, normal) ? " includes itself" : " is included too deeply"),
                      {"remove the -r or -c line that leads to it"});
    }
    open_.push_back(normal);
    const std::string text =
        replace_all(replace_all(decode_text(read_(path)), "\r\n", "\n"), "\r", "\n");
    std::string pending;
    size_t number = 0;
    for (const std::string& raw : split(text + "\n", '\n')) {
      ++number;
      pending += trim(raw).starts_with('#') ? "" : trim(raw);
      if (pending.ends_with('\\')) {
        pending.back() = ' ';
        continue;
      }
      try {
        read_line(without_comment(std::exchange(pending, "")), path, constraints);
      } catch (const Error& error) {
        throw error.within(fmt::format("{}:{}", path, number));
      }
    }
    open_.pop_back();
  }

  std::vector<Spelling> finish() {
    std::vector<Spelling> result;
    for (Line& line : lines_) {
      const Framework* framework = framework_of_distribution(line.spelling.name, catalog_);
      const bool wanted = std::ranges::any_of(lines_, [&](const Line& other) {
        return !other.constraint && other.spelling.name == line.spelling.name;
      });
      // PyTorch's own indexes end in the build's tag.
      for (const std::string& tag : index_tags_) {
        if (line.spelling.tag.empty() && has(framework->builds, tag, &Build::variant))
          line.spelling.tag = tag;
      }
      if (wanted) result.push_back(line.spelling);
    }
    return result;
  }

 private:
  struct Line {
    Spelling spelling;
    bool constraint;
    bool certain;  // Its marker is known to hold.
  };

  void read_option(const std::string& line, const std::string& path, bool constraints) {
    const auto include = [&](const std::string& name, bool as_constraints) {
      if (contains(name, "://")) {
        throw bad_input("bad_requirement", "it includes a URL, and planning uses no network",
                        {"download that file, and include the copy"});
      }
      read_file(std::filesystem::path(path).parent_path() / name, as_constraints);
    };
    if (const auto name = option_value(line, "-r", "--requirement"))
      return include(*name, constraints);
    if (const auto name = option_value(line, "-c", "--constraint")) return include(*name, true);
    for (const auto& url :
         {option_value(line, "-i", "--index-url"), option_value(line, "", "--extra-index-url")}) {
      Strings elements = split(url.value_or(""), '/');
      std::erase(elements, "");
      if (!elements.empty()) index_tags_.push_back(elements.back());
    }
  }

  void read_line(const std::string& line, const std::string& path, bool constraints) {
    if (line.starts_with('-')) return read_option(line, path, constraints);
    const std::string body = line.substr(0, std::min(line.find(" --"), line.find("\t--")));
    const size_t semicolon = body.find(';');
    const std::string text = from_location(std::string(trim(body.substr(0, semicolon))));
    const Framework* framework = framework_of_distribution(
        package_name(text.substr(0, text.find_first_of("<>=!~[( \t"))), catalog_);
    if (framework == nullptr) return;
    const auto holds =
        semicolon == std::string::npos ? true : evaluate_marker(body.substr(semicolon + 1), facts_);
    if (holds == false) return;
    const Line next{read_spelling(text), constraints, holds.has_value()};
    (void)framework_requirement(next.spelling, *framework);  // So that an error names this line.
    for (const Line& earlier : lines_) {
      if (earlier.spelling.name != next.spelling.name || (earlier.certain && next.certain))
        continue;
      throw bad_input("ambiguous_requirement",
                      fmt::format("which line for {} applies depends on the Python version",
                                  next.spelling.name),
                      {"name the interpreter with --python"});
    }
    lines_.push_back(next);
  }

  const ReadFile& read_;
  const MarkerFacts& facts_;
  const Catalog& catalog_;
  Strings open_;
  Strings index_tags_;
  std::vector<Line> lines_;
};

}  // namespace

const Framework* framework_of_distribution(const std::string& name, const Catalog& catalog) {
  for (const Framework& framework : catalog.frameworks) {
    if (has(framework.distributions, name)) return &framework;
  }
  return name.empty() ? nullptr : catalog.framework_of_package(name);
}

std::vector<Spelling> read_requirements_file(const std::string& path, const ReadFile& read,
                                             const MarkerFacts& facts, const Catalog& catalog) {
  Reader reader(read, facts, catalog);
  reader.read_file(path, false);
  return reader.finish();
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
    spelling.range = outranked ? "" : exact_range(spelling.range);
    try {
      add_requirement(requirements, framework_requirement(spelling, *framework));
    } catch (const Error& error) {
      throw error.within(spelling.name);
    }
  }
  return requirements;
}

}  // namespace gpuenv
