#include "model/pip_calls.hpp"

#include <fmt/core.h>

namespace gpuenv {
namespace {

struct Call {
  Strings packages;
  Strings options;  // From the first word that starts with a hyphen.
  Strings pins;
};

// "pip install 'a[b]==1' && pip install c -f URL" as two calls; nothing for any other command.
std::optional<std::vector<Call>> read_calls(const std::string& command) {
  std::vector<Strings> lines(command.empty() ? 0 : 1);
  for (std::string word : words(command)) {
    if (word.size() > 2 && has(std::string_view("'\""), word[0]) && word[0] == word.back())
      word = word.substr(1, word.size() - 2);
    word == "&&" ? (void)lines.emplace_back() : lines.back().push_back(word);
  }
  std::vector<Call> calls;
  for (const Strings& line : lines) {
    if (line.size() < 3 || line[0] != "pip" || line[1] != "install") return std::nullopt;
    const auto options =
        std::ranges::find_if(line, [](const std::string& word) { return word.starts_with('-'); });
    calls.push_back({{line.begin() + 2, options}, {options, line.end()}});
  }
  return calls;
}

void add_call(std::vector<Call>& calls, const Call& call, bool is_package) {
  const bool joins_last = is_package && calls.back().options == call.options;
  const bool joins_first = !is_package && call.options.empty();
  if (!joins_last && !joins_first) calls.push_back({.options = call.options});
  Call& target = joins_first ? calls.front() : calls.back();
  for (const std::string& package : call.packages) add_once(target.packages, package);
  for (const std::string& pin : call.pins) add_once(target.pins, pin);
}

}  // namespace

std::vector<Strings> pip_calls(const Lock& lock, const Catalog& catalog, const Strings& more) {
  std::vector<Call> calls(1);
  for (const LockedFramework& framework : lock.frameworks) {
    auto own = read_calls(framework.install);
    if (!own) {
      throw bad_input("bad_lock",
                      fmt::format("'{}' is not a pip install command", framework.install),
                      {"drop --install-framework, and install the framework yourself"});
    }
    const Framework* known = catalog.framework(framework.name);
    for (Call& call : *own) {
      call.pins = catalog.pins_for(framework.name, framework.version);
      add_call(calls, call, known != nullptr && known->is_package);
    }
  }
  for (const std::string& package : more) calls.front().pins.push_back(package);
  std::vector<Strings> result;
  for (Call& call : calls) {
    call.packages.insert(call.packages.end(), call.options.begin(), call.options.end());
    call.packages.insert(call.packages.end(), call.pins.begin(), call.pins.end());
    if (!call.packages.empty()) result.push_back(std::move(call.packages));
  }
  return result;
}

Strings install_commands(const Lock& lock, const Catalog& catalog) {
  Lock by_pip{.frameworks = lock.frameworks};
  Strings others;
  std::erase_if(by_pip.frameworks, [&](const LockedFramework& framework) {
    if (read_calls(framework.install)) return false;
    others.push_back(catalog.install_command(framework.name, framework.version, framework.install));
    return true;
  });
  Strings commands;
  for (const Strings& call : pip_calls(by_pip, catalog))
    commands.push_back("pip install " + shell_line(call));
  commands.insert(commands.end(), others.begin(), others.end());
  return commands;
}

}  // namespace gpuenv
