#include "doctor/log/reader.hpp"

#include <re2/re2.h>
#include <re2/set.h>

#include <set>

#include "doctor/log/line.hpp"

namespace gpuenv {

struct Pattern {
  const Signature* signature;
  std::string text;
  Strings fields;
  std::unique_ptr<RE2> expression;  // Compiled when it is first wanted.
};

namespace {

using namespace std::string_view_literals;

constexpr size_t block_size = size_t{64} << 10U;
// Blocks overlap by this much, which is more than any message takes.
constexpr size_t overlap = 2048;
// A longer line is read in pieces, as if it were wrapped.
constexpr size_t longest_line = 1024;
// For each text: how many different matches are looked into, and how many are kept.
constexpr size_t most_looks = 4096;
constexpr size_t most_hits = 64;

RE2::Options options() {
  RE2::Options options(RE2::Latin1);
  options.set_case_sensitive(false);
  options.set_log_errors(false);
  return options;
}

// With more text to follow, a field can be told from the next line's start, and so may be wrapped.
std::string field_expression(const std::string& name, bool last) {
  const std::string digits = last ? R"(\d+)" : R"(\d(?:\n?\d)*)";
  const std::string more = R"((?:\n?\.\n?)" + digits + ")*";
  if (name == "library" || name == "opened" || name == "object")
    return R"(l\n?i\n?b\n?(?:[\w+.-]\n?)*?\.\n?s\n?o)" + more;
  if (name == "symbol") return R"((?:[\w@.]\n?)*\w)";
  if (name == "gpu") return R"([a-z][\w .()-]*?)";
  if (name == "gfx") return R"(gfx[0-9a-f]+)";
  if (name == "tool") return R"((?:nvdisasm|cuobjdump|nvcc|hipcc))";
  if (name == "release") return R"(\d+\.\d[\w.+]*)";
  return digits + more;
}

std::string literal_expression(std::string_view text) {
  std::string expression;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ' ') {
      expression += "[ \\n]*";
    } else if (text[i] == '\'') {
      expression += "(?:['\"`]\\n?)?";
    } else {
      expression += RE2::QuoteMeta(std::string(1, text[i])) + (i + 1 < text.size() ? "\\n?" : "");
    }
  }
  return expression;
}

std::string longest_literal(const std::string& text) {
  std::string longest;
  for (const std::string& piece : split(text, '{')) {
    const std::string_view literal = trim(std::string_view(piece).substr(piece.find('}') + 1));
    if (literal.size() > longest.size()) longest = literal;
  }
  return longest;
}

void refuse_binary(std::string_view start) {
  for (const auto& [magic, program] : {std::pair("\x1f\x8b"sv, "zcat"),
                                       {"\x28\xb5\x2f\xfd"sv, "zstdcat"},
                                       {"\xfd\x37zXZ"sv, "xzcat"},
                                       {"BZh9"sv, "bzcat"},
                                       {"PK\x03\x04"sv, "unzip -p"}}) {
    if (start.starts_with(magic)) {
      throw bad_input(
          "bad_log", "the log is compressed",
          {std::string("unpack it on the way in: ") + program + " FILE | gpuenv doctor --log -"});
    }
  }
  if (start.starts_with("\177ELF"))
    throw bad_input("bad_log", "this is a program or a library, not a log",
                    {"name it with --binary"});
  if (start.starts_with("\x89PNG") || start.starts_with("\xff\xd8\xff") ||
      start.starts_with("%PDF"))
    throw bad_input("bad_log", "this is a picture or a PDF, not a log",
                    {"copy the text from the terminal into a file"});
}

// A signature's text as a regular expression that allows a line break anywhere. Its groups are the
// `fields`, which this fills.
std::string expression_of(std::string_view text, Strings& fields) {
  std::string expression;
  while (contains(text, "{")) {
    const size_t open = text.find('{');
    const size_t close = text.find('}', open);
    const std::string name(text.substr(open + 1, close - open - 1));
    if (open > 0) expression += literal_expression(text.substr(0, open)) + "\\n?";
    text.remove_prefix(close + 1);
    if (name == "*") {
      expression += R"([^\n]*?(?:\n[^\n]*?){0,4}?)";
    } else if (name == "^") {
      expression += R"((?:^|[^\w.-]))";
    } else if (name == "/") {
      expression += R"((?:[^ '"]*/\n?)?)";
    } else {
      fields.push_back(name);
      expression += "(" + field_expression(name, text.empty()) + ")" + (text.empty() ? "" : "\\n?");
    }
  }
  return expression + literal_expression(text);
}

// Cleaned lines, each with its number in the log.
struct Block {
  std::string text;
  std::vector<std::pair<size_t, std::uint64_t>> lines;

  void keep_tail() {
    auto first = std::lower_bound(lines.begin(), lines.end(),
                                  std::pair(text.size() - overlap, std::uint64_t{0}));
    const size_t cut = first == lines.end() ? text.size() : first->first;
    lines.erase(lines.begin(), first);
    for (auto& line : lines) line.first -= cut;
    text.erase(0, cut);
  }
};

// What has been seen of one pattern.
struct Tally {
  std::set<size_t> matches;
  std::set<std::map<std::string, std::string>> fields;
  bool cut = false;
};

Hit read_hit(const Pattern& pattern, const Block& block, size_t start, size_t end) {
  std::vector<re2::StringPiece> groups(pattern.fields.size() + 1);
  pattern.expression->Match(block.text, start, end, RE2::ANCHOR_BOTH, groups.data(),
                            static_cast<int>(groups.size()));
  Hit hit{pattern.signature};
  for (size_t i = 0; i < pattern.fields.size(); ++i) {
    std::string value(groups[i + 1]);
    // The end of the line before, such as "library", may look like the start of a library's name.
    if (const size_t at = value.rfind("\nlib"); at != std::string::npos) value.erase(0, at);
    hit.fields[pattern.fields[i]] = replace_all(value, "\n", "");
  }
  const auto line = std::upper_bound(block.lines.begin(), block.lines.end(),
                                     std::pair(start, ~std::uint64_t{0})) -
                    1;
  hit.line = line->second;
  const size_t from = std::max(line->first, start - std::min<size_t>(start, 120));
  const size_t to = std::min({block.text.find('\n', end - 1), end + 120, from + 600});
  // A cut word could be the tail of a secret or of a user's name, which no filter would know.
  const size_t whole = from == line->first ? from : std::min(block.text.find(' ', from), start);
  hit.text = trim(replace_all(std::string_view(block.text).substr(whole, to - whole), "\n", " "));
  if (to < block.text.size() && block.text[to] != '\n' && contains(hit.text, " "))
    hit.text.replace(hit.text.rfind(' '), std::string::npos, " ...");
  return hit;
}

// Matches that start at `limit` or later are left to the next block, which has all of them.
void collect(Pattern& pattern, const Block& block, size_t limit, Tally& tally, Hits& hits) {
  if (!pattern.expression)
    pattern.expression =
        std::make_unique<RE2>(expression_of(pattern.text, pattern.fields), options());
  re2::StringPiece match;
  for (size_t at = 0;
       !tally.cut && (tally.fields.empty() || !pattern.fields.empty()) &&
       pattern.expression->Match(block.text, at, block.text.size(), RE2::UNANCHORED, &match, 1);) {
    const auto start = static_cast<size_t>(match.data() - block.text.data());
    if (start >= limit) return;
    at = start + match.size();
    if (!tally.matches.insert(std::hash<std::string_view>()({match.data(), match.size()})).second)
      continue;
    Hit hit = read_hit(pattern, block, start, at);
    const bool fresh = tally.fields.insert(hit.fields).second;
    hit.cut = tally.cut = tally.matches.size() > most_looks || tally.fields.size() > most_hits;
    if (fresh || hit.cut) hits.push_back(std::move(hit));
  }
}

// Calls `take` with each line and its number. Dropping the zero bytes makes UTF-16 readable.
void for_each_line(const ReadBytes& source,
                   const std::function<void(std::string_view, std::uint64_t)>& take) {
  std::string buffer(block_size, '\0');
  std::string line;
  std::uint64_t number = 1;
  bool first = true;
  while (const size_t size = source(buffer.data(), buffer.size())) {
    if (std::exchange(first, false)) refuse_binary({buffer.data(), size});
    const char* at = buffer.data();
    const char* end = std::remove(buffer.data(), buffer.data() + size, '\0');
    while (at != end) {
      const char* bound = at + std::min(static_cast<size_t>(end - at), longest_line - line.size());
      const char* stop = std::find_if(at, bound, [](char c) { return c == '\n' || c == '\r'; });
      line.append(at, stop);
      at = stop;
      if (stop == end) break;
      take(line, number);
      line.clear();
      if (stop != bound && *at++ == '\n') ++number;
    }
  }
  take(line, number);
}

}  // namespace

struct LogReader::Patterns {
  std::vector<Pattern> list;
  // The longest literal piece of each: one pass over a block tells which are worth a search.
  RE2::Set pieces{options(), RE2::UNANCHORED};
};

LogReader::LogReader(const DoctorData& doctor_data) : patterns_(std::make_unique<Patterns>()) {
  for (const Signature& signature : doctor_data.signatures) {
    for (const std::string& text : signature.texts) {
      patterns_->list.push_back({&signature, text});
      patterns_->pieces.Add(literal_expression(longest_literal(text)), nullptr);
    }
  }
  if (!patterns_->pieces.Compile()) throw failure("internal", "the log signatures do not compile");
}

LogReader::~LogReader() = default;

Hits LogReader::read(const ReadBytes& source) const {
  Hits hits;
  std::vector<Tally> tallies(patterns_->list.size());
  Block block;
  const auto search = [&](size_t limit) {
    std::vector<int> found;
    RE2::Set::ErrorInfo error{RE2::Set::kNoError};
    patterns_->pieces.Match(block.text, &found, &error);
    for (size_t i = 0; i < tallies.size(); ++i) {
      if (error.kind != RE2::Set::kNoError || has(found, static_cast<int>(i)))
        collect(patterns_->list[i], block, limit, tallies[i], hits);
    }
  };
  LineCleaner cleaner;
  for_each_line(source, [&](std::string_view line, std::uint64_t number) {
    const std::string_view text = line.empty() ? line : cleaner.clean(line);
    if (text.empty()) return;
    if (block.text.size() >= block_size) {
      search(block.text.size() - overlap + longest_line + 1);
      block.keep_tail();
    }
    block.lines.emplace_back(block.text.size(), number);
    block.text.append(text).push_back('\n');
  });
  if (block.lines.empty()) {
    throw bad_input("bad_log", "the log is empty",
                    {"errors go to standard error: capture them with 2>&1, as in python train.py "
                     "2>&1 | gpuenv doctor --log -"});
  }
  search(block.text.size());
  std::stable_sort(hits.begin(), hits.end(),
                   [](const Hit& a, const Hit& b) { return a.line < b.line; });
  return hits;
}

}  // namespace gpuenv
