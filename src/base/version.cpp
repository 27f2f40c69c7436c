#include "base/version.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuenv {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr size_t release_digits = 9;
constexpr size_t suffix_digits = 18;  // Nightly builds count in dates and times.

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of(digits) == std::string_view::npos;
}

// Segment by segment. Numbers, which have no leading zeros here, rank above words.
std::weak_ordering compare_local(std::string_view left, std::string_view right) {
  const auto keys = [](std::string_view local) {
    std::vector<std::pair<size_t, std::string>> result;
    for (const std::string& segment : split(local, '.'))
      result.emplace_back(is_number(segment) ? segment.size() : 0, segment);
    return result;
  };
  return keys(left) <=> keys(right);
}

}  // namespace

// Reads the parts of a version from left to right. The text must be in lower case.
class VersionParser {
 public:
  explicit VersionParser(std::string_view text) : rest_(text) {}

  std::optional<Version> numbers_only() {
    read_release();
    return finish();
  }

  std::optional<Version> pep440() {
    take("v");
    if (contains(rest_, "!")) {
      version_.epoch_ = static_cast<unsigned>(number(release_digits));
      sound_ = take("!") && sound_;
      if (version_.epoch_ != 0) version_.text_ = fmt::format("{}!", version_.epoch_);
    }
    read_release();
    if (!rest_.empty()) read_suffix();
    if (take("+")) read_local();
    return finish();
  }

 private:
  using Phase = Version::Phase;

  std::optional<Version> finish() {
    if (!sound_ || !rest_.empty()) return std::nullopt;
    return std::move(version_);
  }

  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  bool take_separator() { return take(".") || take("-") || take("_"); }

  [[nodiscard]] bool digit_at(size_t index) const {
    return index < rest_.size() && rest_[index] >= '0' && rest_[index] <= '9';
  }

  bool take_before_digit(std::string_view separator) { return digit_at(1) && take(separator); }

  std::uint64_t number(size_t most_digits) {
    std::uint64_t value = 0;
    size_t length = 0;
    for (; length < most_digits && digit_at(length); ++length)
      value = value * 10 + static_cast<std::uint64_t>(rest_[length] - '0');
    if (length == 0 || digit_at(length)) sound_ = false;
    rest_.remove_prefix(length);
    return value;
  }

  void read_release() {
    const std::string_view start = rest_;
    do {
      version_.parts_[version_.size_++] = static_cast<unsigned>(number(release_digits));
    } while (version_.size_ < version_.parts_.size() && take_before_digit("."));
    version_.text_ += start.substr(0, start.size() - rest_.size());
  }

  // The number of a part such as "rc1", "-RC.1" or ".rc", if one of these words comes next.
  std::optional<std::uint64_t> labelled(std::initializer_list<std::string_view> labels) {
    const std::string_view start = rest_;
    take_separator();
    for (const std::string_view label : labels) {
      if (!take(label)) continue;
      take_separator();
      return digit_at(0) ? number(suffix_digits) : 0;
    }
    rest_ = start;
    return std::nullopt;
  }

  void read_suffix() {
    Version::Suffix& suffix = version_.suffix_;
    const auto read_phase = [&](Phase phase, std::initializer_list<std::string_view> labels) {
      const auto pre = labelled(labels);
      if (pre) suffix = {.phase = phase, .pre = *pre};
      return pre.has_value();
    };
    const bool pre = read_phase(Phase::alpha, {"alpha", "a"}) ||
                     read_phase(Phase::beta, {"beta", "b"}) ||
                     read_phase(Phase::candidate, {"rc", "c", "preview", "pre"});
    const auto post =
        take_before_digit("-") ? number(suffix_digits) : labelled({"post", "rev", "r"});
    if (post) suffix.post = *post + 1;
    if (const auto dev = labelled({"dev"})) {
      suffix.dev = *dev;
      if (!pre && !post) suffix.phase = Phase::development;
    }
    version_.text_ += version_.suffix_text();
  }

  void read_local() {
    Strings segments;
    do {
      std::string_view segment =
          rest_.substr(0, rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789"));
      rest_.remove_prefix(segment.size());
      if (segment.empty()) sound_ = false;
      if (is_number(segment))
        segment.remove_prefix(std::min(segment.find_first_not_of('0'), segment.size() - 1));
      segments.emplace_back(segment);
    } while (sound_ && take_separator());
    version_.has_local_ = true;
    version_.text_ += "+" + join(segments, ".");
  }

  std::string_view rest_;
  Version version_;
  bool sound_ = true;
};

Version::Version(std::string_view text) {
  auto parsed = parse_pep440(text);
  if (!parsed) {
    throw bad_input("bad_version", fmt::format("'{}' is not a version", text),
                    {"a version looks like 2.4.1, 2.4.0rc3 or 0.0.28.post3"});
  }
  *this = std::move(*parsed);
}

std::optional<Version> Version::parse(std::string_view text) {
  return VersionParser(text).numbers_only();
}

std::optional<Version> Version::parse_pep440(std::string_view text) {
  if (auto plain = parse(text)) return plain;
  const std::string lowered = lower(trim(text));
  return VersionParser(lowered).pep440();
}

std::string Version::suffix_text() const {
  std::string text;
  if (suffix_.phase == Phase::alpha) text = "a";
  if (suffix_.phase == Phase::beta) text = "b";
  if (suffix_.phase == Phase::candidate) text = "rc";
  if (!text.empty()) text += std::to_string(suffix_.pre);
  if (is_postrelease()) text += fmt::format(".post{}", suffix_.post - 1);
  if (suffix_.dev != Suffix().dev) text += fmt::format(".dev{}", suffix_.dev);
  return text;
}

std::string Version::normal_text() const {
  Strings numbers;
  for (size_t i = 0; i < size(); ++i) numbers.push_back(std::to_string(part(i)));
  return fmt::format("{}{}{}{}{}", epoch_ == 0 ? "" : fmt::format("{}!", epoch_),
                     join(numbers, "."), suffix_text(), has_local_ ? "+" : "", local());
}

Version Version::head(size_t count) const {
  if (count >= size() && is_plain()) return *this;
  Version result;
  result.epoch_ = epoch_;
  size_t end = 0;
  for (; result.size_ < std::min(count, size()); ++result.size_) {
    result.parts_[result.size_] = parts_[result.size_];
    end = text_.find_first_not_of("0123456789!", end + 1);
  }
  result.text_ = text_.substr(0, end);
  return result;
}

bool Version::in_series(const Version& series) const {
  for (size_t i = 0; i < series.size(); ++i) {
    if (parts_[i] != series.parts_[i]) return false;
  }
  return epoch_ == series.epoch_ || !series.known();
}

bool Version::is_prerelease() const {
  return suffix_.phase != Phase::final || suffix_.dev != Suffix().dev;
}

std::string_view Version::local() const {
  return has_local_ ? std::string_view(text_).substr(text_.find('+') + 1) : std::string_view();
}

Version Version::without_local() const {
  Version result = *this;
  if (has_local_) result.text_.erase(text_.find('+'));
  result.has_local_ = false;
  return result;
}

std::weak_ordering Version::compare_public(const Version& other) const {
  if (epoch_ != other.epoch_) return epoch_ <=> other.epoch_;
  for (size_t i = 0; i < parts_.size(); ++i) {
    if (parts_[i] != other.parts_[i]) return parts_[i] <=> other.parts_[i];
  }
  return suffix_ <=> other.suffix_;
}

std::weak_ordering Version::operator<=>(const Version& other) const {
  const std::weak_ordering order = compare_public(other);
  if (std::is_neq(order) || (!has_local_ && !other.has_local_)) return order;
  return compare_local(local(), other.local());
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

}  // namespace gpuenv
