#pragma once

// The engine's context for a command, and the words for what the engine reports.

#include "cli/output.hpp"
#include "engine/changes.hpp"
#include "engine/context.hpp"

namespace gpuenv {

// Prints the engine's remarks as they come, and keeps them for the JSON result.
class EngineOutput {
 public:
  EngineOutput(const Invocation& invocation, bool dry_run);
  EngineOutput(const EngineOutput&) = delete;
  EngineOutput& operator=(const EngineOutput&) = delete;

  [[nodiscard]] const EngineContext& context() const { return context_; }
  // Sets the keys `kept` and `set_aside`.
  JsonOut& add_kept(JsonOut& json) const;
  // The same, and `warnings`.
  JsonOut& add_remarks(JsonOut& json) const;

  // One line for each: "added cudnn 8.0.5", or in a dry run "would add cudnn 8.0.5".
  void print(const Changes& changes) const;

 private:
  Output output_;
  bool dry_run_;
  std::vector<Remark> warnings_;
  std::vector<KeptFile> kept_;
  EngineContext context_;
};

JsonOut to_json(const Changes& changes);

// Asks on a terminal, and returns whether the answer was yes. With no terminal it returns nothing.
std::optional<bool> ask(const std::string& question);

}  // namespace gpuenv
