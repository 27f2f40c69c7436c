#pragma once

// A generation as the layers of an image: one for each component, then one with the licences, the
// scripts and the lock. Unpacked, they are a prefix with one generation. They depend on the lock
// and on the prefix's path in the image, and on nothing else.

#include <functional>

#include "prefix/generation.hpp"

namespace gpuenv {

struct LayerMember {
  std::string path;  // In the image, with no leading slash.
  Item item;         // Its link, or its size and checksum.
  fs::path file;     // Where the content is, unless it is `text`.
  std::string text;
};

struct Layer {
  std::string name;
  std::vector<LayerMember> members;

  [[nodiscard]] std::uint64_t size() const;
};

// `target` is where the generation is to be in the image.
std::vector<Layer> layers_of(const Generation& source, const Lock& lock, const Generation& target);

// An uncompressed tar file, since compressors differ between releases and between CPUs. It has no
// entry for the folders above the prefix, whose modes and links are the base image's. Throws if a
// file's content is not what the inventory says.
void write_layer(const Layer& layer, const fs::path& prefix,
                 const std::function<void(std::string_view)>& sink);

}  // namespace gpuenv
