#include "image/image.hpp"

#include <fmt/core.h>

#include <cctype>

#include "image/layers.hpp"
#include "prefix/activation.hpp"
#include "prefix/prefix.hpp"
#include "store/fill.hpp"
#include "sys/parallel.hpp"

namespace gpuenv {
namespace {

constexpr const char* usual_path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
constexpr const char* creation_time = "2023-11-14T22:13:20Z";  // That of the files.

fs::path checked_place(const fs::path& at) {
  fs::path place = at.lexically_normal();
  if (!place.has_filename()) place = place.parent_path();
  if (!place.is_absolute() || !place.has_filename()) {
    throw bad_input("usage", fmt::format("--at {} is not an absolute path below /", at.string()),
                    {"it is the prefix's path inside the image, such as /opt/gpuenv"});
  }
  // A layer's folder would replace the base's link.
  for (const char* link : {"/bin", "/lib", "/lib32", "/lib64", "/sbin", "/var/run"}) {
    if (!lies_within(place, link)) continue;
    throw bad_input("usage", fmt::format("--at {}: in most images {} is a link", at.string(), link),
                    {"choose a folder of its own, such as /opt/gpuenv"});
  }
  check_activatable(place);
  return place;
}

// What both a layout and a registry take.
void check_tag(const std::string& tag) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0; };
  const auto allowed = [&](char c) {
    return plain(static_cast<unsigned char>(c)) || has(std::string_view("._-"), c);
  };
  const auto two_signs = [&](unsigned char a, unsigned char b) { return !plain(a) && !plain(b); };
  const std::string padded = "." + tag + ".";
  if (tag.size() <= 128 && std::ranges::all_of(tag, allowed) &&
      std::ranges::adjacent_find(padded, two_signs) == padded.end())
    return;
  throw bad_input(
      "usage", fmt::format("'{}' cannot be a tag", tag),
      {"join letters and digits with '.', '_' or '-', such as tf-2.4; at most 128 in all"});
}

// libnvidia-container joins conditions with a comma, and holds them against the host's driver.
std::string nvidia_requirement(const Lock& lock) {
  Strings conditions;
  if (const auto cuda = lock.versions.find("cuda");
      cuda != lock.versions.end() && !lock.versions.contains("cuda-compat")) {
    const Version& version = cuda->second;  // From 11 on, any driver of the major release serves.
    conditions.push_back(
        fmt::format("cuda>={}.{}", version.part(0), version.part(0) < 11 ? version.part(1) : 0));
  }
  if (lock.min_driver.known()) conditions.push_back("driver>=" + lock.min_driver.text());
  return join(conditions, ",");
}

void add_nvidia_variables(Environment& environment, const Lock& lock) {
  environment.try_emplace("NVIDIA_VISIBLE_DEVICES", "all");
  Strings capabilities = split(value_of(environment, "NVIDIA_DRIVER_CAPABILITIES"), ',');
  for (const char* needed : {"compute", "utility"}) {
    if (!has(capabilities, "all")) add_once(capabilities, needed);
  }
  environment["NVIDIA_DRIVER_CAPABILITIES"] = join(capabilities, ",");
  // The runtime reads every NVIDIA_REQUIRE_*, so a base image's own condition can stay.
  const std::string requirement = nvidia_requirement(lock);
  if (!requirement.empty() && !environment.try_emplace("NVIDIA_REQUIRE_CUDA", requirement).second)
    environment["NVIDIA_REQUIRE_GPUENV"] = requirement;
}

Environment image_environment(const Strings& of_base, const Lock& lock, const Generation& target) {
  Environment environment;
  for (const std::string& pair : of_base) {
    const size_t equals = std::min(pair.find('='), pair.size());
    environment[pair.substr(0, equals)] = pair.substr(std::min(equals + 1, pair.size()));
  }
  if (const std::string other = value_of(environment, "GPUENV_PREFIX"); !other.empty()) {
    throw bad_input("bad_image", "the base image already has a prefix active, at " + other,
                    {"use the image that it was built on as --base"});
  }
  environment.try_emplace("PATH", usual_path);
  environment = activate(environment, activation_of(lock, target.prefix, target.folder).edits, 0);
  std::erase_if(environment, [](const auto& pair) { return pair.first.starts_with("_GPUENV_"); });
  if (lock.platform == "cuda") add_nvidia_variables(environment, lock);
  return environment;
}

JsonIn empty_config(const std::string& architecture) {
  const JsonOut config = JsonOut::object({{"architecture", architecture},
                                          {"os", "linux"},
                                          {"rootfs", JsonOut::object({{"type", "layers"}})}});
  return JsonIn::parse(config.line(), "the image", "internal");
}

JsonOut config_of(const BaseImage& base, const WrittenImage& image) {
  Strings variables;
  for (const auto& [name, value] : image.environment)
    variables.push_back(fmt::format("{}={}", name, value));
  const auto inherited = base.config.find("config");
  JsonOut settings = inherited ? JsonOut::copy_of(*inherited) : JsonOut::object();
  Strings digests = base.config["rootfs"].texts("diff_ids");
  JsonOut history = JsonOut::array(base.config.items("history"), JsonOut::copy_of);
  if (base.config.items("history").empty())
    history = JsonOut::array(digests, [](const std::string&) { return JsonOut::object(); });
  for (const auto& [name, blob] : image.layers) {
    digests.push_back(blob.digest);
    history.push(
        JsonOut::object({{"created", creation_time}, {"created_by", "gpuenv export: " + name}}));
  }
  JsonOut config = JsonOut::copy_of(base.config);
  if (!base.config.find("created")) config.set("created", creation_time);
  return config.set("config", settings.set("Env", variables))
      .set("rootfs", JsonOut::object({{"type", "layers"}, {"diff_ids", digests}}))
      .set("history", history);
}

// Docker's names for the same layers may not stand in an OCI manifest.
JsonOut base_descriptor(const JsonIn& layer) {
  const std::string type = replace_all(
      layer["mediaType"].text(), "vnd.docker.image.rootfs.diff.tar", "vnd.oci.image.layer.v1.tar");
  return JsonOut::copy_of(layer).set("mediaType", replace_all(type, "tar.gzip", "tar+gzip"));
}

}  // namespace

WrittenImage write_image(const Generation& generation, const ImageRequest& request) {
  check_tag(request.tag);
  const Lock lock = lock_of(generation);
  if (!lock.system.empty()) {
    throw bad_input("system_files",
                    fmt::format("the prefix links to this machine's {}, which an image cannot hold",
                                lock.system.front().file),
                    {"apply again without --reuse-system"});
  }
  const std::string architecture =
      replace_all(replace_all(lock.arch, "x86_64", "amd64"), "aarch64", "arm64");
  const BaseImage base = request.base.empty() ? BaseImage{"", {}, empty_config(architecture)}
                                              : read_base(request.base, architecture);
  const Generation target = generation_in(checked_place(request.at), 1);
  const auto inherited = base.config.find("config");
  WrittenImage image{.environment = image_environment(
                         inherited ? inherited->texts("Env") : Strings(), lock, target)};

  const std::vector<Layer> layers = layers_of(generation, lock, target);
  std::uint64_t bytes = 0;
  for (const Layer& layer : layers) bytes += layer.size();
  for (const JsonIn& layer : base.layers) bytes += layer.number("size");
  require_space(request.folder, bytes, "--oci");
  LayoutWriter layout(request.folder);
  image.layers.resize(layers.size());
  for_each_index(base.layers.size(), request.jobs,
                 [&](size_t i) { layout.add_base_layer(base, base.layers[i]); });
  for_each_index(layers.size(), request.jobs, [&](size_t i) {
    image.layers[i] = {layers[i].name, layout.add([&](const auto& sink) {
                         write_layer(layers[i], target.prefix, sink);
                       })};
  });

  JsonOut descriptors = JsonOut::array(base.layers, base_descriptor);
  for (const auto& [name, blob] : image.layers)
    descriptors.push(descriptor("application/vnd.oci.image.layer.v1.tar", blob));
  const Blob config = layout.add_text(config_of(base, image).line());
  image.manifest = layout.add_text(
      JsonOut::object({{"schemaVersion", std::uint64_t{2}},
                       {"mediaType", std::string(manifest_type)},
                       {"config", descriptor("application/vnd.oci.image.config.v1+json", config)},
                       {"layers", descriptors}})
          .line());
  const JsonOut platform = JsonOut::object({{"architecture", architecture}, {"os", "linux"}});
  layout.commit(descriptor(manifest_type, image.manifest).set("platform", platform), request.tag);
  return image;
}

}  // namespace gpuenv
