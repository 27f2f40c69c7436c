#pragma once

// What a command declares about itself. Only command_line.cpp knows the parser.

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuenv {

// The values of all options; each command binds those that it takes.
struct Arguments {
  Strings words;  // The positional ones.
  bool json = false;
  bool quiet = false;
  Strings data;
  std::string driver;
  Strings gpus;
  Strings hosts;
  Strings requirement_files;
  std::string python;
  Strings with;
  std::string source;
  bool reuse_system = false;
  std::string output;
  bool no_lock = false;
  std::string prefix;
  std::string lock;
  Strings mirrors;
  std::string jobs;
  bool deep = false;
  std::string to;
  bool old_generations = false;
  bool offline = false;
  std::string binary;
  std::string log;
  bool log_only = false;
  std::string env;
  std::string baseline;
  bool report = false;
  bool dry_run = false;
  bool no_selftest = false;
  bool require_gpu = false;
  bool no_gpu = false;
  Strings set;
  Strings unset;
  bool install_framework = false;
  bool hook = false;
  std::string jupyter_kernel;
  Strings modulefiles;
  std::string visible_gpus;
  std::string slurm;
  Strings skipped_hosts;
  std::string oci;
  std::string base;
  std::string at;
  std::string tag;
  std::string sbom;
};

struct Option {
  std::string names;  // "-o,--output"; a name without dashes is positional.
  std::string
      value;  // What the help calls its value. One in brackets may be left out, and is then "-".
  std::string help;
  std::variant<bool Arguments::*, std::string Arguments::*, Strings Arguments::*> target;
};

using Options = std::vector<Option>;

struct Invocation {
  Arguments arguments;
  Environment environment;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<Options> options;
  Exit (*run)(const Invocation&);
};

Command probe_command();
Command doctor_command();
Command list_command();
Command plan_command();
Command apply_command();
Command run_command();
Command selftest_command();
Command status_command();
Command rollback_command();
Command remove_command();
Command gc_command();
Command fetch_command();
Command export_command();
Command completion_command();
Command manpage_command();

std::vector<Command> all_commands();

// Fills `arguments` and returns the command to run; null if help or the version was printed.
const Command* parse_command_line(const Strings& words, const std::vector<Command>& commands,
                                  Arguments& arguments);

}  // namespace gpuenv
