#pragma once

// Runs the steps that follow a switch: those that the command asks for, those that an earlier
// command left, and the rewriting of the prefix's modulefiles.

#include "engine/changes.hpp"
#include "engine/python_step.hpp"
#include "engine/transaction.hpp"
#include "prefix/external_files.hpp"

namespace gpuenv {

struct FollowedUp {
  Strings written;  // Modulefiles and kernels.
  bool hooked = false;
  std::optional<InstalledPython> python;
};

class FollowUp {
 public:
  // What becomes of an earlier command's steps. pip takes minutes and needs a network, so only a
  // command that installs resumes it.
  enum class Unfinished { resume, resume_all_but_pip, drop };

  // `lock` is that of the generation that is to be current. It changes nothing. It throws if a step
  // that is asked for plainly cannot succeed, so that this is known before any download; such a
  // step of an earlier command's is dropped, with a warning.
  FollowUp(const EngineContext& context, const Prefix& prefix, const Transaction& transaction,
           const Lock& lock, const Steps& asked, Unfinished unfinished);

  // What to record before the switch.
  [[nodiscard]] const Steps& steps() const { return steps_; }
  [[nodiscard]] const std::optional<PythonPlan>& python() const { return python_; }
  // The folder that libraries are borrowed from once the steps have run, as far as that is known.
  [[nodiscard]] fs::path packages() const;
  // The files that the steps write. `number` is that of the generation that is to be current, or
  // absent for a new one.
  [[nodiscard]] Changes changes(std::optional<std::uint64_t> number) const;
  // For a dry run: tells the context of those among them that would be set aside first.
  void foretell_backups(std::optional<std::uint64_t> number) const;

  // Each step leaves the record when it is done. One that fails stays there, with those after it.
  FollowedUp run(const Generation& current);

 private:
  void add_modulefile(const fs::path& file);
  void add_python(const PythonStep& step, bool with_kernel);
  void add_packages(fs::path folder);
  void add_hook();
  void add_kernel(KernelStep step);
  void claim(const fs::path& file) const;
  void resume(const std::string& what, const std::function<void()>& add);
  void give_up(const std::string& what, const std::string& reason) const;

  [[nodiscard]] std::vector<fs::path> modulefiles_to_write(
      std::optional<std::uint64_t> number) const;
  [[nodiscard]] std::vector<fs::path> kernels_to_write() const;

  void refresh_modulefiles(const Generation& current, bool all, FollowedUp& done) const;
  void note(const fs::path& file, const Written& written, FollowedUp& done) const;

  const EngineContext& context_;
  const Prefix& prefix_;
  const Lock& lock_;
  Steps steps_;
  std::optional<PythonPlan> python_;
  bool python_waits_ = false;  // The hook and the kernels then wait with it.
};

}  // namespace gpuenv
