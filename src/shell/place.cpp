#include "shell/place.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "shell/scripts.hpp"

namespace gpuenv {
namespace {

// The paths that it refuses are those that check_activatable() refuses for the loader's sake.
constexpr std::string_view program = R"sh(
export LC_ALL=C PATH="$PATH:/usr/bin:/bin"; found= part=;
refuse() { printf "error: %s\n  hint: %s\n" "$1" "$2" >&2; exit 1; };
mend="in the folder where it is now, run: gpuenv apply --prefix . --lock ./gpuenv.lock";
command -v readlink >/dev/null || refuse "the prefix $prefix seems to have moved" "$mend";
for file do
  file=$(readlink -f -- "$file"); here=${file%/*};
  case ${file##*/} in activate | activate.fish | activate.csh) ;; *) continue ;; esac;
  if [ -f "$here/gpuenv.lock" ]; then part=$here; fi;
  for up in "$here" "${here%/gpu}" "${here%/.gpuenv/generations/*}"; do
    if [ -d "$up/$generation" ]; then found=$up; fi;
  done;
done;
[ -n "$found" ] || [ -z "$part" ] ||
  refuse "$part is only a part of the prefix $prefix" "copy the whole prefix, with cp -a";
prefix=${found:-$prefix}; folder=$prefix/$generation;
[ -d "$folder" ] || refuse "the prefix $prefix has moved, or is gone" "$mend";
bad=;
case $prefix in *[:\;[:cntrl:]]*) bad="a colon, a semicolon or a control character" ;; esac;
for name in ORIGIN LIB PLATFORM; do
  case $folder in *\$$name[!A-Za-z0-9_]* | *\$\{$name\}*) bad=\$$name ;; esac;
done;
mend="move it to a path without that";
[ -z "$bad" ] || refuse "the prefix has moved to $prefix, and LD_LIBRARY_PATH cannot hold $bad" "$mend";
case $folder in *[\ \"\\]* | *"'"*)
  folder=\"$(printf "%s\n" "$folder" | sed "s/[\"\\]/\\\\&/g")\" ;;
esac;
printf "%s\n" "$prefix" "$folder"
)sh";

}  // namespace

std::string ScriptOrigin::folder() const {
  return (prefix == "/" ? "" : prefix) + "/" + generation;
}

// XLA splits its flags at white space, and takes a value in double quotes with backslash escapes.
std::string flag_value(const std::string& path) {
  if (path.starts_with(prefix_slot)) return {flag_slot};
  if (path.find_first_of(" '\"\\") == std::string::npos) return path;
  return '"' + replace_all(replace_all(path, "\\", "\\\\"), "\"", "\\\"") + '"';
}

std::string locator(const ScriptOrigin& place) {
  return fmt::format("prefix={} generation={};{}", posix_quoted(place.prefix),
                     posix_quoted(place.generation), program);
}

}  // namespace gpuenv
