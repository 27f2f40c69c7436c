#include "archive/libarchive.hpp"

#include <archive.h>

#include <algorithm>

#include "sys/interrupt.hpp"

namespace gpuenv {

LibarchiveReader::LibarchiveReader(const Stream& tar)
    : source_([&tar] { return tar(); }), handle_(archive_read_new(), archive_read_free) {
  archive_read_support_format_tar(handle_.get());
  archive_read_support_filter_gzip(handle_.get());
  archive_read_support_filter_zstd(handle_.get());
  open();
}

LibarchiveReader::LibarchiveReader(const Input& zip)
    : size_(static_cast<std::int64_t>(zip.size)),
      buffer_(32768),
      handle_(archive_read_new(), archive_read_free) {
  source_ = [this, &zip] {
    const auto count = static_cast<size_t>(std::min(size_ - position_, std::ssize(buffer_)));
    zip.read(static_cast<std::uint64_t>(position_), {buffer_.data(), count});
    position_ += static_cast<std::int64_t>(count);
    return std::string_view(buffer_.data(), count);
  };
  archive_read_support_format_zip_seekable(handle_.get());
  archive_read_set_seek_callback(
      handle_.get(), [](archive*, void* context, la_int64_t offset, int whence) {
        auto& self = *static_cast<LibarchiveReader*>(context);
        const std::int64_t base =
            whence == SEEK_SET ? 0 : (whence == SEEK_CUR ? self.position_ : self.size_);
        return self.position_ = std::clamp(offset, -base, self.size_ - base) + base;
      });
  open();
}

void LibarchiveReader::open() {
  archive_read_set_callback_data(handle_.get(), this);
  archive_read_set_read_callback(handle_.get(),
                                 [](archive*, void* context, const void** data) -> la_ssize_t {
                                   auto& self = *static_cast<LibarchiveReader*>(context);
                                   try {
                                     throw_if_interrupted();
                                     const std::string_view bytes = self.source_();
                                     *data = bytes.data();
                                     return std::ssize(bytes);
                                   } catch (...) {
                                     self.failure_ = std::current_exception();
                                     return -1;
                                   }
                                 });
  check(archive_read_open1(handle_.get()));
}

void LibarchiveReader::check(int status) const {
  if (failure_) std::rethrow_exception(failure_);
  if (status == ARCHIVE_OK || status == ARCHIVE_WARN || status == ARCHIVE_EOF) return;
  const char* cause = archive_error_string(handle_.get());
  throw damaged_archive(cause == nullptr ? "damaged data" : cause);
}

archive_entry* LibarchiveReader::next_entry() {
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(handle_.get(), &entry);
  check(status);
  given_ = 0;
  return status == ARCHIVE_EOF ? nullptr : entry;
}

std::string_view LibarchiveReader::next_bytes() {
  const void* data = nullptr;
  size_t size = 0;
  la_int64_t offset = 0;
  int status = ARCHIVE_OK;
  while (size == 0 && status != ARCHIVE_EOF) {
    status = archive_read_data_block(handle_.get(), &data, &size, &offset);
    check(status);
  }
  if (status == ARCHIVE_EOF) return {};
  if (offset != given_) throw damaged_archive("it holds a sparse file");
  given_ += static_cast<std::int64_t>(size);
  return {static_cast<const char*>(data), size};
}

}  // namespace gpuenv
