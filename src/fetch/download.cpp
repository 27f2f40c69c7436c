#include "fetch/download.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "fetch/http.hpp"
#include "fetch/simple_index.hpp"
#include "fetch/url.hpp"
#include "sys/interrupt.hpp"
#include "sys/sha256.hpp"

namespace gpuenv {
namespace {

// Readers are woken for this much at a time, and not for each of libcurl's small pieces.
constexpr size_t batch_size = size_t{256} << 10U;

// Holds a stream of bytes against an archive's size and hash, and says what came instead.
class Verifier {
 public:
  explicit Verifier(const Archive& archive) : archive_(archive) {}

  std::string origin;

  [[nodiscard]] std::uint64_t size() const { return size_; }

  void add(std::string_view bytes) {
    if (start_.size() < 256) start_ += bytes.substr(0, 256);
    size_ += bytes.size();
    if (size_ > archive_.size)
      refuse("wrong_size", fmt::format("is larger than the expected {} bytes", archive_.size));
    hash_.update(bytes);
  }

  void finish() {
    if (size_ < archive_.size)
      refuse("wrong_size",
             fmt::format("is cut short: it has {} of {} bytes", size_, archive_.size));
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
      throw failure("not_an_archive", fmt::format("{} is an HTML page, not the archive", origin),
                    {"a proxy, a login page or an error page answered: check the address and the "
                     "credentials"});
    }
    throw failure(code, fmt::format("{} {}", origin, cause),
                  {"that copy is damaged or is another file: replace it, or use another --mirror"});
  }

  const Archive& archive_;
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
    return error.with_hint(fmt::format("{} names the only places that are tried; one must hold {}",
                                       location.rule, archive.file));
  }
  return error.with_hint(
      fmt::format("that address came from: {}. Name another {} with {}, a folder of archives with "
                  "--mirror, or plan with another --source",
                  location.rule, archive.source == "pypi" ? "package index" : "address",
                  source_variable(archive.source)));
}

bool is_about_place(const Error& error) {
  return has(Strings{"not_found", "access_denied", "download_failed", "bad_index"}, error.code());
}

}  // namespace

std::vector<Location> places_to_try(const Archive& archive, const Location& location,
                                    bool offline) {
  Strings addresses = location.fallbacks;
  addresses.insert(addresses.begin(), location.address);
  std::erase_if(addresses, [&](const std::string& address) {
    return is_remote(address) ? offline
                              : !is_file(local_path(address) / path_at_source(archive, location));
  });
  std::vector<Location> places(addresses.size(), location);
  for (size_t i = 0; i < places.size(); ++i) {
    places[i].address = addresses[i];
    places[i].fallbacks.assign(addresses.begin() + static_cast<std::ptrdiff_t>(i) + 1,
                               addresses.end());
  }
  if (!places.empty()) return places;
  if (is_remote(location.address)) {
    throw failure(
        "offline",
        fmt::format("{} is not in the store, and --offline forbids a download", archive.file),
        {"name a folder that holds it with --mirror"});
  }
  throw with_location_hint(
      failure("not_found", "there is no file " + local_file(archive, location).string()), archive,
      location);
}

void try_in_turn(const std::vector<Location>& places, const fs::path& partial,
                 const std::function<void(const Location&)>& attempt) {
  if (::access(partial.c_str(), W_OK) != 0) ::unlink(partial.c_str());
  for (auto place = places.begin();;) {
    std::error_code absent;
    const bool resumed = is_remote(place->address) && fs::file_size(partial, absent) > 0 && !absent;
    try {
      attempt(*place);
      ::unlink(partial.c_str());
      return;
    } catch (const Error& error) {
      const bool wrong = Download::is_wrong_bytes(error);
      const bool worth_keeping =
          is_about_place(error) || error.code() == "interrupted" || error.code() == "cancelled";
      if (!worth_keeping || fs::file_size(partial, absent) == 0) ::unlink(partial.c_str());
      if (wrong && resumed && !name_taken(partial))
        continue;  // The fault may lie in what was kept.
      if (!(wrong || is_about_place(error)) || ++place == places.end()) throw;
    }
  }
}

Download::Download(const Archive& archive, Location location, const Environment& environment,
                   const fs::path& partial, std::function<void(std::uint64_t)> on_bytes)
    : archive_(archive),
      location_(std::move(location)),
      on_bytes_(std::move(on_bytes)),
      file_(is_remote(location_.address) ? File::open_to_append(partial)
                                         : File::open(local_file(archive, location_))),
      readable_(std::min(file_.size(), archive.size)) {
  thread_ = std::thread([this, &environment] {
    std::exception_ptr failure;
    try {
      transfer(environment);
    } catch (const Error& error) {
      const bool about_place = is_about_place(error) && error.code() != "access_denied";
      failure = std::make_exception_ptr(about_place ? with_location_hint(error, archive_, location_)
                                                    : error);
    } catch (...) {
      failure = std::current_exception();
    }
    const std::lock_guard lock(mutex_);
    failure_ = failure;
    ended_ = true;
    changed_.notify_all();
  });
}

Download::~Download() {
  cancelled_ = true;
  thread_.join();
}

void Download::announce(std::uint64_t bytes) {
  {
    const std::lock_guard lock(mutex_);
    readable_ = bytes;
  }
  changed_.notify_all();
  on_bytes_(bytes);
}

void Download::transfer(const Environment& environment) {
  const bool remote = is_remote(location_.address);
  Verifier verifier(archive_);
  verifier.origin =
      remote ? "the download of " + archive_.file : local_file(archive_, location_).string();
  std::string batch(batch_size, '\0');
  while (const size_t count = file_.read(batch.data(), batch.size())) {
    throw_if_interrupted();
    if (cancelled_) throw failure("cancelled", "the download was stopped");
    verifier.add({batch.data(), count});
  }
  if (remote && verifier.size() < archive_.size) {
    HttpRequest request{append_element(location_.address, path_at_source(archive_, location_)),
                        location_, environment};
    request.cancelled = &cancelled_;
    if (archive_.source == "pypi" && !location_.flat) request.url = find_wheel(archive_, request);
    request.offset = verifier.size();
    verifier.origin = redact(request.url);
    batch.clear();
    auto last_saved = std::chrono::steady_clock::time_point();
    const auto save = [&] {
      file_.write(batch);
      batch.clear();
      last_saved = std::chrono::steady_clock::now();
      announce(verifier.size());
    };
    try {
      http_get(request, [&](std::string_view bytes) {
        verifier.add(bytes);
        batch += bytes;
        if (batch.size() >= batch_size ||
            std::chrono::steady_clock::now() - last_saved > std::chrono::milliseconds(20))
          save();
      });
    } catch (const Error& error) {
      if (error.code() == "download_failed" || error.code() == "interrupted") file_.write(batch);
      throw;
    }
    save();
  }
  verifier.finish();
}

void Download::read(std::uint64_t offset, std::span<char> buffer) {
  {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return ended_ || readable_ >= offset + buffer.size(); });
    if (failure_) std::rethrow_exception(failure_);
  }
  file_.read_at(offset, buffer);
}

void Download::verify() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return ended_; });
  if (failure_) std::rethrow_exception(failure_);
}

bool Download::is_wrong_bytes(const Error& error) {
  return has(Strings{"wrong_hash", "wrong_size", "not_an_archive"}, error.code());
}

}  // namespace gpuenv
