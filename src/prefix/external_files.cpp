#include "prefix/external_files.hpp"

#include <fmt/core.h>

#include "prefix/activation.hpp"
#include "prefix/unsealed.hpp"
#include "shell/modulefile.hpp"
#include "sys/process.hpp"
#include "sys/sha256.hpp"

namespace gpuenv {
namespace {

constexpr std::string_view kernel_file_name = "kernel.json";
constexpr std::string_view stamp_start = "Written by gpuenv for the prefix ";
constexpr std::string_view checksum_label = ", and deleted with it. Checksum ";
constexpr std::string_view blank_checksum = "0000000000000000";

std::string short_hash(std::string_view text) { return sha256_of(text).substr(0, 16); }

fs::path records_folder(const fs::path& prefix) { return prefix / ".gpuenv/outposts"; }

// A hash reads the same in every language.
std::string owner_mark(const fs::path& prefix) {
  return fmt::format("{}{}, and deleted with it.", stamp_start, short_hash(prefix.string()));
}

std::string blank_stamp(const fs::path& prefix) {
  return fmt::format("{} Checksum {}", owner_mark(prefix), blank_checksum);
}

// The text, with the checksum in its stamp made right.
std::string sealed(std::string text) {
  const size_t at = text.find(checksum_label) + checksum_label.size();
  text.replace(at, blank_checksum.size(), blank_checksum);
  return text.replace(at, blank_checksum.size(), short_hash(text));
}

// The kernel starts through `activate`, so it follows the prefix and does not need gpuenv.
std::string kernel_text(const fs::path& prefix, const fs::path& python, const fs::path& file,
                        const std::string& stamp) {
  const Strings command{"/bin/sh",
                        "-c",
                        R"(. "$0" && exec "$@")",
                        prefix / "activate",
                        python,
                        "-m",
                        "ipykernel_launcher",
                        "-f",
                        "{connection_file}"};
  return JsonOut::object({{"argv", command},
                          {"display_name", file.parent_path().filename().string()},
                          {"language", "python"},
                          {"metadata", JsonOut::object({{"gpuenv", stamp}})}})
      .pretty();
}

Module module_of(const Generation& generation, const std::string& stamp) {
  const Lock lock = lock_of(generation);
  return {stamp, "GPU libraries for " + join(lock.requirements, " "),
          edits_here(activation_of(lock, generation.prefix, generation.folder), {})};
}

std::string modulefile_text(const Generation& generation, const fs::path& file) {
  const Module module = module_of(generation, blank_stamp(generation.prefix));
  return file.extension() == ".lua" ? lua_modulefile(module) : tcl_modulefile(module);
}

std::vector<std::uint64_t> generations_named_in(std::string_view text) {
  constexpr std::string_view start = "/.gpuenv/generations/";
  std::vector<std::uint64_t> numbers;
  for (size_t at = text.find(start); at != std::string_view::npos; at = text.find(start)) {
    text.remove_prefix(at + start.size());
    if (const auto number = parse_unsigned(text.substr(0, text.find_first_not_of("0123456789"))))
      add_once(numbers, *number);
  }
  return numbers;
}

// The first release's stamp has no checksum, so its text is made again and compared.
bool is_as_first_written(const fs::path& prefix, const fs::path& file, const std::string& text) {
  try {
    if (file.filename() == kernel_file_name) {
      const Strings command = JsonIn::parse(text, file, "bad_kernel").texts("argv");
      return command.size() > 4 &&
             text == kernel_text(prefix, command[4], file, owner_mark(prefix));
    }
    const std::vector<std::uint64_t> numbers = generations_named_in(text);
    return numbers.size() == 1 &&
           is_unsealed_modulefile(text,
                                  module_of(generation_in(prefix, numbers[0]), owner_mark(prefix)));
  } catch (const Error&) {
    return false;
  }
}

bool is_edited(const fs::path& prefix, const fs::path& file, const std::string& text) {
  return contains(text, checksum_label) ? sealed(text) != text
                                        : !is_as_first_written(prefix, file, text);
}

// The record goes first, so that no such file is ever unknown.
Written write(const fs::path& prefix, const fs::path& file, const std::string& unsealed) {
  const fs::path record = records_folder(prefix) / short_hash(file.string());
  make_folders(record.parent_path());
  if (!name_taken(record)) make_link(file, record);
  const std::string text = sealed(unsealed);
  if (name_taken(file) && read_file(file) == text) return {};
  Written written{.changed = true, .backup = backup_due(prefix, file)};
  if (written.backup) written.backup->place = back_up(file);
  make_folders(file.parent_path());
  replace_file(file, text);
  return written;
}

}  // namespace

bool ExternalFile::names(const Generation& generation) const {
  return kind == Kind::modulefile && state != State::replaced &&
         has(generations_named_in(text), generation.number);
}

bool ExternalFile::is_stale(const Generation& current) const {
  return kind == Kind::modulefile && state != State::replaced && !names(current);
}

std::vector<fs::path> external_file_records(const fs::path& prefix) {
  std::vector<fs::path> records;
  for (const std::string& name : list_folder(records_folder(prefix))) {
    fs::path record = records_folder(prefix) / name;
    if (name == short_hash(link_target(record))) records.push_back(std::move(record));
  }
  return records;
}

std::vector<ExternalFile> external_files(const fs::path& prefix) {
  using State = ExternalFile::State;
  std::vector<ExternalFile> files;
  for (const fs::path& record : external_file_records(prefix)) {
    const fs::path file = link_target(record);
    const auto text = try_read_file(file);
    if (!text) continue;
    State state = State::replaced;
    if (contains(*text, owner_mark(prefix))) {
      state = is_edited(prefix, file, *text) ? State::edited : State::as_written;
    } else if (contains(*text, stamp_start)) {
      continue;
    }
    const bool kernel = file.filename() == kernel_file_name;
    files.push_back(
        {file, kernel ? ExternalFile::Kind::kernel : ExternalFile::Kind::modulefile, state, *text});
  }
  std::ranges::sort(files, {}, &ExternalFile::path);
  return files;
}

void check_external_file(const fs::path& file) {
  if (is_folder(file) || !file.has_filename()) {
    throw bad_input("usage", fmt::format("{} is a folder", file.string()),
                    {"name the file itself, such as " + (file / "2.4.lua").string()});
  }
  if (name_taken(file) && !contains(try_read_file(file).value_or(""), stamp_start)) {
    throw failure("name_taken", fmt::format("{} exists, and gpuenv did not make it", file.string()),
                  {"move it away, or choose another name"});
  }
  check_writable_folder(file.parent_path());
}

bool is_another_prefixs(const fs::path& prefix, const fs::path& file) {
  const std::string text = try_read_file(file).value_or("");
  return contains(text, stamp_start) && !contains(text, owner_mark(prefix));
}

std::optional<KeptFile> backup_due(const fs::path& prefix, const fs::path& file) {
  if (is_another_prefixs(prefix, file))
    return KeptFile{file, backup_name(file), "was written for another prefix"};
  const auto text = try_read_file(file);
  if (!text || !is_edited(prefix, file, *text)) return std::nullopt;
  return KeptFile{file, backup_name(file), "was edited"};
}

Written write_modulefile(const Generation& generation, const fs::path& file) {
  return write(generation.prefix, file, modulefile_text(generation, file));
}

bool holds_modulefile(const Generation& generation, const fs::path& file) {
  return try_read_file(file) == sealed(modulefile_text(generation, file));
}

fs::path kernel_file(const std::string& name, const Environment& environment) {
  if (name.starts_with('.') ||
      lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") !=
          std::string::npos) {
    throw bad_input("usage", fmt::format("'{}' cannot be a kernel's name", name),
                    {"use letters, digits, '.', '_' and '-', such as tf-2.4"});
  }
  fs::path data = value_of(environment, "JUPYTER_DATA_DIR");
  if (data.empty()) {
    data = xdg_folder(environment, "XDG_DATA_HOME", ".local/share");
    if (data.empty()) {
      throw bad_input("bad_setting", "HOME is not set, so there is no place for the kernel",
                      {"set HOME or JUPYTER_DATA_DIR"});
    }
    data.replace_filename("jupyter");
  }
  return fs::absolute(data) / "kernels" / lower(name) / kernel_file_name;
}

Written write_kernel(const fs::path& prefix, const fs::path& python, const fs::path& file) {
  return write(prefix, file, kernel_text(prefix, python, file, blank_stamp(prefix)));
}

bool holds_kernel(const fs::path& prefix, const fs::path& python, const fs::path& file) {
  return try_read_file(file) == sealed(kernel_text(prefix, python, file, blank_stamp(prefix)));
}

}  // namespace gpuenv
