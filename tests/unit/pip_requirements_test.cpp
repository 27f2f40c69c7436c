#include "resolve/pip_requirements.hpp"

#include <gtest/gtest.h>

#include "planning.hpp"

namespace gpuenv {
namespace {

using namespace std::string_literals;

// The requirements of "a/main.txt", or the error's message.
std::string read(const std::string& main, const char* python = "", const std::string& other = "") {
  const auto file = [&](const std::string& path) { return path == "a/main.txt" ? main : other; };
  try {
    const MarkerFacts facts{"x86_64", Version::parse(python).value_or(Version())};
    Strings texts;
    for (const Requirement& r :
         requirements_of(read_requirements_file("a/main.txt", file, facts, catalog()), catalog())) {
      texts.push_back(to_text(r));
    }
    return join(texts, " ");
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(RequirementsFile, PassesOverAllThatIsUnrelated) {
  EXPECT_EQ(
      read("# top\nnumpy==1.0rc1\n-e .\n--pre\ntorchvision==0.1\nonnxruntime==1.18.0\ncuda==1\n"
           "git+https://example.com/a.git#egg=b\n\n  TensorFlow_GPU == 2.4.1  # why\n"),
      "tensorflow==2.4.1");
}

TEST(RequirementsFile, VersionsMeanWhatTheyMeanToPip) {
  EXPECT_EQ(read("tensorflow==2.4"), "tensorflow==2.4.0");
  EXPECT_EQ(read("tensorflow==2.4.*"), "tensorflow==2.4");
  EXPECT_EQ(read("tensorflow[and-cuda]>2.15,<2.17"), "tensorflow>2.15.0,<2.17");
}

TEST(RequirementsFile, HashesAndContinuedLines) {
  EXPECT_EQ(read("torch==2.1.2 \\\r\n    --hash=sha256:ab \\\r\n    --hash=sha256:cd\r\n    # via "
                 "x\r\njax==0.4.30\r\n"),
            "torch==2.1.2 jax==0.4.30");
}

TEST(RequirementsFile, Encodings) {
  EXPECT_EQ(read("\xEF\xBB\xBFjax"), "jax");
  EXPECT_EQ(read("\xFF\xFEj\0a\0x\0\r\0\n\0"s), "jax");
  EXPECT_EQ(read("\xFE\xFF\0j\0a\0x"s), "jax");
  EXPECT_EQ(read("j\0a\0x\0"s), "jax");
  EXPECT_EQ(read("# caf\xE9\njax"), "jax");
}

TEST(RequirementsFile, BuildsComeFromTagsIndexesWheelsAndPackages) {
  EXPECT_EQ(read("--extra-index-url https://example.com/whl/cu118/\ntorch==2.1.2"),
            "torch==2.1.2+cu118");
  EXPECT_EQ(
      read("torch @ https://example.com/torch-2.1.2%2Bcu118-cp310-cp310-linux_x86_64.whl#sha256=0"),
      "torch==2.1.2+cu118");
  EXPECT_EQ(read("./w/cupy_cuda11x-12.3.0-cp39-cp39-manylinux2014_x86_64.whl"),
            "cupy-cuda11x==12.3.0");
  EXPECT_EQ(read("jax==0.4.21\njaxlib==0.4.20+cuda11.cudnn86"), "jax==0.4.20+cuda11");
}

TEST(RequirementsFile, IncludesAndConstraints) {
  EXPECT_EQ(read("-r base.txt\njax", "", "torch==2.8.0"), "torch==2.8.0 jax");
  EXPECT_EQ(read("--constraint=c.txt\ntorch", "", "torch==2.8.0\njax==0.4.30"), "torch==2.8.0");
  EXPECT_EQ(read("\n-r ../a/main.txt"), "a/main.txt:2: a/../a/main.txt includes itself");
}

TEST(RequirementsFile, Markers) {
  const std::string by_python =
      "tensorflow==2.4.4; python_version < '3.9'\ntensorflow==2.15.1 ; python_version >= \"3.9\"";
  EXPECT_EQ(read(by_python, "3.8"), "tensorflow==2.4.4");
  EXPECT_EQ(read(by_python, "3.10"), "tensorflow==2.15.1");
  EXPECT_EQ(read(by_python),
            "a/main.txt:2: which line for tensorflow applies depends on the Python version");
  EXPECT_EQ(read("torch; python_version>'3' and sys_platform == 'darwin'\n"
                 "jax; os_name=='nt' or ('linux' in sys_platform and platform_machine != 'arm64')"),
            "jax");
  EXPECT_EQ(read("jax; python_version"),
            "a/main.txt:1: 'python_version' is not an environment marker");
}

}  // namespace
}  // namespace gpuenv
