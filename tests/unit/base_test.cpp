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
  for (const char* text :
       {"", ".", "1.", "1..2", "-1", "1.x", "1 ", "99999999999", "1.0rc1", "v1"}) {
    EXPECT_FALSE(Version::parse(text)) << text;
  }
}

TEST(Version, HasTheOrderOfPep440) {
  const Strings ascending = words(
      "1.dev0 1.0.dev456 1.0a1 1.0a2.dev456 1.0a12 1.0b2 1.0b2.post345.dev456 1.0b2.post345 1.0rc1 "
      "1.0 1.0+abc.5 1.0+abc.10 1.0+5 1.0.post0.dev34 1.0.post0 1.0.15 1.1.dev202401011200 1!0.1");
  for (size_t i = 1; i < ascending.size(); ++i)
    EXPECT_TRUE(Version(ascending[i - 1]) < Version(ascending[i])) << ascending[i];
}

TEST(Version, NamesItsParts) {
  const Version version("V2.01.0-Alpha.R3_DEV+NV24_05");
  EXPECT_EQ(version.text(), "2.01.0a0.post3.dev0+nv24.5");
  EXPECT_EQ(version.normal_text(), "2.1.0a0.post3.dev0+nv24.5");
  EXPECT_EQ(version.without_local().text(), "2.01.0a0.post3.dev0");
  EXPECT_EQ(version.local(), "nv24.5");
  EXPECT_EQ(version.release().text(), "2.01.0");
  EXPECT_EQ(version.head(2).text(), "2.01");
  EXPECT_TRUE(version.release() == Version("2.1"));
  EXPECT_TRUE(version.is_prerelease());
  EXPECT_FALSE(Version("0.0.28.post3").is_prerelease());
}

TEST(VersionRange, AFullVersionMeansWhatPep440Says) {
  EXPECT_FALSE(accepts("==0.0.28", "0.0.28.post3"));
  EXPECT_FALSE(accepts("<=0.0.28", "0.0.28.post3"));
  EXPECT_FALSE(accepts(">0.0.28", "0.0.28.post3"));
  EXPECT_TRUE(accepts("==0.0.28.*", "0.0.28.post3"));
  EXPECT_TRUE(accepts("==0.0", "0.0.28.post3"));
  EXPECT_TRUE(accepts("==8.9.7", "8.9.7.29"));
  EXPECT_TRUE(accepts("==2.1.0", "2.1.0+cu118"));
  EXPECT_FALSE(accepts("===2.1.0", "2.1.0+cu118"));
  EXPECT_FALSE(accepts("<2.4", "2.4.0rc3"));
  EXPECT_TRUE(accepts("<2.4rc4", "2.4.0rc3"));
  EXPECT_TRUE(accepts("<2.4.post1", "2.4rc3"));
  EXPECT_FALSE(accepts("<2.4.post1", "2.4.post1.dev0"));
  EXPECT_TRUE(accepts(">2.4rc1", "2.4.post1+a"));
  EXPECT_FALSE(accepts(">2.4rc1", "2.4rc1.post1"));
}

TEST(VersionRange, SaysWhatItPins) {
  EXPECT_EQ(VersionRange(">=2,==2.1,==2.1.0a0+32f93b1").pinned().text(), "2.1.0a0+32f93b1");
  EXPECT_FALSE(VersionRange(">=2,==2.1.0.*").pinned().known());
  EXPECT_TRUE(VersionRange(">=2.4.0rc3").names_prerelease());
  EXPECT_FALSE(VersionRange("!=2.4.0rc3").names_prerelease());
  EXPECT_EQ(VersionRange("==2.1,<3", VersionRange::Short::padded).text(), "==2.1.0,<3");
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
  for (const char* text : {"==", "=>2", "2.4rc1.*", ">=1+a", ">=1,,<2"})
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
