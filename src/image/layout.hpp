#pragma once

// OCI image layouts: folders of blobs with an index.json.

#include <functional>

#include "model/json.hpp"
#include "sys/staging.hpp"

namespace gpuenv {

struct Blob {
  std::string digest;  // "sha256:..."
  std::uint64_t size = 0;
};

JsonOut descriptor(std::string_view media_type, const Blob& blob);
constexpr std::string_view manifest_type = "application/vnd.oci.image.manifest.v1+json";

struct BaseImage {
  fs::path folder;
  std::vector<JsonIn> layers;
  JsonIn config;
};

// `reference` is DIR or DIR:TAG. Of an image for several platforms, Linux on `architecture` is
// taken.
BaseImage read_base(const std::string& reference, const std::string& architecture);

// Adds an image to a layout, which it makes if need be. Blobs are staged, and nothing shows in the
// layout before `commit`.
class LayoutWriter {
 public:
  using Sink = std::function<void(std::string_view)>;

  // Throws if the folder holds anything but a layout.
  explicit LayoutWriter(fs::path folder);
  LayoutWriter(const LayoutWriter&) = delete;
  LayoutWriter& operator=(const LayoutWriter&) = delete;
  ~LayoutWriter();

  // Safe from several threads.
  [[nodiscard]] Blob add(const std::function<void(const Sink&)>& produce) const;
  [[nodiscard]] Blob add_text(const std::string& text) const;
  // Throws if its bytes are not those that the base's manifest names.
  void add_base_layer(const BaseImage& base, const JsonIn& layer) const;
  // The layout's other tags stay.
  void commit(JsonOut manifest_descriptor, const std::string& tag);

 private:
  fs::path folder_;
  bool fresh_;
  std::optional<Staging> staging_;
};

}  // namespace gpuenv
