#include "resolve/pip_file.hpp"

#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <optional>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/unicode.hpp"

namespace gpuenv {
namespace {

constexpr size_t deepest_include = 32;
constexpr size_t most_files = 1000;
constexpr size_t most_mebibytes = 32;
constexpr size_t most_lines = 100'000;
constexpr size_t most_indexes = 100;
constexpr size_t longest_line = size_t{1} << 20U;

enum class Effect {
  none,
  include,
  constrain,
  editable,
  main_index,
  extra_index,
  links,
  no_index,
  hash,
  pass_on
};

struct OptionKind {
  std::string_view name;
  std::string_view letter;
  Effect effect = Effect::none;
  bool takes_value = true;
};

// From pip's reference, "Requirements File Format", with those that older releases had.
constexpr std::array<OptionKind, 20> option_kinds{{{"--requirement", "-r", Effect::include},
                                                   {"--constraint", "-c", Effect::constrain},
                                                   {"--editable", "-e", Effect::editable},
                                                   {"--index-url", "-i", Effect::main_index},
                                                   {"--pypi-url", "", Effect::main_index},
                                                   {"--extra-index-url", "", Effect::extra_index},
                                                   {"--find-links", "-f", Effect::links},
                                                   {"--no-index", "", Effect::no_index, false},
                                                   {"--pre", "", Effect::pass_on, false},
                                                   {"--prefer-binary", "", Effect::none, false},
                                                   {"--require-hashes", "", Effect::none, false},
                                                   {"--no-binary", "", Effect::pass_on},
                                                   {"--only-binary", "", Effect::pass_on},
                                                   {"--all-releases"},
                                                   {"--only-final"},
                                                   {"--trusted-host"},
                                                   {"--use-feature"},
                                                   {"--hash", "", Effect::hash},
                                                   {"--config-settings", "-C"},
                                                   {"--global-option"}}};

struct Option {
  Effect effect;
  std::string value;
};

// pip also takes the start of a long name, if only one has that start.
const OptionKind* kind_of(std::string_view name) {
  std::vector<const OptionKind*> candidates;
  for (const OptionKind& kind : option_kinds) {
    if (name == kind.name || name == kind.letter) return &kind;
    if (kind.name.starts_with(name)) candidates.push_back(&kind);
  }
  return candidates.size() == 1 ? candidates.front() : nullptr;
}

Strings quoted_words(std::string_view text) {
  Strings result(1);
  char quote = 0;
  for (const char c : text) {
    if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else if (quote == 0 && (c == ' ' || c == '\t')) {
      result.emplace_back();
    } else {
      result.back() += c;
    }
  }
  std::erase(result, "");
  return result;
}

struct Options {
  std::vector<Option> known;
  bool complete = true;
};

Options read_options(std::string_view text) {
  Options options;
  const Strings tokens = quoted_words(text);
  for (auto token = tokens.begin(); token != tokens.end();) {
    const std::string& word = *token++;
    const bool is_long = word.starts_with("--");
    const std::string name = word.substr(0, is_long ? word.find('=') : 2);
    const OptionKind* kind = word.starts_with('-') ? kind_of(name) : nullptr;
    if (kind == nullptr) {
      options.complete = false;
      continue;
    }
    std::string value = word.substr(std::min(name.size() + (is_long ? 1 : 0), word.size()));
    if (kind->takes_value && value.empty() && token != tokens.end()) value = *token++;
    // A path may have spaces.
    const bool path = kind->effect == Effect::include || kind->effect == Effect::constrain ||
                      kind->effect == Effect::editable;
    while (path && token != tokens.end() && !token->starts_with('-')) value += " " + *token++;
    if (kind->takes_value && value.empty()) {
      throw bad_input("bad_requirement", fmt::format("{} has no value", name),
                      {"write the file or the address after it, on the same line"});
    }
    if (kind->effect == Effect::pass_on) value = trim(fmt::format("{} {}", kind->name, value));
    options.known.push_back({kind->effect, value});
  }
  return options;
}

// Where the first word that starts with `mark` is, outside quotes if `quotes` names any.
size_t find_word(std::string_view line, char mark, std::string_view quotes) {
  for (size_t at = 0; at < line.size(); ++at) {
    if (line[at] == mark && (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t')) return at;
    if (has(quotes, line[at])) at = std::min(line.find(line[at], at + 1), line.size() - 1);
  }
  return line.size();
}

void check_limit(size_t count, size_t limit, const std::string& what) {
  if (count <= limit) return;
  throw bad_input("too_large", fmt::format("the requirements have more than {}", what),
                  {"check that this is the file that you meant"});
}

class FileReader {
 public:
  explicit FileReader(const ReadFile& read) : read_(read) {}

  void read_file(const std::string& path, bool constraints) {
    const std::string normal = std::filesystem::path(path).lexically_normal();
    if (has(open_, normal) || open_.size() > deepest_include) {
      throw bad_input("bad_requirement",
                      path + (has(open_, normal) ? " includes itself" : " is included too deeply"),
                      {"remove the -r or -c line that leads to it"});
    }
    if (!done_.emplace(normal, constraints).second) return;
    check_limit(done_.size(), most_files, "1,000 files");
    std::string text = read_(path);
    check_limit(bytes_ += text.size(), most_mebibytes << 20U, "32 MiB");
    text = with_plain_spaces(decode_text(text));
    open_.push_back(normal);
    read_text(replace_all(text, "\r\n", "\n"), path, constraints);
    open_.pop_back();
  }

  PipFiles finish() && {
    if (no_index_) {
      files_.indexes.clear();
    } else if (main_index_) {
      files_.indexes.push_back(*main_index_);
    }
    files_.indexes.insert(files_.indexes.end(), links_.begin(), links_.end());
    if (no_index_) files_.options.emplace_back("--no-index");
    files_.has_default_index = !no_index_ && !main_index_;
    return std::move(files_);
  }

 private:
  void read_text(std::string_view text, const std::string& path, bool constraints) {
    std::string joined;
    for (size_t number = 1; !text.empty() || !joined.empty(); ++number) {
      const auto* const end =
          std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
      const std::string_view raw(text.begin(), end);
      text.remove_prefix(std::min(raw.size() + 1, text.size()));
      const std::string_view content = trim(raw);
      const bool comment = content.starts_with('#');
      if (!comment && content.ends_with('\\')) {
        joined += raw.substr(0, raw.rfind('\\'));
        continue;
      }
      if (!comment) joined += raw;
      const std::string whole = std::exchange(joined, "");
      const auto line = trim(std::string_view(whole).substr(0, find_word(whole, '#', "")));
      if (line.empty()) continue;
      const std::string place = fmt::format("{}:{}", path, number);
      try {
        read_line(line,
                  {.place = place,
                   .role = constraints ? PipLine::Role::constraint : PipLine::Role::wanted},
                  path);
      } catch (const Error& error) {
        throw error.within(place);
      }
    }
  }

  void read_line(std::string_view text, PipLine line, const std::string& path) {
    check_limit(++lines_, most_lines, "100,000 lines");
    check_limit(text.size(), longest_line, "1 MiB on one line");
    const size_t dash = find_word(text, '-', "'\"");
    const Options options = read_options(text.substr(dash));
    line.text = trim(text.substr(0, dash));
    if (line.text.empty()) {
      if (!options.complete) files_.unread.push_back(line.place);
      for (const Option& option : options.known) follow(option, line, path);
      return;
    }
    line.has_index = std::ranges::any_of(options.known, [](const Option& option) {
      return option.effect == Effect::main_index || option.effect == Effect::extra_index ||
             option.effect == Effect::links;
    });
    for (const Option& option : options.known) {
      if (option.effect == Effect::hash && option.value.starts_with("sha256:"))
        line.hashes.push_back(lower(option.value.substr(7)));
    }
    files_.lines.push_back(std::move(line));
  }

  void follow(const Option& option, const PipLine& line, const std::string& path) {
    switch (option.effect) {
      case Effect::include:
        return include(option.value, path, line.role == PipLine::Role::constraint);
      case Effect::constrain:
        return include(option.value, path, true);
      case Effect::editable: {
        const bool bare = option.value.find_first_of("/@") == std::string::npos;
        files_.lines.push_back({.text = (bare ? "./" : "") + option.value,
                                .place = line.place,
                                .role = line.role,
                                .editable = true});
        break;
      }
      case Effect::main_index:
        main_index_ = {option.value, line.place, PipIndex::Kind::main};
        break;
      case Effect::extra_index:
        add_index(files_.indexes, {option.value, line.place});
        break;
      case Effect::links:
        add_index(links_, {option.value, line.place, PipIndex::Kind::links});
        break;
      case Effect::no_index:
        no_index_ = true;
        break;
      case Effect::pass_on:
        files_.options.push_back(option.value);
        break;
      case Effect::hash:
      case Effect::none:
        break;
    }
  }

  void add_index(std::vector<PipIndex>& list, const PipIndex& index) {
    if (!has(list, index.url, &PipIndex::url)) list.push_back(index);
    check_limit(files_.indexes.size() + links_.size(), most_indexes, "100 indexes");
  }

  void include(const std::string& name, const std::string& from, bool constraints) {
    if (contains(name, "://")) {
      throw bad_input("bad_requirement", "it includes a URL, and planning uses no network",
                      {"download that file, and include the copy"});
    }
    read_file(std::filesystem::path(from).parent_path() / name, constraints);
  }

  const ReadFile& read_;
  PipFiles files_;
  std::optional<PipIndex> main_index_;
  std::vector<PipIndex> links_;
  bool no_index_ = false;
  Strings open_;
  std::set<std::pair<std::string, bool>> done_;
  size_t bytes_ = 0;
  size_t lines_ = 0;
};

}  // namespace

PipFiles read_pip_files(const Strings& paths, const ReadFile& read) {
  FileReader reader(read);
  for (const std::string& path : paths) reader.read_file(path, false);
  return std::move(reader).finish();
}

}  // namespace gpuenv
