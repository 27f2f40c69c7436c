#include <gtest/gtest.h>

#include "resolve/resolver.hpp"

namespace gpuenv {
namespace {

const Catalog& catalog() {
  static const Catalog built_in = read_catalog(builtin_data());
  return built_in;
}

std::variant<Plan, Refusal> outcome(const std::string& request, const char* driver,
                                    const Strings& gpus, const char* glibc = "2.36") {
  Machine machine{.name = "the node", .arch = "x86_64", .glibc = Version(glibc)};
  machine.driver.version = Version::parse(driver).value_or(Version());
  for (const std::string& gpu : gpus) machine.gpus.push_back(parse_gpu(gpu, catalog()));
  return resolve({parse_requirements({request}, catalog())}, catalog(), make_site({machine}));
}

// "2.4.4 cuda=11.0.3 cudnn=8.0.5.39 no_ptxas": the release, the versions, then the warnings.
std::string summary(const std::variant<Plan, Refusal>& result) {
  if (const auto* refusal = std::get_if<Refusal>(&result))
    return "refused: " + refusal->obstacle.code;
  const Plan& plan = std::get<Plan>(result);
  Strings pieces;
  for (const LockedFramework& framework : plan.lock.frameworks)
    pieces.push_back(framework.version.text());
  for (const auto& [family, version] : plan.lock.versions)
    pieces.push_back(family + "=" + version.head(2).text());
  for (const Remark& warning : plan.warnings) add_once(pieces, warning.code);
  return join(pieces, " ");
}

TEST(Requirements, AreReadAsUsersSpellThem) {
  const std::vector<std::pair<Strings, std::string>> cases{
      {{"TensorFlow == 2.4.1"}, "tensorflow==2.4.1"},
      {{"TensorFlow", "==", "2.4.1"}, "tensorflow==2.4.1"},
      {{"tensorflow", "2.4"}, "tensorflow==2.4"},
      {{"tensorflow_gpu=2.4"}, "tensorflow==2.4"},
      {{"tensorflow[and-cuda]~=2.15.0"}, "tensorflow~=2.15.0"},
      {{"tensorflow==2.15.0.post1"}, "tensorflow==2.15.0"},
      {{"tf>=2.3, <2.5"}, "tensorflow>=2.3,<2.5"},
      {{"tf>=2.3", "tensorflow (<2.5)"}, "tensorflow>=2.3,<2.5"}};
  for (const auto& [words, expected] : cases) {
    const auto requirements = parse_requirements(words, catalog());
    ASSERT_EQ(requirements.size(), 1U) << expected;
    EXPECT_EQ(to_text(requirements[0]), expected);
  }
}

TEST(Gpus, AreReadAsUsersSpellThem) {
  for (const char* text :
       {"sm_70", "SM70", "7.0", "70", "compute_70", "v100", "Tesla V100-SXM2-16GB"}) {
    EXPECT_EQ(target_of(parse_gpu(text, catalog())), "sm_70") << text;
  }
  for (const char* text : {"rtx3090", "NVIDIA GeForce RTX 3090", "3090", "A10", "RTX A6000"}) {
    EXPECT_EQ(target_of(parse_gpu(text, catalog())), "sm_86") << text;
  }
  EXPECT_EQ(target_of(parse_gpu("sm_120a", catalog())), "sm_120");
  EXPECT_EQ(target_of(parse_gpu("GTX TITAN X", catalog())), "sm_52");
  EXPECT_EQ(target_of(parse_gpu("TITAN X (Pascal)", catalog())), "sm_61");
  EXPECT_THROW(parse_gpu("sm_71", catalog()), Error);
}

TEST(Resolver, KeepsToTheTestedSetUnlessThereIsAReason) {
  EXPECT_EQ(summary(outcome("tf==2.10", "535.54.03", {"RTX 4090"})),
            "2.10.1 cuda=11.2 cudnn=8.1 ptxas=11.8");
  EXPECT_EQ(summary(outcome("tf==2.10", "535.54.03", {"H100"})),
            "2.10.1 cuda=11.8 cudnn=8.6 ptxas=11.8 moved_version ptx_only");
  EXPECT_EQ(summary(outcome("tf==2.19", "580.65.06", {"RTX 5090"})),
            "2.19.1 cuda=12.9 cudnn=9.10 ptxas=12.9 moved_version ptx_only");
  EXPECT_EQ(summary(outcome("tf==1.14", "418.87.00", {"V100"})),
            "1.14.0 cuda=10.0 cudnn=7.6 no_ptxas nearest_version");
}

TEST(Resolver, KnowsTheDriverFloorsAndMinorVersionCompatibility) {
  EXPECT_EQ(summary(outcome("tf==2.4", "450.36.06", {"T4"})), "2.4.4 cuda=11.0 cudnn=8.0 no_ptxas");
  EXPECT_EQ(summary(outcome("tf==2.5", "450.51.06", {"T4"})), "refused: driver_too_old");
  EXPECT_EQ(summary(outcome("tf==2.5", "450.80.02", {"T4"})),
            "2.5.3 cuda=11.2 cudnn=8.1 ptxas=11.8 minor_version_compatibility");
  EXPECT_EQ(summary(outcome("tf==2.15", "525.60.13", {"H100"})), "refused: ptx_newer_than_driver");
}

TEST(Resolver, HoldsEveryGpuAndGlibcAgainstTheBuild) {
  EXPECT_EQ(summary(outcome("tf==2.17", "560.28.03", {"A100", "GTX 980"})), "refused: gpu_too_old");
  EXPECT_EQ(summary(outcome("tf==2.3", "535.54.03", {"A100"})),
            "2.3.4 cuda=10.1 cudnn=7.6 ptxas=11.8 ptx_only");
  EXPECT_EQ(summary(outcome("tf==2.21", "560.28.03", {"A100"}, "2.17")), "refused: glibc_too_old");
}

TEST(Resolver, TakesTheNewestReleaseThatRuns) {
  EXPECT_EQ(summary(outcome("tf", "418.87.00", {"T4"})),
            "2.3.4 cuda=10.1 cudnn=7.6 no_ptxas older_release");
  EXPECT_EQ(summary(outcome("tf>=2.3,<2.5", "", {})), "2.4.4 cuda=11.0 cudnn=8.0 no_ptxas");
}

TEST(Data, EveryTensorFlowReleaseResolvesAndGetsEverySoname) {
  Strings series;
  for (const Pick& pick : picks_of(*catalog().framework("tensorflow"))) {
    const auto result = outcome("tensorflow==" + pick.release.text(), "", {});
    ASSERT_TRUE(std::holds_alternative<Plan>(result)) << pick.release.text();
    const Lock& lock = std::get<Plan>(result).lock;
    for (const std::string& soname : pick.build->sonames)
      EXPECT_TRUE(has(lock.sonames, soname)) << soname;
    for (const char* component : {"cupti", "nvrtc", "libdevice", "licence"})
      EXPECT_TRUE(holds(lock, component));
    const std::string text = to_json(lock).pretty();
    EXPECT_EQ(to_json(read_lock(text, "a lock")).pretty(), text);
    add_once(series, pick.release.head(2).text());
  }
  for (int minor = 0; minor <= 22; ++minor) EXPECT_TRUE(has(series, "2." + std::to_string(minor)));
  for (const char* old : {"1.13", "1.14", "1.15"}) EXPECT_TRUE(has(series, old));
}

}  // namespace
}  // namespace gpuenv
