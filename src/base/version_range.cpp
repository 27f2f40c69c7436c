#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/version.hpp"

namespace gpuenv {
namespace {

// In the order of VersionRange::Relation.
constexpr std::array<std::string_view, 8> signs{"===", "==", "!=", "<=", ">=", "~=", "<", ">"};

// Releases of Python packages have three numbers, so a shorter clause names a series.
constexpr size_t full_size = 3;

}  // namespace

VersionRange::VersionRange(std::string_view text, Short meaning) {
  for (const std::string& piece : split(trim(text), ',')) {
    auto clause = read_clause(trim(piece), meaning);
    if (!clause) {
      throw bad_input(
          "bad_version", fmt::format("'{}' is not a version or a range", trim(text)),
          {"write it as pip does, such as ==2.4.1, ==2.4.0rc3, ~=2.15.0 or >=2.3,<2.5"});
    }
    clauses_.push_back(std::move(*clause));
  }
}

std::optional<VersionRange::Clause> VersionRange::read_clause(std::string_view text,
                                                              Short meaning) {
  const std::string_view sign = text.substr(0, text.find_first_not_of("<>=!~"));
  const std::string_view standard = sign.empty() || sign == "=" ? "==" : sign;
  if (!has(signs, standard)) return std::nullopt;
  const auto relation = static_cast<Relation>(std::ranges::find(signs, standard) - signs.begin());
  std::string_view rest = trim(text.substr(sign.size()));
  if (relation == Relation::identical) {
    if (words(rest).size() != 1) return std::nullopt;
    return Clause{relation, Reach::itself, Version::parse_pep440(rest).value_or(Version()),
                  lower(rest)};
  }
  const bool starred = (rest.ends_with(".*") || rest.ends_with(".x")) && !contains(rest, "+");
  if (starred) rest.remove_suffix(2);
  auto version = rest == trim(rest) ? Version::parse_pep440(rest) : std::nullopt;
  const bool equality = relation == Relation::equal || relation == Relation::unequal;
  if (!version || (starred && !version->is_plain()) || (version->has_local_ && !equality))
    return std::nullopt;
  // A single "=" is conda's, to which it names a series.
  const bool series = version->is_plain() && (starred || meaning == Short::series || sign == "=");
  const Reach reach = starred && equality ? Reach::prefix
                      : series            ? Reach::longer_ones
                                          : Reach::itself;
  // With its zeros, the clause reads the same on the command line, and names a release.
  constexpr std::array changed_by_series{Relation::equal, Relation::unequal, Relation::at_most,
                                         Relation::above};
  if (reach == Reach::itself && version->is_plain() && has(changed_by_series, relation)) {
    while (version->size() < full_size) version = Version(version->text() + ".0");
  }
  return Clause{relation, reach, std::move(*version), ""};
}

bool VersionRange::holds(const Clause& clause, const Version& version) {
  const Version& bound = clause.version;
  const auto order = bound.has_local_ ? version <=> bound : version.compare_public(bound);
  const bool series = clause.reach == Reach::prefix ||
                      (clause.reach == Reach::longer_ones && version.size() > bound.size());
  const bool same = series ? version.in_series(bound) : std::is_eq(order);
  const auto of_same_release = [&] {
    return version.epoch_ == bound.epoch_ && version.parts_ == bound.parts_;
  };
  const Version::Suffix& own = version.suffix_;
  switch (clause.relation) {
    case Relation::identical:
      return version.text() == clause.literal || version.normal_text() == clause.literal;
    case Relation::equal:
      return same;
    case Relation::unequal:
      return !same;
    case Relation::at_most:
      return same || std::is_lt(order);
    case Relation::at_least:
      return std::is_gteq(order);
    case Relation::compatible:
      return std::is_gteq(order) &&
             version.in_series(bound.head(std::max<size_t>(bound.size() - 1, 1)));
    case Relation::below: {
      // "<2.0" does not take the pre-releases of 2.0, nor "<2.0.post1" those of 2.0.post1.
      const bool leads_up = !bound.is_prerelease() && of_same_release() &&
                            (!bound.is_postrelease() || (own.phase == Version::Phase::final &&
                                                         own.post == bound.suffix_.post));
      return std::is_lt(order) && !leads_up;
    }
    case Relation::above: {
      // ">2.0" does not take the post-releases of 2.0, nor ">2.0rc1" those of 2.0rc1.
      const bool follows_up =
          of_same_release() && bound.suffix_ == Version::Suffix{.phase = own.phase, .pre = own.pre};
      return std::is_gt(order) && !same && !follows_up;
    }
  }
  return false;
}

bool VersionRange::accepts(const Version& version) const {
  return std::ranges::all_of(clauses_,
                             [&](const Clause& clause) { return holds(clause, version); });
}

bool VersionRange::names_prerelease() const {
  return std::ranges::any_of(clauses_, [](const Clause& clause) {
    return clause.relation != Relation::unequal && clause.version.is_prerelease();
  });
}

std::string VersionRange::text() const {
  Strings pieces;
  for (const auto& [relation, reach, version, literal] : clauses_) {
    std::string bound = relation == Relation::identical ? literal : version.text();
    if (reach == Reach::prefix && version.size() >= full_size) bound += ".*";
    add_once(pieces, std::string(signs[static_cast<size_t>(relation)]) + bound);
  }
  return join(pieces, ",");
}

Version VersionRange::anchor() const { return any() ? Version() : clauses_.front().version; }

Version VersionRange::pinned() const {
  Version longest;
  for (const Clause& clause : clauses_) {
    const bool pins = clause.relation == Relation::identical ||
                      (clause.relation == Relation::equal && clause.reach != Reach::prefix);
    if (pins && clause.version.text().size() > longest.text().size()) longest = clause.version;
  }
  return longest;
}

void VersionRange::narrow(const VersionRange& other) {
  clauses_.insert(clauses_.end(), other.clauses_.begin(), other.clauses_.end());
}

}  // namespace gpuenv
