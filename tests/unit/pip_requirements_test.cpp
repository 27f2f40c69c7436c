#include "resolve/pip_requirements.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "planning.hpp"

namespace gpuenv {
namespace {

using namespace std::string_literals;

// What "a/main.txt" asks for, on a machine with driver 570. Every other file holds `other`.
Request request_of(const std::string& main, const char* python = "", const std::string& other = "",
                   const Catalog& data = catalog()) {
  const auto file = [&](const std::string& path) { return path == "a/main.txt" ? main : other; };
  Site site{.arch = "x86_64", .nodes = {{.label = "this machine"}}};
  site.nodes[0].driver.version = Version("570.86.10");
  Request request{.python = Version::parse(python).value_or(Version())};
  add_requirements_files(request, read_pip_files({"a/main.txt"}, file), site, data);
  return request;
}

// Its requirements and its warnings' codes, or the error's message.
std::string read(const std::string& main, const char* python = "", const std::string& other = "",
                 const Catalog& data = catalog()) {
  try {
    const Request request = request_of(main, python, other, data);
    Strings texts;
    for (const Requirement& next : request.requirements) texts.push_back(to_text(next));
    for (const RequestWarning& warning : request.warnings) texts.push_back(warning.code);
    return join(texts, " ");
  } catch (const Error& error) {
    return error.what();
  }
}

// "%" stands for an index like PyTorch's.
std::string read_with_index(const std::string& text, const Catalog& data = catalog()) {
  return read(replace_all(text, "%", "https://example.com/whl"), "", "", data);
}

// The catalog with "addon", which runs on torch: 1.0.0 has a cu118 build and 2.0.0 a cu128 one.
const Catalog& with_addon() {
  static const Catalog data = [] {
    Catalog result = catalog();
    Framework addon{.name = "addon", .distributions = {"addon"}};
    addon.builds.push_back(
        {.releases = {Version("1.0.0")}, .variant = "cu118", .dependencies = {{"torch"}}});
    addon.builds.push_back(
        {.releases = {Version("2.0.0")}, .variant = "cu128", .dependencies = {{"torch"}}});
    result.frameworks.push_back(addon);
    return result;
  }();
  return data;
}

TEST(RequirementsFile, NamesWhatItPassesOver) {
  const std::string text =
      "# top\nnumpy==1.0rc1\n-e .\n--pre\nTorch.Data==0.1\nonnxruntime==1.18.0\ncuda==1\nnumpy\n"
      "git+https://example.com/a.git#egg=b\n-e git+https://u:secret@example.com/c.git@x/y\n\n"
      "jax; os_name == 'nt'\ntensorflow; os_name == 'nt'\n  TensorFlow_GPU == 2.4.1  # why\n";
  EXPECT_EQ(read(text), "tensorflow==2.4.1");
  EXPECT_EQ(join(request_of(text).passed_over, " "), "numpy . torch-data onnxruntime cuda b c jax");
}

TEST(RequirementsFile, SaysWhichLinesItCannotRead) {
  const Request request = request_of("jax\n--indx-url x\npip install torch\n\"torch\",\n<<<\n");
  EXPECT_EQ(request.warnings.at(0).message,
            "passed over what is neither a requirement nor an option of pip's, at a/main.txt:2, "
            "a/main.txt:3, a/main.txt:4 and 1 more");
  EXPECT_EQ(read("torch==two"), "a/main.txt:1: '==two' is not a version or a range");
  EXPECT_EQ(read("jax\n-r"), "a/main.txt:2: -r has no value");
}

TEST(RequirementsFile, ALocationMayHideTheVersion) {
  const std::string conda = "torch @ file:///opt/conda/conda-bld/pytorch_1/work";
  EXPECT_EQ(read(conda), "torch version_unknown");
  EXPECT_EQ(read(conda + "\ntorch==2.1.2"), "torch==2.1.2");
  EXPECT_EQ(read("-e git+https://example.com/x.git@v1#egg=jax[cuda12]"),
            "jax+cuda12 version_unknown");
  EXPECT_EQ(read(conda + "; os_name == 'nt'\njax"), "jax");
}

TEST(RequirementsFile, AnIndexChoosesTheBuild) {
  for (const char* option :
       {"--index-url %/cu118 --trusted-host example.com", "--pre --index-url %/cu118",
        "-f %/cu118/torch_stable.html", "-i%/cu118/", "--extra-index='%/nightly/cu118'",
        "--find-links %/cu118/torch/", "-i %/cu121\n-i %/cu118", "-f %/torch-2.1.0+cu118.html",
        "--extra-index-url %/cpu --extra-index-url %/cu118", "--no-index -i %/cu121 -f ./cu118"}) {
    EXPECT_EQ(read_with_index(option + "\ntorch==2.1.2"s), "torch==2.1.2+cu118") << option;
  }
  EXPECT_EQ(read_with_index("-f %/torch_stable.html\ntorch==2.1.2"), "torch==2.1.2");
  EXPECT_EQ(read_with_index("-i %/cu118\ntorch==2.1.2+cu121\njax"), "torch==2.1.2+cu121 jax");
  EXPECT_EQ(read_with_index("-i %/cu999\ntorch"), "torch+cu999");
  EXPECT_EQ(read_with_index("-i %/cu118\ntorch\naddon", with_addon()), "torch+cu118 addon+cu118");
  EXPECT_EQ(read_with_index("--extra-index-url %/nightly/cu118\ntorch==2.6.0.dev20241112"),
            "torch==2.6.0.dev20241112+cu118");
  EXPECT_EQ(read("-i https://example.com/_packaging/onnxruntime-cuda-12/pypi/simple/\n"
                 "onnxruntime-gpu==1.17.1\njax"),
            "onnxruntime-gpu==1.17.1+cuda12 jax");
}

TEST(RequirementsFile, AnIndexBindsOnlyWherePipHasNoOtherChoice) {
  EXPECT_EQ(read_with_index("--extra-index-url %/cu121\ntorch==2.8.0"),
            "torch==2.8.0 index_unused");
  EXPECT_EQ(read_with_index("--index-url %/cu121\ntorch==2.8.0"), "torch==2.8.0+cu121");
  EXPECT_EQ(read_with_index("--extra-index-url %/cu118\ntorch\naddon==2.0.0", with_addon()),
            "torch addon==2.0.0 index_unused index_unused");
  EXPECT_EQ(read_with_index("torch==2.1.2 --index-url %/cu118"), "torch==2.1.2 index_unused");
  EXPECT_EQ(read_with_index("-i %/${CUDA}\ntorch"), "torch index_unused");
  EXPECT_EQ(read_with_index("jax[cuda12-pip]==0.4.25 -f %/jax.html"), "jax==0.4.25+cuda12");
}

TEST(RequirementsFile, TheCpuIndexIsRefused) {
  for (const char* option : {"--index-url %/cpu", "--extra-index-url %/cpu/", "-f %/cpu/a.html"}) {
    EXPECT_EQ(read_with_index(option + "\ntorch==2.1.2"s),
              "a/main.txt:1: this is a build for the CPU alone");
  }
  EXPECT_EQ(read_with_index("--extra-index-url %/cpu\ntensorflow"), "tensorflow");
  EXPECT_EQ(read_with_index("--extra-index-url %/other/cpu\nother\ntorch"), "torch");
}

TEST(RequirementsFile, AnExtraOfAnUnknownPackageMayNeedANewerDriver) {
  EXPECT_EQ(request_of("torch\nsome-dsl[cu13]\nsome-cu13\nsome-cu12").warnings.at(0).message,
            "a/main.txt:2: some-dsl[cu13] is for CUDA 13, which needs driver 580.65.06 or newer; "
            "this machine has 570.86.10");
  EXPECT_EQ(read("torch\nsome-cu12"), "torch");
}

TEST(RequirementsFile, EachFileIsReadOnce) {
  int reads = 0;
  const auto doubling = [&](const std::string& path) {
    ++reads;
    const int next = std::stoi(path) + 1;
    return next > 20 ? "jax"s : fmt::format("-r {0}.txt\n-r {0}.txt", next);
  };
  EXPECT_EQ(read_pip_files({"0.txt", "0.txt"}, doubling).lines.size(), 1U);
  EXPECT_EQ(reads, 21);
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
  for (const char* space : {"\u00A0", "\xA0", "\u3000", "\u200B"})
    EXPECT_EQ(read(space + "jax"s + space + "==0.4.30"), "jax==0.4.30");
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
  EXPECT_EQ(read("-c c.txt\naddon", "", "torch==2.8.0", with_addon()), "torch==2.8.0 addon");
  EXPECT_EQ(read("-c c.txt\njax", "", "torch==2.8.0+cpu"), "jax");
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
  EXPECT_EQ(
      read("jax; python_full_version < '3.10'\ntorch; python_full_version > '3.10.2'", "3.10"),
      "torch");
  EXPECT_EQ(read("jax; python_version"),
            "a/main.txt:1: 'python_version' is not an environment marker");
}

}  // namespace
}  // namespace gpuenv
