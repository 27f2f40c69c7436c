#include "fetch/setting_text.hpp"

#include <fmt/core.h>
#include <pwd.h>

#include <array>

#include "base/unicode.hpp"
#include "fetch/url.hpp"
#include "sys/process.hpp"

namespace gpuenv {
namespace {

constexpr size_t max_settings_size = size_t{1} << 20U;

std::string home_of(const std::string& user) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  ::getpwnam_r(user.c_str(), &entry, buffer.data(), buffer.size(), &found);
  return found == nullptr ? "" : found->pw_dir;
}

}  // namespace

std::optional<std::string> read_settings_file(const fs::path& file, const Notify& notify) {
  if (!is_file(file)) return std::nullopt;
  const auto bytes = try_read_file(file);
  if (bytes && bytes->size() <= max_settings_size) {
    const std::string text = replace_all(decode_text(*bytes), "\xC2\xA0", " ");
    return replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
  }
  notify(fmt::format("the settings in {} are not followed, since it {}", file.string(),
                     bytes ? "is larger than 1 MiB" : "cannot be read"));
  return std::nullopt;
}

Error bad_settings(const fs::path& file, size_t line, const std::string& cause,
                   const std::string& source) {
  return bad_input(
      "bad_config", fmt::format("{}: line {}: {}", file.string(), line, cause),
      {fmt::format("mend the file, or set {} so that it is not read", source_variable(source))});
}

std::string expand_home(const std::string& path, const Environment& environment) {
  if (!path.starts_with('~')) return path;
  const size_t end = std::min(path.find('/'), path.size());
  const std::string home =
      end == 1 ? value_of(environment, "HOME") : home_of(path.substr(1, end - 1));
  return home.empty() ? path : home + path.substr(end);
}

std::string expand_variables(std::string_view text, const Environment& environment) {
  std::string result;
  for (size_t at = text.find('$'); at != std::string_view::npos; at = text.find('$')) {
    result += text.substr(0, at);
    text.remove_prefix(at);
    const bool braced = text.starts_with("${") && contains(text, "}");
    size_t length = braced ? text.find('}') + 1 : 1;
    while (!braced && length < text.size() && is_variable_name(std::string{'_', text[length]}))
      ++length;
    const auto found = environment.find(
        std::string(braced ? text.substr(2, length - 3) : text.substr(1, length - 1)));
    result += found == environment.end() ? text.substr(0, length) : found->second;
    text.remove_prefix(length);
  }
  return result.append(text);
}

fs::path config_home(const Environment& environment) {
  return xdg_folder(environment, "XDG_CONFIG_HOME", ".config").parent_path();
}

bool means_yes(std::string_view text) {
  return has(Strings{"1", "true", "t", "yes", "y", "on"}, lower(text));
}

bool means_no(std::string_view text) {
  return has(Strings{"0", "false", "f", "no", "n", "off"}, lower(text));
}

void say_login_unused(const std::vector<Place>& places, std::string_view logins,
                      const std::string& store, const Notify& notify) {
  for (const Place& place : places) {
    const std::string host = host_of(redact(place.address));
    if (!is_remote(place.address) || (logins != "*" && !contains(lower(logins), host))) continue;
    notify(fmt::format("gpuenv takes no login from {}; if {} needs one, put it in ~/.netrc", store,
                       host));
  }
}

}  // namespace gpuenv
