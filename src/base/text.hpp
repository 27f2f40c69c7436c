#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuenv {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
bool contains(std::string_view text, std::string_view piece);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// Keeps empty pieces, except that empty text has none.
Strings split(std::string_view text, char separator);
// The runs of characters between white space.
Strings words(std::string_view text);
std::string join(const Strings& pieces, std::string_view separator);
// "a, b and c"
std::string enumerate(const Strings& pieces, std::string_view conjunction = "and");

// A Python package's name in its normal form: lower case, with hyphens.
std::string package_name(std::string_view name);

std::optional<std::uint64_t> parse_unsigned(std::string_view digits);
bool is_variable_name(std::string_view name);
// Whether it is a SHA-256 in lower-case hexadecimal.
bool is_sha256(std::string_view text);
std::string format_bytes(std::uint64_t bytes);

// Shows control characters as escapes, so that foreign text cannot drive a terminal.
std::string printable(std::string_view text);
// One word for a POSIX shell; quoted only where it must be.
std::string shell_word(std::string_view text);
std::string shell_line(const Strings& words);

// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string> nearest_word(std::string_view word, const Strings& candidates);

template <typename List, typename Value>
bool has(const List& list, const Value& value) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

// Whether any item's `member` equals the value.
template <typename List, typename Value, typename Member>
bool has(const List& list, const Value& value, Member member) {
  return std::ranges::find(list, value, member) != list.end();
}

template <typename List, typename Value>
void add_once(List& list, const Value& value) {
  if (!has(list, value)) list.push_back(value);
}

}  // namespace gpuenv
