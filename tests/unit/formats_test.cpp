// The readers of foreign formats: ELF, ld.so.cache, /proc, URLs, index pages and archive paths.

#include <gtest/gtest.h>

#include <random>

#include "archive/unpack.hpp"
#include "fetch/simple_index.hpp"
#include "fetch/url.hpp"
#include "loader/elf.hpp"
#include "loader/ld_cache.hpp"
#include "probe/probe.hpp"
#include "sys/shared_library.hpp"
#include "sys/staging.hpp"

namespace gpuenv {
namespace {

TEST(Elf, ReadsARealLibraryAndSurvivesDamagedCopies) {
  const fs::path libm = SharedLibrary("libm.so.6").file();
  const ElfFacts facts = read_elf(libm).value_or(ElfFacts());
  EXPECT_EQ(facts.soname, "libm.so.6");
  EXPECT_TRUE(has(facts.needed, "libc.so.6"));

  const Scratch scratch;
  const std::string bytes = read_file(libm);
  write_file(scratch.path() / "cut", bytes.substr(0, bytes.size() / 2));
  EXPECT_FALSE(read_elf(scratch.path() / "cut"));
  EXPECT_FALSE(read_elf(scratch.path()));
  std::mt19937 random(1);
  int still_read = 0;
  for (int i = 0; i < 100; ++i) {
    std::string damaged = bytes;
    for (int hit = 0; hit < 8; ++hit) damaged[random() % 700] = static_cast<char>(random());
    File::create(scratch.path() / "damaged", 0600).write(damaged);
    still_read += read_elf(scratch.path() / "damaged") ? 1 : 0;
    fs::remove(scratch.path() / "damaged");
  }
  EXPECT_TRUE(still_read > 0 && still_read < 100) << still_read;
}

TEST(LdCache, AgreesWithTheLoaderAndSurvivesACut) {
  const std::string bytes = read_file("/etc/ld.so.cache");
  const auto entries = parse_ld_cache(bytes);
  const auto libm = std::ranges::find(entries, "libm.so.6", &CacheEntry::name);
  ASSERT_TRUE(libm != entries.end());
  EXPECT_EQ(real_path(libm->path), SharedLibrary("libm.so.6").file());
  for (size_t size = 0; size < 200; ++size)
    EXPECT_TRUE(parse_ld_cache(bytes.substr(0, size)).empty());
}

TEST(KernelModule, BothFormsOfTheVersionLine) {
  EXPECT_EQ(parse_kernel_module_version(
                "NVRM version: NVIDIA UNIX x86_64 Kernel Module  515.76  Mon 12\n")
                .text(),
            "515.76");
  EXPECT_EQ(parse_kernel_module_version(
                "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.65.06  Release")
                .text(),
            "580.65.06");
  EXPECT_FALSE(
      parse_kernel_module_version("NVRM version:\nGCC version:  gcc version 12.2.0").known());
}

TEST(Url, SecretsAreNeverShown) {
  EXPECT_EQ(redact("https://ann:p@ss/w#rd@example.com/t/abc/x?key=1"),
            "https://example.com/t/***/x");
  EXPECT_EQ(redact("/a/folder@b"), "/a/folder@b");
}

TEST(Url, CredentialsFollowLinksOnlyToTheirOwnOrigin) {
  const std::string page = "https://ann:pw@example.com/simple/x/";
  EXPECT_EQ(follow_link(page, "../../f.whl#sha256=0"), "https://ann:pw@example.com/f.whl");
  EXPECT_EQ(follow_link(page, "https://example.com/f.whl"), "https://ann:pw@example.com/f.whl");
  EXPECT_EQ(follow_link(page, "https://example.org/f.whl"), "https://example.org/f.whl");
  EXPECT_EQ(follow_link(page, "//example.org/f.whl"), "https://example.org/f.whl");
  EXPECT_EQ(follow_link(page, "http://example.com/f.whl"), "http://example.com/f.whl");
  EXPECT_EQ(append_element("https://example.com/m?k=1", "a+b c"),
            "https://example.com/m/a%2Bb%20c?k=1");
}

TEST(SimpleIndex, FindsTheExactFile) {
  const std::string page =
      "<a href=x-a+1.whl>.</a> <a data-x href = 'p/a%2B1.whl?a=1&amp;b#h'>.</a>";
  EXPECT_EQ(find_link(page, false, "a+1.whl"), "p/a%2B1.whl?a=1&b#h");
  EXPECT_EQ(find_link(page, false, "a.whl"), std::nullopt);
}

TEST(Placement, TakesFilesByGlobAndTreesWhole) {
  EXPECT_EQ(placed_path({"*/lib/libx.so.*", "lib"}, "top/lib/libx.so.1"), "lib/libx.so.1");
  EXPECT_EQ(placed_path({"*/lib/libx.so*", "lib"}, "top/lib/stubs/libx.so"), std::nullopt);
  EXPECT_EQ(placed_path({"*/include/", "include"}, "top/include/a/b.h"), "include/a/b.h");
  EXPECT_EQ(placed_path({"*/include/", "include"}, "top/include"), std::nullopt);
}

}  // namespace
}  // namespace gpuenv
