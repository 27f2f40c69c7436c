#pragma once

// The transaction that makes a prefix match a lock.
//
//   read the lock -> download -> stage -> test -> record the steps -> switch -> run the steps
//
// All of it happens under the prefix's file lock. Until the switch, a failure or a kill leaves the
// prefix as it was. After it, the record lets the next command finish.

#include "engine/follow_up.hpp"
#include "prefix/environment.hpp"
#include "selftest/selftest.hpp"
#include "store/fill.hpp"

namespace gpuenv {

// `of_changes` tests only a new generation, and without a GPU if there is none.
enum class Proof { skip, of_changes, without_gpu_if_none, require_gpu };

// What the prefix is to hold.
struct Wanted {
  Lock lock;
  // For a lock with Python packages: whether the prefix's environment is to be replaced, and by
  // which. A dry run has none.
  bool new_environment = false;
  std::unique_ptr<StagedEnvironment> environment;
  // Further checks of that environment's Python, under the staged activation.
  std::function<std::vector<Check>(const fs::path& python, const Environment&)> prove;
};

struct ApplyRequest {
  // Called once, in the command's transaction, since it may read the prefix's own lock. It is given
  // the lock that is installed, which is empty if there is none.
  std::function<Wanted(const Lock& installed)> read_lock;
  // The prefix keeps its settings from one lock to the next, but for these.
  Strings unset;
  Environment set;
  Steps steps;
  fs::path python;  // The environment that the frameworks are in, or will be in, if one is named.
  FollowUp::Unfinished unfinished = FollowUp::Unfinished::resume;
  Proof proof = Proof::without_gpu_if_none;
  FetchSettings fetch;
  bool dry_run = false;  // Then only the constructor and the const functions may be called.
};

class Apply {
 public:
  // Starts the transaction, and works out what is to be done. Throws if that plainly cannot
  // succeed.
  Apply(const EngineContext& context, const Prefix& prefix, ApplyRequest request);

  [[nodiscard]] const Lock& lock() const { return lock_; }
  [[nodiscard]] const Lock& earlier_lock() const { return transaction_.installed(); }
  // Why a new generation is needed; empty if none is.
  [[nodiscard]] const Strings& reasons() const { return reasons_; }
  [[nodiscard]] const Changes& changes() const { return changes_; }
  [[nodiscard]] const std::vector<Transfer>& transfers() const { return transfers_; }
  [[nodiscard]] const FollowUp& follow_up() const { return follow_up_; }
  // The user's edits to the current generation, which the new one will not have.
  [[nodiscard]] std::vector<KeptFile> edits_left_behind() const;
  // For a dry run: tells the context of the files that would be set aside.
  void foretell_backups() const;

  // The three phases, to be called in this order.
  void download(const std::function<void(const Progress&)>& report);
  // Returns the generation that is current now. If no new one is needed, the old one is tested.
  Generation commit();
  FollowedUp finish();

  // After `commit`. It has no checks if the test was skipped.
  [[nodiscard]] const Report& report() const { return report_; }

 private:
  void prove(const fs::path& folder);
  [[nodiscard]] Changes list_changes() const;
  // The current generation's, if it is to stay so.
  [[nodiscard]] std::optional<std::uint64_t> kept_number() const;

  const EngineContext& context_;
  const Prefix& prefix_;
  ApplyRequest request_;
  Transaction transaction_;
  Wanted wanted_;
  const Lock& lock_ = wanted_.lock;
  std::optional<Generation> earlier_;
  std::vector<Drift> drift_;
  Strings reasons_;
  FollowUp follow_up_;
  Store store_;
  Fd store_in_use_;
  bool needs_store_ = false;
  std::vector<Transfer> transfers_;
  Changes changes_;
  Report report_;
};

// An error that names the failed checks.
Error selftest_failure(const Report& report);

}  // namespace gpuenv
