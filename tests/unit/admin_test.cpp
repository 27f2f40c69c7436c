#include <archive_entry.h>
#include <gtest/gtest.h>

#include <random>

#include "archive/libarchive.hpp"
#include "archive/tar_writer.hpp"
#include "base/hostlist.hpp"
#include "catalog/builtin.hpp"
#include "model/catalog.hpp"
#include "shell/hooks.hpp"
#include "sys/sha256.hpp"

namespace gpuenv {
namespace {

TEST(Hostlist, IsSlurms) {
  EXPECT_EQ(to_hostlist({"gpu03", "gpu01", "login", "gpu02", "gpu07", "n9", "n10"}),
            "gpu[01-03,07],login,n9,n10");
  EXPECT_EQ(from_hostlist("a[8-10,012], b"), (Strings{"a8", "a9", "a10", "a012", "b"}));
}

TEST(Hostlist, NamesComeBackWhole) {
  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < 300; ++round) {
    Strings names;
    for (int i = 0; i < 40; ++i) {
      std::string name(1 + random() % (i == 0 ? 24 : 4), ' ');
      for (char& c : name) c = std::string_view("n-0019")[random() % 6];
      add_once(names, name);
    }
    Strings back = from_hostlist(to_hostlist(names));
    std::ranges::sort(names);
    std::ranges::sort(back);
    ASSERT_EQ(back, names);
  }
}

// Images' digests rest on these bytes.
TEST(TarWriter, KeepsItsBytes) {
  std::string bytes;
  TarWriter tar([&](std::string_view piece) { bytes += piece; });
  tar.add_folder("opt");
  tar.begin_file("opt/" + std::string(120, 'f'), 2, true);
  tar.write("hi");
  tar.add_link("opt/link", std::string(120, 'f'));
  tar.finish();
  EXPECT_EQ(sha256_of(bytes), "64fc45fb0edbaeca64aaf82e4f9c1fa8cb26e278217a3fd5159dc139c95920dc");
}

TEST(TarWriter, HoldsAFilePastEightGibibytes) {
  constexpr std::int64_t size = (std::int64_t{9} << 30U) + 5;
  std::string bytes;
  TarWriter([&](std::string_view piece) { bytes += piece; }).begin_file("large", size, false);
  bytes.resize(10240);
  const Stream stream = [&] { return std::string_view(bytes); };
  LibarchiveReader reader(stream);
  EXPECT_EQ(archive_entry_size(reader.next_entry()), size);
}

TEST(InstallCommand, GivesEveryCallThePipAndThePins) {
  EXPECT_EQ(builtin_catalog_for({}).install_command("onnxruntime-gpu", Version("1.18.0"),
                                                    "pip install numpy && pip install o=={version}",
                                                    "py -m pip"),
            "py -m pip install numpy 'numpy<2' && py -m pip install o==1.18.0 'numpy<2'");
}

TEST(Hooks, KeepWhatWasAddedBehindThem) {
  const std::string script = "deactivate() {\n  unset A\n}\n";
  const std::string hooked = with_hook(script, Shell::posix, "/p").value_or("");
  EXPECT_EQ(without_hook(hooked + "export MINE=1\n"), script + "export MINE=1\n");
  EXPECT_EQ(with_hook(hooked, Shell::posix, "/p"), hooked);
}

}  // namespace
}  // namespace gpuenv
