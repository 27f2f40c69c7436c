#pragma once

#include <string>
#include <string_view>

namespace gpuenv {

// Takes from each line of a pasted text what terminals, launchers and trackers have added: colours,
// frames, timestamps, rank labels and quote marks. White space becomes single spaces.
class LineCleaner {
 public:
  // The result lasts until the next call.
  std::string_view clean(std::string_view line);

 private:
  std::string text_;
  bool labelled_ = false;  // The last line began with a task's number, as under srun --label.
};

}  // namespace gpuenv
