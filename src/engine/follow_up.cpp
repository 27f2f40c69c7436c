#include "engine/follow_up.hpp"

#include <fmt/core.h>

#include "prefix/activation.hpp"
#include "prefix/hooks.hpp"
#include "prefix/repair.hpp"
#include "probe/python.hpp"
#include "python/borrowing.hpp"
#include "sys/access.hpp"
#include "sys/interrupt.hpp"

namespace gpuenv {
namespace {

bool same_frameworks(const Lock& a, const Lock& b) {
  return std::ranges::equal(a.frameworks, b.frameworks, {}, &LockedFramework::install,
                            &LockedFramework::install);
}

std::string not_finished(const std::string& what) {
  return "an earlier command did not finish " + what;
}

Change change_to(const fs::path& file) {
  return {name_taken(file) ? Change::Kind::changed : Change::Kind::added, Change::Subject::file,
          file};
}

// Runs a step that `remaining` no longer lists. If it fails or is stopped, the record still does.
void run_step(const Generation& current, const Steps& remaining,
              const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    if (interrupted()) throw;
    throw error
        .with_hint("the GPU libraries are in place; go on from here with: " +
                   repair_command(current))
        .with_hint(drop_steps_hint(current));
  }
  record_pending(current, remaining);
}

}  // namespace

FollowUp::FollowUp(const EngineContext& context, const Prefix& prefix,
                   const Transaction& transaction, const Lock& lock, const Steps& asked,
                   Unfinished unfinished)
    : context_(context), prefix_(prefix), lock_(lock) {
  Steps left = transaction.cut_off();
  if (unfinished == Unfinished::drop) {
    for (const auto& [step, path] : names_of(std::exchange(left, {}), prefix.folder()))
      give_up(fmt::format("the {} step for {}", step, path.string()), "you asked for that");
  }
  const bool with_kernel = !asked.kernels.empty() || !left.kernels.empty();
  const std::string installing = "installing the frameworks";
  if (asked.python) {
    add_python(*asked.python, with_kernel);
  } else if (left.python && !same_frameworks(transaction.installed(), lock)) {
    give_up(installing, "the prefix is to hold others now");
  } else if (left.python && unfinished == Unfinished::resume_all_but_pip) {
    steps_ = left;
    python_waits_ = true;
    context.warn({"unfinished", not_finished(installing) + "; gpuenv apply does that"});
  } else if (left.python) {
    resume(installing, [&] { add_python(*left.python, with_kernel); });
  }
  if (python_waits_) return;
  // The Python step makes the link itself, before it imports anything.
  if (!python_) add_packages(asked.packages.empty() ? left.packages : asked.packages);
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
    context_.progress(not_finished(what));
  } catch (const Error& error) {
    throw_if_interrupted();
    give_up(what, error.what());
  }
}

void FollowUp::give_up(const std::string& what, const std::string& reason) const {
  context_.warn({"step_dropped", not_finished(what) + "; that is given up: " + reason});
}

void FollowUp::claim(const fs::path& file) const {
  if (prefix_.is_own_name(file)) {
    throw failure(
        "name_taken",
        fmt::format("{} is a place that gpuenv keeps for a prefix itself", file.string()),
        {"choose another place, such as " + (prefix_.folder() / "modules/gpu.lua").string()});
  }
  check_external_file(file);
  if (is_another_prefixs(prefix_.folder(), file))
    context_.warn(
        {"taken_over", file.string() + " was written for another prefix, and is taken over"});
}

void FollowUp::add_modulefile(const fs::path& file) {
  claim(file);
  // A link to one of the prefix's modulefiles is the user's, and stands for that file.
  const std::vector<ExternalFile> known = external_files(prefix_.folder());
  const auto same = std::ranges::find(known, real_path(file),
                                      [](const ExternalFile& own) { return real_path(own.path); });
  const bool is_alias = same != known.end() && !has(known, file, &ExternalFile::path);
  add_once(steps_.modulefiles, is_alias ? same->path : file);
}

void FollowUp::add_python(const PythonStep& step, bool with_kernel) {
  python_ = plan_python(context_, prefix_.folder(), lock_, step, with_kernel);
  steps_.python = step;
}

void FollowUp::add_packages(fs::path folder) {
  if (lock_.borrowed.empty() || lock_.python.known()) return;
  const fs::path link = packages_link(prefix_.folder());
  const fs::path linked = link_target(link).empty() ? fs::path() : real_path(link);
  const fs::path own = prefix_.folder() / "bin/python";
  if (folder.empty() && linked.empty() && is_python_environment(prefix_.folder()) && is_file(own))
    folder = lending_folder(lock_, own, {});
  if (folder != linked) steps_.packages = folder;
  if (!folder.empty() || !linked.empty()) return;
  const std::string prefix = shell_word(prefix_.folder().string());
  context_.warn(
      {"no_python",
       fmt::format("the plan borrows libraries from {0}, and no Python is known to find them in, "
                   "so a program must import {0} first. To end that, activate the environment and "
                   "run: gpuenv apply --lock {1}/gpuenv.lock --python python --prefix {1}. A plan "
                   "with --own-libraries needs no Python",
                   enumerate(lenders_of(lock_)), prefix)});
}

fs::path FollowUp::packages() const {
  return steps_.packages.empty() ? packages_link(prefix_.folder()) : steps_.packages;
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

std::vector<fs::path> FollowUp::modulefiles_to_write(std::optional<std::uint64_t> number) const {
  // No generation has the number 0.
  const Generation generation = generation_in(prefix_.folder(), number.value_or(0));
  std::vector<fs::path> files;
  for (const ExternalFile& file : external_files(prefix_.folder())) {
    if (file.is_stale(generation) && !has(steps_.modulefiles, file.path))
      files.push_back(file.path);
  }
  for (const fs::path& file : steps_.modulefiles) {
    if (!number || !holds_modulefile(generation, file)) files.push_back(file);
  }
  return files;
}

std::vector<fs::path> FollowUp::kernels_to_write() const {
  std::vector<fs::path> files;
  for (const KernelStep& kernel : steps_.kernels) {
    if (!python_waits_ && !holds_kernel(prefix_.folder(), kernel.interpreter, kernel.file))
      files.push_back(kernel.file);
  }
  return files;
}

Changes FollowUp::changes(std::optional<std::uint64_t> number) const {
  Changes changes;
  if (!steps_.packages.empty()) changes.push_back(change_to(packages_link(prefix_.folder())));
  for (const fs::path& file : modulefiles_to_write(number)) changes.push_back(change_to(file));
  if (!python_waits_ && steps_.hook && is_python_environment(prefix_.folder())) {
    for (const auto& [file, text] : rewrites_to_hook(prefix_.folder()))
      changes.push_back(change_to(file));
  }
  for (const fs::path& file : kernels_to_write()) changes.push_back(change_to(file));
  return changes;
}

void FollowUp::foretell_backups(std::optional<std::uint64_t> number) const {
  for (const auto& files : {modulefiles_to_write(number), kernels_to_write()}) {
    for (const fs::path& file : files) {
      if (const auto backup = backup_due(prefix_.folder(), file)) context_.kept(*backup);
    }
  }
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
  if (const fs::path folder = std::exchange(steps_.packages, {}); !folder.empty()) {
    run_step(current, steps_, [&] {
      if (const auto file = link_packages(prefix_.folder(), folder)) context_.kept(*file);
    });
  }
  refresh_modulefiles(current, false, done);
  while (!steps_.modulefiles.empty()) {
    const fs::path file = steps_.modulefiles.front();
    steps_.modulefiles.erase(steps_.modulefiles.begin());
    run_step(current, steps_, [&] {
      check_external_file(file);
      note(file, write_modulefile(current, file), done);
    });
  }
  if (python_waits_) return done;
  if (python_) {
    steps_.python.reset();
    run_step(current, steps_, [&] {
      done.python = install_python(context_, current, lock_, *python_);
      refresh_modulefiles(current, true, done);  // The prefix may be a venv now.
    });
  }
  if (std::exchange(steps_.hook, false)) {
    run_step(current, steps_, [&] { carry_out(rewrites_to_hook(prefix_.folder())); });
    done.hooked = true;
  }
  while (!steps_.kernels.empty()) {
    const KernelStep kernel = steps_.kernels.front();
    steps_.kernels.erase(steps_.kernels.begin());
    run_step(current, steps_, [&] {
      check_external_file(kernel.file);
      note(kernel.file, write_kernel(prefix_.folder(), kernel.interpreter, kernel.file), done);
    });
  }
  return done;
}

}  // namespace gpuenv
