#include "engine/follow_up.hpp"

#include <fmt/core.h>

#include "prefix/activation.hpp"
#include "prefix/hooks.hpp"
#include "probe/python.hpp"
#include "sys/access.hpp"
#include "sys/interrupt.hpp"

namespace gpuenv {
namespace {

bool same_frameworks(const Lock& a, const Lock& b) {
  return std::ranges::equal(a.frameworks, b.frameworks, {}, &LockedFramework::install,
                            &LockedFramework::install);
}

std::string cut_off_before(const std::string& what) {
  return "an earlier command was cut off before it had finished " + what;
}

Change change_to(const fs::path& file) {
  return {name_taken(file) ? Change::Kind::changed : Change::Kind::added, Change::Subject::file,
          file};
}

// Runs a step that `remaining` no longer lists. If it is stopped, the record still does.
void run_step(const Generation& current, const Steps& remaining, const Steps& after_failure,
              const std::function<void()>& step) {
  try {
    step();
  } catch (const Error&) {
    try {
      if (!interrupted()) record_pending(current, after_failure);
    } catch (const Error&) {
      // The step's own failure is the one to report, and the step stays on record.
    }
    throw;
  }
  record_pending(current, remaining);
}

}  // namespace

FollowUp::FollowUp(const EngineContext& context, const Prefix& prefix,
                   const Transaction& transaction, const Lock& lock, const Steps& asked, Pip pip)
    : context_(context), prefix_(prefix), lock_(lock) {
  const Steps& left = transaction.cut_off();
  const bool with_kernel = !asked.kernels.empty() || !left.kernels.empty();
  const std::string installing = "installing the frameworks";
  if (asked.python) {
    add_python(*asked.python, with_kernel);
  } else if (left.python && !same_frameworks(transaction.installed(), lock)) {
    give_up(installing, "the prefix is to hold others now");
  } else if (left.python && pip == Pip::leave_pending) {
    steps_ = left;
    python_waits_ = true;
    context.warn({"unfinished", cut_off_before(installing) + "; gpuenv apply does that"});
  } else if (left.python) {
    resume(installing, [&] { add_python(*left.python, with_kernel); });
  }
  if (python_waits_) return;
  if (asked.hook) add_hook();
  if (left.hook && !asked.hook) resume("hooking the environment", [&] { add_hook(); });
  for (const KernelStep& kernel : asked.kernels) add_kernel(kernel);
  for (const KernelStep& kernel : left.kernels) {
    if (!has(asked.kernels, kernel.file, &KernelStep::file))
      resume("writing " + kernel.file.string(), [&] { add_kernel(kernel); });
  }
  for (const fs::path& file : asked.modulefiles) add_modulefile(file);
  for (const fs::path& file : left.modulefiles) {
    if (!has(asked.modulefiles, file))
      resume("writing " + file.string(), [&] { add_modulefile(file); });
  }
}

void FollowUp::resume(const std::string& what, const std::function<void()>& add) {
  try {
    add();
    context_.progress(cut_off_before(what));
  } catch (const Error& error) {
    throw_if_interrupted();
    give_up(what, error.what());
  }
}

void FollowUp::give_up(const std::string& what, const std::string& reason) const {
  context_.warn({"step_dropped", cut_off_before(what) + "; that is given up: " + reason});
}

void FollowUp::claim(const fs::path& file) const {
  check_external_file(file);
  if (name_taken(file) && !has(external_files(prefix_.folder()), file, &ExternalFile::path))
    context_.warn(
        {"taken_over", file.string() + " was written for another prefix, and is taken over"});
}

void FollowUp::add_modulefile(const fs::path& file) {
  claim(file);
  add_once(steps_.modulefiles, file);
}

void FollowUp::add_python(const PythonStep& step, bool with_kernel) {
  python_ = plan_python(context_, prefix_.folder(), lock_, step, with_kernel);
  steps_.python = step;
}

void FollowUp::add_hook() {
  if (!python_ || python_->source.kind == PythonSource::Kind::prefix)
    (void)rewrites_to_hook(prefix_.folder());
  steps_.hook = true;
}

void FollowUp::add_kernel(KernelStep step) {
  claim(step.file);
  const fs::path own = prefix_.folder() / "bin/python";
  if (python_ || is_file(own)) step.interpreter = own;
  if (step.interpreter.empty()) {
    throw bad_input(
        "not_an_environment",
        fmt::format("a kernel needs a Python, and {} has none", prefix_.folder().string()),
        {"add --install-framework, or name an interpreter with --python"});
  }
  if (!python_ && !has(read_python(step.interpreter, context_.environment).distributions,
                       "ipykernel", &Distribution::name)) {
    context_.warn(
        {"no_ipykernel", "the kernel will not start until you run: " +
                             shell_line({step.interpreter, "-m", "pip", "install", "ipykernel"})});
  }
  steps_.kernels.push_back(std::move(step));
}

Changes FollowUp::changes(std::optional<std::uint64_t> number) const {
  Changes changes;
  for (const ExternalFile& file : external_files(prefix_.folder())) {
    // No generation has the number 0.
    if (file.is_stale(generation_in(prefix_.folder(), number.value_or(0))) &&
        !has(steps_.modulefiles, file.path))
      changes.push_back(change_to(file.path));
  }
  for (const fs::path& file : steps_.modulefiles) {
    if (!number || !holds_modulefile(generation_in(prefix_.folder(), *number), file))
      changes.push_back(change_to(file));
  }
  if (python_waits_) return changes;
  if (steps_.hook && is_python_environment(prefix_.folder())) {
    for (const auto& [file, text] : rewrites_to_hook(prefix_.folder()))
      changes.push_back(change_to(file));
  }
  for (const KernelStep& kernel : steps_.kernels) {
    if (!holds_kernel(prefix_.folder(), kernel.interpreter, kernel.file))
      changes.push_back(change_to(kernel.file));
  }
  return changes;
}

void FollowUp::note(const fs::path& file, const Written& written, FollowedUp& done) const {
  if (written.backup) context_.kept(*written.backup);
  add_once(done.written, file.string());
}

// One that cannot follow is a warning, since the switch itself has succeeded. `status` shows it.
void FollowUp::refresh_modulefiles(const Generation& current, bool all, FollowedUp& done) const {
  for (const ExternalFile& file : external_files(prefix_.folder())) {
    const bool untouched = file.kind == ExternalFile::Kind::modulefile &&
                           file.state == ExternalFile::State::as_written;
    if (!file.is_stale(current) && !(all && untouched)) continue;
    try {
      const Written written = write_modulefile(current, file.path);
      if (written.changed) note(file.path, written, done);
    } catch (const Error& error) {
      context_.warn(
          {"stale_modulefile",
           fmt::format("a modulefile still names an earlier generation: {}", error.what())});
    }
  }
}

FollowedUp FollowUp::run(const Generation& current) {
  const UmaskOf modes(current.folder);
  FollowedUp done;
  refresh_modulefiles(current, false, done);
  while (!steps_.modulefiles.empty()) {
    const fs::path file = steps_.modulefiles.front();
    steps_.modulefiles.erase(steps_.modulefiles.begin());
    run_step(current, steps_, steps_, [&] {
      check_external_file(file);
      note(file, write_modulefile(current, file), done);
    });
  }
  if (python_waits_) return done;
  if (python_) {
    steps_.python.reset();
    run_step(current, steps_, {}, [&] {
      done.python = install_python(context_, current, lock_, *python_);
      refresh_modulefiles(current, true, done);  // The prefix may be a venv now.
    });
  }
  if (std::exchange(steps_.hook, false)) {
    run_step(current, steps_, steps_, [&] { carry_out(rewrites_to_hook(prefix_.folder())); });
    done.hooked = true;
  }
  while (!steps_.kernels.empty()) {
    const KernelStep kernel = steps_.kernels.front();
    steps_.kernels.erase(steps_.kernels.begin());
    run_step(current, steps_, steps_, [&] {
      check_external_file(kernel.file);
      note(kernel.file, write_kernel(prefix_.folder(), kernel.interpreter, kernel.file), done);
    });
  }
  return done;
}

}  // namespace gpuenv
