#pragma once

#include <array>
#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuenv {

// Numbers joined by dots. Parts compare as integers and missing ones are zero, but the spelling is
// kept: driver 450.36.06 prints as NVIDIA writes it. The default value is "unknown".
class Version {
 public:
  Version() = default;
  // Throws on text that is no version.
  explicit Version(std::string_view text);
  static std::optional<Version> parse(std::string_view text);

  [[nodiscard]] bool known() const { return size_ > 0; }
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] unsigned part(size_t index) const { return index < size() ? parts_[index] : 0; }
  // The first `count` parts.
  [[nodiscard]] Version head(size_t count) const;
  // Whether this version lies in a series: 2.4.1 is in 2.4 and in 2.
  [[nodiscard]] bool in_series(const Version& series) const;

  std::weak_ordering operator<=>(const Version& other) const;
  bool operator==(const Version& other) const { return std::is_eq(*this <=> other); }

 private:
  std::array<unsigned, 6> parts_{};
  size_t size_ = 0;
  std::string text_;
};

using Versions = std::vector<Version>;

std::vector<std::string> texts_of(const Versions& versions);
// CUDA's own encoding: 11020 is 11.2.
Version version_from_cuda_int(int value);

// Clauses such as ">=2.3,<2.5", all of which must hold. It differs from pip in one way: a short
// version names its whole series, so "==2.4" and "<=2.4" take 2.4.4. The default takes everything.
class VersionRange {
 public:
  VersionRange() = default;
  // Throws on text that is no range.
  explicit VersionRange(std::string_view text);

  [[nodiscard]] bool accepts(const Version& version) const;
  [[nodiscard]] bool any() const { return clauses_.empty(); }
  [[nodiscard]] std::string text() const;
  // A version that the range mentions, to look for neighbours of; unknown if there is none.
  [[nodiscard]] Version anchor() const;
  void narrow(const VersionRange& other);

 private:
  struct Clause {
    std::string relation;
    Version version;
  };
  std::vector<Clause> clauses_;
};

}  // namespace gpuenv
