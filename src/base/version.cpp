#include "base/version.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuenv {

Version::Version(std::string_view text) {
  const auto parsed = parse(text);
  if (!parsed) {
    throw bad_input("bad_version", fmt::format("'{}' is not a version", text),
                    {"a version is numbers joined by dots, such as 2.4.1"});
  }
  *this = *parsed;
}

std::optional<Version> Version::parse(std::string_view text) {
  Version version;
  for (size_t start = 0; start <= text.size();) {
    const std::string_view piece = text.substr(start, text.find('.', start) - start);
    const auto number = parse_unsigned(piece);
    if (!number || piece.size() > 9 || version.size_ == version.parts_.size()) return std::nullopt;
    version.parts_[version.size_++] = static_cast<unsigned>(*number);
    start += piece.size() + 1;
  }
  version.text_ = text;
  return version;
}

Version Version::head(size_t count) const {
  if (count >= size()) return *this;
  size_t end = 0;
  for (size_t i = 0; i < count; ++i) end = text_.find('.', end + 1);
  return Version(std::string_view(text_).substr(0, end));
}

bool Version::in_series(const Version& series) const {
  for (size_t i = 0; i < series.size(); ++i) {
    if (part(i) != series.part(i)) return false;
  }
  return true;
}

std::weak_ordering Version::operator<=>(const Version& other) const {
  for (size_t i = 0; i < std::max(size(), other.size()); ++i) {
    if (part(i) != other.part(i)) return part(i) <=> other.part(i);
  }
  return std::weak_ordering::equivalent;
}

Strings texts_of(const Versions& versions) {
  Strings texts;
  for (const Version& version : versions) texts.push_back(version.text());
  return texts;
}

Version version_from_cuda_int(int value) {
  if (value <= 0) return {};
  return Version(fmt::format("{}.{}", value / 1000, value % 1000 / 10));
}

VersionRange::VersionRange(std::string_view text) {
  for (const std::string& piece : split(trim(text), ',')) {
    const std::string_view clause = trim(piece);
    const size_t length = std::min(clause.find_first_not_of("<>=!~"), clause.size());
    std::string relation(clause.substr(0, length));
    if (relation.empty() || relation == "=" || relation == "===") relation = "==";
    std::string_view number = trim(clause.substr(length));
    if (number.starts_with('v')) number.remove_prefix(1);
    if (number.ends_with(".*") || number.ends_with(".x")) number.remove_suffix(2);
    const auto version = Version::parse(number);
    if (!version || !has(Strings{"==", "!=", "<", "<=", ">", ">=", "~="}, relation)) {
      throw bad_input("bad_version", fmt::format("'{}' is not a version or a range", trim(text)),
                      {"write a final release, such as ==2.4, ==2.4.1, ~=2.15.0 or >=2.3,<2.5"});
    }
    clauses_.push_back({relation, *version});
  }
}

bool VersionRange::accepts(const Version& version) const {
  return std::all_of(clauses_.begin(), clauses_.end(), [&](const Clause& clause) {
    const Version& bound = clause.version;
    if (clause.relation == "==") return version.in_series(bound);
    if (clause.relation == "!=") return !version.in_series(bound);
    if (clause.relation == "<") return version < bound;
    if (clause.relation == "<=") return version < bound || version.in_series(bound);
    if (clause.relation == ">") return version > bound && !version.in_series(bound);
    if (clause.relation == ">=") return version >= bound;
    return version >= bound && version.in_series(bound.head(std::max<size_t>(bound.size() - 1, 1)));
  });
}

std::string VersionRange::text() const {
  Strings pieces;
  for (const Clause& clause : clauses_) add_once(pieces, clause.relation + clause.version.text());
  return join(pieces, ",");
}

Version VersionRange::anchor() const { return any() ? Version() : clauses_.front().version; }

void VersionRange::narrow(const VersionRange& other) {
  clauses_.insert(clauses_.end(), other.clauses_.begin(), other.clauses_.end());
}

}  // namespace gpuenv
