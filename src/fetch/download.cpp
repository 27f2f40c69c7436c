#include "fetch/download.hpp"

#include <fmt/core.h>

#include <chrono>
#include <thread>

#include "fetch/http.hpp"
#include "fetch/simple_index.hpp"
#include "fetch/url.hpp"
#include "sys/interrupt.hpp"
#include "sys/sha256.hpp"

namespace gpuenv {
namespace {

constexpr int attempts = 3;

// Holds a stream of bytes against an archive's size and hash, and says what came instead.
class Verifier {
 public:
  Verifier(const Archive& archive, std::string origin)
      : archive_(archive), origin_(std::move(origin)) {}

  std::uint64_t add(std::string_view bytes) {
    throw_if_interrupted();
    if (start_.size() < 256) start_ += bytes.substr(0, 256);
    size_ += bytes.size();
    if (size_ > archive_.size) {
      refuse("wrong_size", fmt::format("is larger than the expected {} bytes", archive_.size));
    }
    hash_.update(bytes);
    return size_;
  }

  void finish() {
    if (size_ < archive_.size) {
      refuse("wrong_size",
             fmt::format("is cut short: it has {} of {} bytes", size_, archive_.size));
    }
    const std::string digest = hash_.finish();
    if (digest != archive_.sha256) {
      refuse("wrong_hash", fmt::format("has the wrong SHA-256: {}, where the lock says {}", digest,
                                       archive_.sha256));
    }
  }

 private:
  [[noreturn]] void refuse(const std::string& code, const std::string& cause) const {
    const std::string start = lower(start_);
    if (contains(start, "<html") || contains(start, "<!doctype html")) {
      throw failure("not_an_archive", fmt::format("{} is an HTML page, not the archive", origin_),
                    {"a proxy, a login page or an error page answered: check the address and the "
                     "credentials"});
    }
    throw failure(code, fmt::format("{} {}", origin_, cause),
                  {"that copy is damaged or is another file: replace it, or use another --mirror"});
  }

  const Archive& archive_;
  std::string origin_;
  Sha256 hash_;
  std::string start_;
  std::uint64_t size_ = 0;
};

std::string path_at_source(const Archive& archive, const Location& location) {
  if (location.flat) return archive.file;
  return fs::path(archive.source == "pypi" ? archive.name : archive.subdir) / archive.file;
}

fs::path local_file(const Archive& archive, const Location& location) {
  return local_path(location.address) / path_at_source(archive, location);
}

Error with_location_hint(const Error& error, const Archive& archive, const Location& location) {
  if (location.flat) {
    return error.with_hint(fmt::format("{} names the only place that is tried; it must hold {}",
                                       location.rule, archive.file));
  }
  return error.with_hint(fmt::format(
      "that address came from: {}. Name another {} with {}, or a folder of archives with --mirror",
      location.rule, archive.source == "pypi" ? "package index" : "address",
      source_variable(archive.source)));
}

void download(const Archive& archive, const Location& location, const Environment& environment,
              const fs::path& to, const std::function<void(std::uint64_t)>& on_bytes) {
  const std::string url = archive.source == "pypi" && !location.flat
                              ? find_wheel(archive, location, environment)
                              : append_element(location.address, path_at_source(archive, location));
  fs::remove(to);
  File file = File::create(to, 0600);
  Verifier verifier(archive, redact(url));
  http_get(url, location, environment, "*/*", [&](std::string_view bytes) {
    on_bytes(verifier.add(bytes));
    file.write(bytes);
  });
  verifier.finish();
}

}  // namespace

void check_reachable(const Archive& archive, const Location& location, bool offline) {
  if (is_remote(location.address)) {
    if (!offline) return;
    throw failure(
        "offline",
        fmt::format("{} is not in the store, and --offline forbids a download", archive.file),
        {"name a folder that holds it with --mirror"});
  }
  const fs::path file = local_file(archive, location);
  if (!is_file(file)) {
    throw with_location_hint(
        failure("not_found", fmt::format("there is no file {}", file.string())), archive, location);
  }
}

fs::path fetch_archive(const Archive& archive, const Location& location,
                       const Environment& environment, const fs::path& scratch,
                       const std::function<void(std::uint64_t)>& on_bytes) {
  if (!is_remote(location.address)) {
    fs::path path = local_file(archive, location);
    File file = File::open(path);
    Verifier verifier(archive, path);
    std::vector<char> buffer(size_t{1} << 20U);
    while (const size_t count = file.read(buffer.data(), buffer.size())) {
      on_bytes(verifier.add({buffer.data(), count}));
    }
    verifier.finish();
    return path;
  }
  for (int attempt = 1;; ++attempt) {
    try {
      download(archive, location, environment, scratch / "download", on_bytes);
      return scratch / "download";
    } catch (const Error& error) {
      if (has(Strings{"not_found", "download_failed"}, error.code())) {
        throw with_location_hint(error, archive, location);
      }
      if (error.code() != "download_interrupted" || attempt == attempts) throw;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(250 * attempt));
  }
}

}  // namespace gpuenv
