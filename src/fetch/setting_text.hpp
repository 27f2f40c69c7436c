#pragma once

// What the readers of conda's, pip's and uv's settings share.

#include "base/error.hpp"
#include "fetch/location.hpp"
#include "sys/files.hpp"

namespace gpuenv {

// As UTF-8 with plain line ends, and without the no-break spaces that a paste from a web page
// brings. Nothing if it is absent; that it is unreadable is said.
std::optional<std::string> read_settings_file(const fs::path& file, const Notify& notify);

// A file that its own client refuses too. The line is never quoted, since it may hold a password.
Error bad_settings(const fs::path& file, size_t line, const std::string& cause,
                   const std::string& source);

// As Python's os.path.expanduser: "~" and "~name" at the start.
std::string expand_home(const std::string& path, const Environment& environment);
// As Python's os.path.expandvars: $NAME and ${NAME}. An unset one stays as it is.
std::string expand_variables(std::string_view text, const Environment& environment);

// XDG_CONFIG_HOME, or else ~/.config.
fs::path config_home(const Environment& environment);

bool means_yes(std::string_view text);
bool means_no(std::string_view text);

// Says that the logins in `store` are not used, for each place whose host `logins` names.
void say_login_unused(const std::vector<Place>& places, std::string_view logins,
                      const std::string& store, const Notify& notify);

}  // namespace gpuenv
