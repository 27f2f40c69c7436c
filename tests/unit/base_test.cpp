#include <gtest/gtest.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/version.hpp"

namespace gpuenv {
namespace {

bool accepts(const char* range, const char* version) {
  return VersionRange(range).accepts(Version(version));
}

TEST(Version, ComparesPartsAsNumbersAndKeepsTheSpelling) {
  EXPECT_TRUE(Version("2.10") > Version("2.9"));
  EXPECT_TRUE(Version("570.124.06") > Version("570.86.10"));
  EXPECT_TRUE(Version("11") == Version("11.0.0"));
  EXPECT_EQ(Version("450.36.06").text(), "450.36.06");
  EXPECT_EQ(version_from_cuda_int(11020).text(), "11.2");
}

TEST(Version, RefusesOtherText) {
  for (const char* text : {"", ".", "1.", "1..2", "-1", "1.x", "1 ", "99999999999"}) {
    EXPECT_FALSE(Version::parse(text)) << text;
  }
}

TEST(VersionRange, AShortVersionNamesItsSeries) {
  for (const char* range :
       {"", "==2.4", "=2.4", "2.4", "==2.4.*", "<=2.4", "~=2.4.0", "~=2.3", ">=2.3, <2.5", "==2"}) {
    EXPECT_TRUE(accepts(range, "2.4.4")) << range;
  }
  for (const char* range : {"==2.4.0", "!=2.4", ">2.4", "<2.4", "~=2.3.0", "==2.40", "~=1.0"}) {
    EXPECT_FALSE(accepts(range, "2.4.4")) << range;
  }
}

TEST(VersionRange, RefusesOtherText) {
  for (const char* text : {"==", "=>2", "2.4rc1", ">=1,,<2"})
    EXPECT_THROW(VersionRange{text}, Error) << text;
}

TEST(Text, SuggestsOnlyCloseWords) {
  EXPECT_EQ(nearest_word("tensorflwo", {"tf", "tensorflow"}), "tensorflow");
  EXPECT_EQ(nearest_word("numpy", {"tf", "tensorflow"}), std::nullopt);
}

TEST(Text, ForeignTextStaysText) {
  EXPECT_EQ(printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(shell_word("/a/b-1"), "/a/b-1");
  EXPECT_EQ(shell_word("it's $x"), R"('it'\''s $x')");
}

}  // namespace
}  // namespace gpuenv
