#include <CLI/CLI.hpp>

#include "cli/command.hpp"

namespace gpuenv {
namespace {

std::string refuse_empty(const std::string& value) {
  return value.empty() ? "the value is empty; is a shell variable unset?" : "";
}

void bind(CLI::App& app, const Option& option, Arguments& arguments) {
  if (const auto* flag = std::get_if<bool Arguments::*>(&option.target)) {
    app.add_flag(option.names, arguments.**flag, option.help);
  } else if (const auto* text = std::get_if<std::string Arguments::*>(&option.target)) {
    CLI::Option* added = app.add_option(option.names, arguments.**text, option.help);
    added->type_name(option.value)->check(refuse_empty, "");
    if (option.value.starts_with('[')) added->expected(0, 1)->default_str("-");
  } else {
    // Values are kept as typed: CLI11's own lists would split "[a,b]".
    Strings& list = arguments.*std::get<Strings Arguments::*>(option.target);
    CLI::Option* added = app.add_option(
        option.names,
        [&list](const CLI::results_t& values) {
          list = values;
          return true;
        },
        option.help);
    added->type_name(option.value)->take_all();
    if (option.names.starts_with('-')) added->check(refuse_empty, "");
    if (!option.names.starts_with('-')) added->expected(0, -1)->allow_extra_args();
  }
}

[[noreturn]] void refuse(const std::string& message, const Strings& words,
                         const std::vector<Command>& commands) {
  const auto command = std::ranges::find(commands, words.front(), &Command::name);
  Strings names;
  Strings hints;
  if (command == commands.end()) {
    for (const Command& known : commands) names.push_back(known.name);
    const auto nearest = words.front() == "install" ? "apply" : nearest_word(words.front(), names);
    if (nearest) hints.push_back("did you mean: gpuenv " + *nearest);
    hints.push_back("the commands are " + enumerate(names));
    throw bad_input("usage", "unknown command '" + words.front() + "'", hints);
  }
  for (const Options& group : command->options) {
    for (const Option& option : group) names.push_back(split(option.names, ',').back());
  }
  for (const std::string& word : words) {
    const std::string flag = word.substr(0, word.find('='));
    const auto nearest =
        flag.starts_with("--") && !has(names, flag) ? nearest_word(flag, names) : std::nullopt;
    if (nearest) hints.push_back("did you mean " + *nearest + "?");
  }
  hints.push_back("see: gpuenv " + command->name + " --help");
  throw bad_input("usage", message, hints);
}

}  // namespace

const Command* parse_command_line(const Strings& words, const std::vector<Command>& commands,
                                  Arguments& arguments) {
  CLI::App app("Installs exactly the GPU libraries that a framework needs, without root.",
               "gpuenv");
  app.set_version_flag("--version", "gpuenv " GPUENV_VERSION);
  app.require_subcommand(1, 1);
  app.footer(
      "Example:\n  gpuenv plan tensorflow==2.4\n  gpuenv apply --prefix ~/envs/tf\n"
      "  source ~/envs/tf/activate");
  for (const Command& command : commands) {
    CLI::App* sub = app.add_subcommand(command.name, command.summary)->footer("");
    // What follows the program's name belongs to that program.
    if (command.name == "run") sub->positionals_at_end();
    for (const Options& group : command.options) {
      for (const Option& option : group) bind(*sub, option, arguments);
    }
  }

  // Options may stand before the command, and all after "--" is taken as it is.
  const auto dashes = std::ranges::find(words, "--");
  Strings ordered(words.begin(), dashes);
  if (!ordered.empty() && ordered.front() == "help") {
    ordered.erase(ordered.begin());
    ordered.emplace_back("--help");
  }
  if (ordered.empty()) ordered.emplace_back("--help");
  const auto name = std::ranges::find_if(
      ordered, [&](const auto& w) { return has(commands, w, &Command::name); });
  if (name != ordered.end() && ordered.front().starts_with('-'))
    std::rotate(ordered.begin(), name, name + 1);
  try {
    app.parse(Strings(ordered.rbegin(), ordered.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    arguments.json = has(ordered, "--json");
    refuse(error.what(), ordered, commands);
  }
  if (dashes != words.end()) {
    arguments.words.insert(arguments.words.end(), dashes + (arguments.words.empty() ? 1 : 0),
                           words.end());
  }
  return &*std::ranges::find(commands, ordered.front(), &Command::name);
}

}  // namespace gpuenv
