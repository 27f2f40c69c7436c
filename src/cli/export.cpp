#include <fmt/core.h>

#include "cli/engine_output.hpp"
#include "cli/inputs.hpp"
#include "cli/reports.hpp"
#include "image/image.hpp"
#include "image/sbom.hpp"
#include "prefix/activation.hpp"
#include "sys/cores.hpp"
#include "sys/interrupt.hpp"

namespace gpuenv {
namespace {

struct ExportArguments {
  std::string prefix;
  std::string oci;
  std::string base;
  std::string at;
  std::string tag;
  std::string sbom;
};

void check_usage(const ExportArguments& arguments) {
  if (arguments.oci.empty() && arguments.sbom.empty()) {
    throw bad_input(
        "usage", "nothing to export was named",
        {"give --oci DIR for a container image, or --sbom FILE for a bill of materials"});
  }
  if (arguments.oci.empty() && !(arguments.base + arguments.at + arguments.tag).empty())
    throw bad_input("usage", "--base, --at and --tag describe an image", {"add --oci DIR"});
  if (contains(arguments.oci, ":")) {
    throw bad_input(
        "usage",
        fmt::format("--oci {}: skopeo and umoci cannot read a folder with ':' in its name",
                    arguments.oci),
        {"name the folder alone, and the tag with --tag"});
  }
  if (arguments.sbom == "-" && !arguments.oci.empty()) {
    throw bad_input("usage", "beside --oci, the bill of materials needs a file",
                    {"for example: --sbom sbom.cdx.json"});
  }
}

void check_sbom_file(const fs::path& file) {
  if (!file.has_filename() || (name_taken(file) && !is_file(file)))
    throw bad_input("usage", file.string() + " is not a file", {"name a file with --sbom"});
  const std::string earlier = name_taken(file) ? read_file(file) : "";
  if (!earlier.empty() && !(earlier.starts_with('{') && contains(earlier, "\"bomFormat\""))) {
    throw failure("name_taken", file.string() + " exists, and is no bill of materials",
                  {"move it away, or name another file"});
  }
  check_writable_folder(file.parent_path());
}

// An earlier bill is backed up, unless gpuenv can make it again from a generation of this prefix.
void write_sbom(const Generation& generation, const fs::path& file, const EngineContext& context) {
  const std::string text = sbom_of(generation).pretty();
  const std::string earlier = try_read_file(file).value_or("");
  const auto is_its_bill = [&](const Generation& other) {
    try {
      return sbom_of(other).pretty() == earlier;
    } catch (const Error&) {
      return false;
    }
  };
  if (!earlier.empty() && earlier != text &&
      std::ranges::none_of(Prefix(generation.prefix).generations(), is_its_bill))
    context.kept({file, back_up(file), "is not a bill of this prefix as gpuenv wrote it"});
  make_folders(file.parent_path());
  replace_file(file, text);
}

void warn_of_limits(const Output& output, const Generation& generation) {
  const Lock lock = lock_of(generation);
  if (is_python_environment(generation.prefix))
    output.warning("the image holds the GPU libraries, and not the prefix's Python environment");
  if (!lock.borrowed.empty()) {
    output.warning(
        fmt::format("the image does not hold the libraries that the prefix borrows from {}; a plan "
                    "with --own-libraries has them",
                    enumerate(lenders_of(lock))));
  } else if (!lock.library_path && !lock.frameworks.empty()) {
    output.warning(
        "the framework's wheel brings its own libraries, so the image does not hold them");
  }
  if (const auto compat = lock.versions.find("cuda-compat"); compat != lock.versions.end()) {
    output.warning(fmt::format(
        "the image's environment has cuda-compat on its path, which breaks drivers newer than {}",
        compat->second.text()));
  }
}

void export_image(const Invocation& invocation, const ExportArguments& arguments,
                  const Generation& generation, JsonOut& json) {
  const Output output(invocation);
  const ImageRequest request{
      fs::absolute(user_path(arguments.oci, invocation.environment)).lexically_normal(),
      user_path(arguments.base, invocation.environment),
      arguments.at.empty() ? "/opt/gpuenv" : arguments.at,
      arguments.tag.empty() ? "latest" : arguments.tag, usable_cores()};
  const WrittenImage image = write_image(generation, request);
  warn_of_limits(output, generation);

  std::vector<Strings> rows{{"Layer", "Size", "Digest"}};
  JsonOut layers = JsonOut::array();
  for (const auto& [name, blob] : image.layers) {
    rows.push_back({name, format_bytes(blob.size), blob.digest.substr(0, 19)});
    layers.push(
        JsonOut::object({{"component", name}, {"digest", blob.digest}, {"size", blob.size}}));
  }
  json.set("oci", request.folder.string())
      .set("tag", request.tag)
      .set("at", image.environment.at("GPUENV_PREFIX"))
      .set("digest", image.manifest.digest)
      .set("layers", layers);
  output.table(rows, true);
  output.line();
  const std::string name =
      shell_word(fmt::format("oci:{}:{}", request.folder.string(), request.tag));
  output.line(fmt::format("Wrote {} ({}).", name, image.manifest.digest));
  if (request.base.empty())
    output.line(
        "It holds the libraries alone; --base puts them on a system that can run programs.");
  output.line(fmt::format("Push it with: skopeo copy {} docker://REGISTRY/NAME", name));
}

Exit run_export(const Invocation& invocation, const ExportArguments& arguments) {
  check_usage(arguments);
  catch_interrupts();
  const Output output(invocation);
  const Generation generation = chosen_prefix(invocation, arguments.prefix).require_current();
  for (const Drift& item : drift_of(generation)) {
    if (item.kind == "moved") continue;  // Only its scripts are wrong, and an image gets its own.
    throw failure("drift", fmt::format("the prefix has drifted: {} ({})", item.path, item.kind),
                  {repair_hint(generation.prefix)});
  }
  if (arguments.sbom == "-") {
    Output::document(sbom_of(generation).pretty());
    return Exit::ok;
  }
  const fs::path sbom =
      arguments.sbom.empty() ? "" : fs::absolute(user_path(arguments.sbom, invocation.environment));
  if (!sbom.empty()) check_sbom_file(sbom);
  JsonOut json = Output::report().set("prefix", generation.prefix.string());
  if (!arguments.oci.empty()) export_image(invocation, arguments, generation, json);
  const EngineOutput remarks(invocation, false);
  if (!sbom.empty()) {
    write_sbom(generation, sbom, remarks.context());
    output.line(fmt::format("Wrote {}.", sbom.string()));
  }
  output.object(remarks.add_kept(json.set("sbom", JsonOut::text_or_null(sbom))));
  return Exit::ok;
}

}  // namespace

Command export_command(Invocation& invocation) {
  const auto arguments = std::make_shared<ExportArguments>();
  return {
      "export",
      "Write a prefix as a container image, or its bill of materials",
      {prefix_options(arguments->prefix),
       {{"--oci", "DIR", "Write an OCI image layout here", &arguments->oci},
        {"--base", "DIR", "Put the layers on this OCI layout's image; DIR:TAG picks one",
         &arguments->base},
        {"--at", "PATH", "The prefix's path in the image (default: /opt/gpuenv)", &arguments->at},
        {"--tag", "TAG", "The image's tag (default: latest)", &arguments->tag},
        {"--sbom", "[FILE]", "Write a CycloneDX bill of materials (default: to standard output)",
         &arguments->sbom}},
       report_options(invocation)},
      run_with(run_export, arguments)};
}

}  // namespace gpuenv
