#include "shell/modulefile.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace gpuenv {
namespace {

// In each edit's template, {0} is the variable and {1} its quoted value.
struct Language {
  std::string (*quoted)(const std::string& text);
  // {0} is the comment, {1} the summary, {2} the driver's file, {3} the undo record.
  std::string_view head;
  std::string_view tail;
  std::string_view set_edit;
  std::string_view unset_edit;
  std::string_view path_edit;
  std::string_view flag_edit;
  std::string_view by_driver;  // The value {2} from the branch {0} on, and otherwise {1}.
};

std::string in_double_quotes(const std::string& text, std::string_view special) {
  std::string result = "\"";
  for (const char c : text) {
    if (has(special, c)) result += '\\';
    result += c;
  }
  return result + '"';
}

constexpr Language lua{
    .quoted = [](const std::string& text) { return in_double_quotes(text, "\\\""); },
    .head = R"lua(-- {0}
whatis({1})
family("gpuenv")

if mode() == "unload" then
  for kind, name in (os.getenv("_GPUENV_MODULE") or ""):gmatch("(%a+):([%w_]+)") do
    local key = "_GPUENV_MODULE_" .. name
    if kind == "path" then prepend_path(name, os.getenv(key) or "") else pushenv(name, "") end
    setenv(key, "")
  end
  setenv("_GPUENV_MODULE", "")
  return
end

local function noted(name, entry)
  setenv("_GPUENV_MODULE_" .. name, entry)
  return entry
end

local function with_flag(name, flag)
  local old = os.getenv(name) or ""
  if old == "" then return flag end
  return (old:find("^%s*%-") or old:find("^%s*$")) and old .. " " .. flag or old
end

local function driver_branch()
  local file = io.open((os.getenv("GPUENV_PROBE_ROOT") or "") .. "{2}")
  if not file then return 0 end
  local branch = tonumber((file:read() or ""):match("^%d+") or "0")
  file:close()
  return branch
end

setenv("_GPUENV_MODULE", {3})
)lua",
    .set_edit = "pushenv(\"{0}\", {1})\n",
    .unset_edit = "pushenv(\"{0}\", false)\n",
    .path_edit = "prepend_path(\"{0}\", noted(\"{0}\", {1}))\n",
    .flag_edit = "pushenv(\"{0}\", with_flag(\"{0}\", {1}))\n",
    .by_driver = "driver_branch() >= {0} and {2} or {1}"};

constexpr Language tcl{
    .quoted = [](const std::string& text) { return in_double_quotes(text, "\\\"$[]{}"); },
    .head = R"tcl(#%Module
# {0}
module-whatis {1}

if {{[info commands family] ne ""}} {{family gpuenv}}

proc value_of {{name}} {{
  if {{[info exists ::env($name)]}} {{return $::env($name)}}
  return ""
}}

proc under_lmod {{}} {{expr {{[value_of LMOD_CMD] ne ""}}}}

proc intact {{text}} {{
  if {{[under_lmod] && [regexp {{[^ -~]|\\|^/.*"}} $text]}} {{
    error "Lmod cannot take this text from Tcl; have gpuenv write a .lua modulefile"
  }}
  return $text
}}

proc noted {{name entry}} {{
  setenv _GPUENV_MODULE_$name [intact $entry]
  return $entry
}}

# The pushenv of Environment Modules is new, and cannot hold a colon.
proc replace {{name value}} {{
  if {{[under_lmod]}} {{return [pushenv $name [intact $value]]}}
  if {{[value_of $name] ne ""}} {{setenv _GPUENV_MODULE_$name [value_of $name]}}
  setenv $name $value
}}

proc with_flag {{name flag}} {{
  set old [value_of $name]
  if {{$old eq ""}} {{return $flag}}
  if {{[regexp {{^\s*(-|$)}} $old]}} {{return "$old $flag"}}
  return $old
}}

proc by_driver {{branch older newer}} {{
  if {{[catch {{open "[value_of GPUENV_PROBE_ROOT]{2}"}} file]}} {{return $older}}
  set known [scan [gets $file] %d found]
  close $file
  if {{$known == 1 && $found >= $branch}} {{return $newer}}
  return $older
}}

if {{[module-info mode remove]}} {{
  # Here prepend-path removes, setenv unsets, and unsetenv sets.
  foreach edit [split [value_of _GPUENV_MODULE]] {{
    set name [lindex [split $edit :] 1]
    set noted [value_of _GPUENV_MODULE_$name]
    if {{[string match path:* $edit]}} {{
      prepend-path $name $noted
    }} elseif {{$noted ne ""}} {{
      unsetenv $name $noted
    }} elseif {{[under_lmod]}} {{
      pushenv $name -
    }} else {{
      setenv $name ""
    }}
    setenv _GPUENV_MODULE_$name ""
  }}
  setenv _GPUENV_MODULE ""
}} else {{
  setenv _GPUENV_MODULE {3}
)tcl",
    .tail = "}\n",
    .set_edit = "  replace {0} {1}\n",
    .unset_edit = "  replace {0} \"\"\n",
    .path_edit = "  prepend-path {0} [noted {0} {1}]\n",
    .flag_edit = "  replace {0} [with_flag {0} {1}]\n",
    .by_driver = "[by_driver {0} {1} {2}]"};

std::string_view pattern_of(Edit::Kind kind, const Language& language) {
  if (kind == Edit::Kind::set) return language.set_edit;
  if (kind == Edit::Kind::unset) return language.unset_edit;
  return kind == Edit::Kind::path ? language.path_edit : language.flag_edit;
}

std::string render(const Module& module, const Language& language) {
  std::string text =
      fmt::format(fmt::runtime(language.head), module.comment, language.quoted(module.summary),
                  driver_version_file, language.quoted(undo_record(module.edits)));
  for (const Edit& edit : module.edits) {
    std::string value = language.quoted(edit.value);
    if (const auto& [branch, other] = edit.newer_driver; branch > 0)
      value = fmt::format(fmt::runtime(language.by_driver), branch, value, language.quoted(other));
    text += fmt::format(fmt::runtime(pattern_of(edit.kind, language)), edit.name, value);
  }
  return text += language.tail;
}

}  // namespace

std::string lua_modulefile(const Module& module) { return render(module, lua); }
std::string tcl_modulefile(const Module& module) { return render(module, tcl); }

}  // namespace gpuenv
