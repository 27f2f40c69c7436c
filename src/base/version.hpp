#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuenv {

// A version of PEP 440, such as 2.4.1, 0.0.28.post3 or 2.1.0a0+32f93b1, in that standard's order.
// The numbers keep their spelling, so driver 450.36.06 prints as NVIDIA writes it; what follows
// them is normalised. The default value is "unknown".
class Version {
 public:
  Version() = default;
  // As parse_pep440, but throws on text that is no version.
  explicit Version(std::string_view text);
  // Only numbers joined by dots: for drivers, sonames and the names of files.
  static std::optional<Version> parse(std::string_view text);
  // Any spelling that PEP 440 allows: for the versions of Python packages.
  static std::optional<Version> parse_pep440(std::string_view text);

  [[nodiscard]] bool known() const { return size_ > 0; }
  [[nodiscard]] const std::string& text() const { return text_; }
  // PEP 440's normal form, in which the numbers have no leading zeros either.
  [[nodiscard]] std::string normal_text() const;

  // The count of the release's numbers, and each of them. Missing ones are zero.
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] unsigned part(size_t index) const { return index < size() ? parts_[index] : 0; }
  // The numbers alone, with their epoch: 2.1.0 of 2.1.0a0+32f93b1.
  [[nodiscard]] Version release() const { return head(size()); }
  // The first `count` numbers alone.
  [[nodiscard]] Version head(size_t count) const;
  // Whether the numbers start with those of a series: 2.4.1 and 2.4.0rc1 are in 2.4 and in 2.
  [[nodiscard]] bool in_series(const Version& series) const;

  // Whether it is numbers and nothing after them.
  [[nodiscard]] bool is_plain() const { return suffix_ == Suffix() && !has_local_; }
  // Whether it is an alpha, a beta, a release candidate or a development release.
  [[nodiscard]] bool is_prerelease() const;
  [[nodiscard]] bool is_postrelease() const { return suffix_.post != 0; }
  // What follows "+", or nothing.
  [[nodiscard]] std::string_view local() const;
  [[nodiscard]] Version without_local() const;

  std::weak_ordering operator<=>(const Version& other) const;
  bool operator==(const Version& other) const { return std::is_eq(*this <=> other); }

 private:
  friend class VersionParser;
  friend class VersionRange;

  // `development` is a development release of the final one, which comes before its alphas.
  enum class Phase : std::uint8_t { development, alpha, beta, candidate, final };
  // The members stand in the order in which they count.
  struct Suffix {
    Phase phase = Phase::final;
    std::uint64_t pre = 0;
    std::uint64_t post = 0;          // One more than its number; zero if there is none.
    std::uint64_t dev = UINT64_MAX;  // The largest value if there is none.
    std::strong_ordering operator<=>(const Suffix&) const = default;  // NOLINT(*-use-nullptr)
  };

  [[nodiscard]] std::weak_ordering compare_public(const Version& other) const;
  [[nodiscard]] std::string suffix_text() const;

  std::array<unsigned, 6> parts_{};
  unsigned epoch_ = 0;
  std::uint8_t size_ = 0;
  bool has_local_ = false;
  Suffix suffix_;
  std::string text_;
};

using Versions = std::vector<Version>;

std::vector<std::string> texts_of(const Versions& versions);
// CUDA's own encoding: 11020 is 11.2.
Version version_from_cuda_int(int value);

// Clauses of PEP 440, such as ">=2.3,<2.5", all of which must hold. The default takes everything.
// A bare "2.4", "=2.4" and "2.4.x" are read too.
class VersionRange {
 public:
  // What a clause means for a version that has more numbers than the clause has.
  enum class Short : std::uint8_t {
    series,  // It names its whole series, so "==2.4" and "<=2.4" take 2.4.4.
    padded,  // Zeros fill it up, as in pip: "==2.4" is 2.4.0 alone.
  };

  VersionRange() = default;
  // Throws on text that is no range.
  explicit VersionRange(std::string_view text, Short meaning = Short::series);

  // A pre-release is judged like any other version. Whether to offer one is the caller's choice.
  [[nodiscard]] bool accepts(const Version& version) const;
  [[nodiscard]] bool any() const { return clauses_.empty(); }
  // Whether a clause other than "!=" names a pre-release, which is how pip's users ask for them.
  [[nodiscard]] bool names_prerelease() const;
  // The spelling for Short::series.
  [[nodiscard]] std::string text() const;
  // A version that the range mentions, to look for neighbours of; unknown if there is none.
  [[nodiscard]] Version anchor() const;
  // The longest version that a clause with "==" or "===" and no ".*" names, or else unknown.
  [[nodiscard]] Version pinned() const;
  void narrow(const VersionRange& other);

 private:
  enum class Relation : std::uint8_t {
    identical,
    equal,
    unequal,
    at_most,
    at_least,
    compatible,
    below,
    above,
  };
  // Which versions count as the clause's own.
  enum class Reach : std::uint8_t { itself, longer_ones, prefix };
  struct Clause {
    Relation relation;
    Reach reach;
    Version version;
    std::string literal;  // What follows "===".
  };

  static std::optional<Clause> read_clause(std::string_view text, Short meaning);
  static bool holds(const Clause& clause, const Version& version);

  std::vector<Clause> clauses_;
};

}  // namespace gpuenv
