#pragma once

// A prefix as an OCI image.

#include "image/layout.hpp"
#include "prefix/generation.hpp"

namespace gpuenv {

struct ImageRequest {
  fs::path folder;
  std::string base;  // DIR or DIR:TAG; empty for an image that holds the prefix alone.
  fs::path at;       // The prefix's path in the image.
  std::string tag;
  unsigned jobs = 1;
};

struct WrittenImage {
  Blob manifest;
  std::vector<std::pair<std::string, Blob>> layers;  // gpuenv's own, by component.
  Environment environment;
};

// The generation must have no drift.
WrittenImage write_image(const Generation& generation, const ImageRequest& request);

}  // namespace gpuenv
