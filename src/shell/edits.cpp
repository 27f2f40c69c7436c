#include "shell/edits.hpp"

#include <optional>

#include "base/text.hpp"

namespace gpuenv {
namespace {

std::optional<std::string> take(Environment& environment, const std::string& name) {
  auto node = environment.extract(name);
  return node ? std::optional(node.mapped()) : std::nullopt;
}

std::string without_entry(const std::string& list, const std::string& entry, char separator) {
  std::string padded = separator + list + separator;
  const size_t at = padded.find(separator + entry + separator);
  if (at == std::string::npos) return list;
  padded.erase(at, entry.size() + 1);
  return padded.size() < 2 ? "" : padded.substr(1, padded.size() - 2);
}

}  // namespace

Edits edits_under(const Activation& activation, const Variant& variant) {
  Edits edits = activation.edits;
  for (const Edit& edit : variant.edits) {
    const auto same = std::ranges::find(edits, edit.name, &Edit::name);
    (same == edits.end() ? edits.emplace_back() : *same) = edit;
  }
  return edits;
}

std::string undo_record(const Edits& edits) {
  Strings record;
  for (const Edit& edit : edits) {
    if (edit.kind == Edit::Kind::set || edit.kind == Edit::Kind::unset)
      record.push_back("set:" + edit.name);
    if (edit.kind == Edit::Kind::path) record.push_back("path:" + edit.name);
    if (edit.kind == Edit::Kind::flag) record.push_back("flag:" + edit.name);
  }
  return join(record, " ");
}

Environment deactivate(Environment environment) {
  for (const std::string& word : words(take(environment, "_GPUENV_EDITS").value_or(""))) {
    const std::string name = word.substr(word.find(':') + 1);
    const auto old = take(environment, "_GPUENV_OLD_" + name);
    const auto added = take(environment, "_GPUENV_NEW_" + name);
    std::optional<std::string> value = old;
    if (!word.starts_with("set:")) {
      if (!environment.contains(name)) continue;
      value = without_entry(environment[name], added.value_or(""),
                            word.starts_with("path:") ? ':' : ' ');
      if (value->empty() && !old) value.reset();
    }
    environment.erase(name);
    if (value) environment[name] = *value;
  }
  return environment;
}

Environment activate(Environment environment, const Edits& edits, unsigned driver_branch) {
  environment = deactivate(std::move(environment));
  for (Edit edit : edits) {
    if (edit.newer_driver.branch > 0 && driver_branch >= edit.newer_driver.branch)
      edit.value = edit.newer_driver.value;
    const auto old = take(environment, edit.name);
    if (old) environment["_GPUENV_OLD_" + edit.name] = *old;
    if (edit.kind == Edit::Kind::unset) continue;
    if (edit.kind != Edit::Kind::set) environment["_GPUENV_NEW_" + edit.name] = edit.value;
    std::string& value = environment[edit.name];
    if (edit.kind == Edit::Kind::set || !old || old->empty()) {
      value = edit.value;
    } else if (edit.kind == Edit::Kind::path) {
      value = edit.value + ":" + *old;
    } else {
      const bool flags = trim(*old).empty() || trim(*old).starts_with('-');
      value = flags ? *old + " " + edit.value : *old;
    }
  }
  environment["_GPUENV_EDITS"] = undo_record(edits);
  return environment;
}

}  // namespace gpuenv
