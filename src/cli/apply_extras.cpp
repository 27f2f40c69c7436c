#include "cli/apply_extras.hpp"

#include <fmt/core.h>

#include "cli/inputs.hpp"
#include "fetch/location.hpp"
#include "fetch/url.hpp"
#include "prefix/activation.hpp"
#include "prefix/hooks.hpp"
#include "prefix/outposts.hpp"
#include "probe/python.hpp"
#include "python/packages.hpp"
#include "sys/staging.hpp"

namespace gpuenv {
namespace {

fs::path named_python(const Invocation& invocation, const ApplyArguments& arguments) {
  const std::string& python = arguments.request.python;
  return python.empty() ? fs::path() : read_python(python, invocation.environment).executable;
}

Strings local_mirrors(const Invocation& invocation, const ApplyArguments& arguments) {
  Strings folders = arguments.lock.mirrors;
  if (folders.empty()) folders = {value_of(invocation.environment, "GPUENV_MIRROR")};
  std::erase_if(folders, [](const std::string& m) { return m.empty() || is_remote(m); });
  return folders;
}

}  // namespace

Options extras_options(ApplyArguments& arguments) {
  return {
      {"--install-framework", "",
       "Then make the prefix a Python environment, and install the framework with pip",
       &arguments.install_framework},
      {"--hook", "", "Have the prefix's venv or conda environment activate it too",
       &arguments.hook},
      {"--jupyter-kernel", "NAME", "Register a Jupyter kernel that starts in the environment",
       &arguments.jupyter_kernel},
      {"--modulefile", "PATH", "Write a modulefile: Lua if it ends in .lua, else Tcl (repeatable)",
       &arguments.modulefiles}};
}

Extras::Extras(const Invocation& invocation, const ApplyArguments& arguments, const Prefix& prefix,
               const Lock& lock)
    : invocation_(invocation),
      arguments_(arguments),
      prefix_(prefix),
      lock_(lock),
      python_(prefix.folder() / "bin/python") {
  if (arguments.install_framework) prepare_python();
  if (arguments.hook && (!python_source_ || python_source_->kind == PythonSource::Kind::prefix))
    (void)rewrites_to_hook(prefix.folder());
  if (!arguments.jupyter_kernel.empty()) prepare_kernel();
  for (const std::string& path : arguments.modulefiles) {
    modulefiles_.push_back(
        fs::absolute(user_path(path, invocation.environment)).lexically_normal());
    claim_outpost(modulefiles_.back());
  }
  const bool reached =
      is_folder(outpost_records(prefix.folder())) || !rewrites_to_unhook(prefix.folder()).empty();
  if (reached && prefix.current() && has(prefix.drift(), "moved", &Drift::kind)) {
    Output(invocation)
        .warning(
            "the prefix has moved, and its hook, modulefiles and kernels name the old place; give "
            "their flags again");
  }
}

void Extras::claim_outpost(const fs::path& file) const {
  check_outpost(file);
  if (name_taken(file) && !has(outposts_of(prefix_.folder()), file))
    Output(invocation_)
        .warning(file.string() + " was written for another prefix, and is taken over");
}

void Extras::prepare_python() {
  if (lock_.frameworks.empty()) {
    throw bad_input("usage", "--install-framework was given, but the plan has no framework",
                    {"name one, such as tensorflow==2.4"});
  }
  Strings names;
  for (const LockedFramework& framework : lock_.frameworks) names.push_back(framework.name);
  const Catalog catalog = load_catalog_for(invocation_, names);
  const bool kernel = !arguments_.jupyter_kernel.empty();
  pip_calls_ = pip_calls(lock_, catalog, kernel ? Strings{"ipykernel"} : Strings());
  const PythonSource source = choose_python(
      prefix_.folder(), lock_, named_python(invocation_, arguments_), invocation_.environment);
  if (source.kind == PythonSource::Kind::prefix)
    check_no_rival(python_, lock_, catalog, invocation_.environment);
  python_source_ = source;
}

void Extras::prepare_kernel() {
  kernel_ = kernel_file(arguments_.jupyter_kernel, invocation_.environment);
  claim_outpost(kernel_);
  if (python_source_) return;
  if (!is_file(python_)) python_ = named_python(invocation_, arguments_);
  if (python_.empty()) {
    throw bad_input(
        "not_an_environment",
        fmt::format("a kernel needs a Python, and {} has none", prefix_.folder().string()),
        {"add --install-framework, or name an interpreter with --python"});
  }
  if (!has(read_python(python_, invocation_.environment).distributions, "ipykernel",
           &Distribution::name)) {
    Output(invocation_)
        .warning("the kernel will not start until you run: " +
                 shell_line({python_, "-m", "pip", "install", "ipykernel"}));
  }
}

std::vector<Action> Extras::actions() const {
  std::vector<Action> actions;
  if (python_source_ && python_source_->kind == PythonSource::Kind::download)
    actions.push_back({"download", "Python " + python_source_->versions.front().text()});
  if (python_source_ && python_source_->kind != PythonSource::Kind::prefix) {
    const std::string base = python_source_->interpreter;
    actions.push_back({"create", "a venv from " + (base.empty() ? "it" : base)});
  }
  for (const Strings& call : pip_calls_)
    actions.push_back({"run", "pip install " + shell_line(call)});
  if (arguments_.hook) actions.push_back({"hook", prefix_.folder()});
  if (!kernel_.empty()) actions.push_back({"write", kernel_});
  for (const fs::path& file : modulefiles_) actions.push_back({"write", file});
  return actions;
}

JsonOut Extras::install_frameworks(const Generation& generation, Strings& done) const {
  if (!python_source_) return {};
  const Output output(invocation_);
  const Clients clients{deactivate(invocation_.environment), arguments_.lock.offline,
                        [&](const std::string& text) { output.progress(text); },
                        [&](std::string_view text) { output.relay(text); }};
  Strings imported;
  try {
    const Fd turn = lock_file(prefix_.folder() / ".gpuenv/lock");
    provide_python(prefix_.folder(), *python_source_, clients);
    install_packages(python_, pip_calls_, local_mirrors(invocation_, arguments_), clients);
    const Environment active =
        activated(invocation_.environment, lock_, generation.prefix, generation.folder);
    for (const LockedFramework& framework : lock_.frameworks) {
      const bool works = try_import(python_, framework.name, active);
      if (works) imported.push_back(framework.name);
      done.push_back(fmt::format(
          "{} {} is installed{}.", framework.name, framework.version.text(),
          works ? ", and imports" : "; importing it needs a driver, so that is not proved"));
    }
  } catch (const Error& error) {
    throw error.with_hint("the GPU libraries are in place; the same command goes on from here");
  }
  done.emplace_back("pip's step is outside the atomic switch: rollback and remove do not undo it.");
  return JsonOut::object({{"executable", python_.string()}, {"imported", imported}});
}

Strings Extras::carry_out(const Generation& generation, JsonOut& json) const {
  Strings done;
  Strings written;
  const auto follow = [&] {
    for (const std::string& file : follow_with_modulefiles(prefix_, Output(invocation_)))
      add_once(written, file);
  };
  follow();
  json.set("python", install_frameworks(generation, done));
  if (python_source_) follow();  // The prefix may be a venv now.
  if (arguments_.hook) {
    gpuenv::carry_out(rewrites_to_hook(prefix_.folder()));
    done.emplace_back("The environment's own activation now activates the libraries too.");
  }
  if (!kernel_.empty()) {
    write_kernel(prefix_.folder(), python_, kernel_);
    written.push_back(kernel_);
  }
  for (const fs::path& file : modulefiles_) {
    write_modulefile(generation, file);
    add_once(written, file.string());
  }
  for (const std::string& file : written) done.push_back(fmt::format("Wrote {}.", file));
  json.set("written", written);
  return done;
}

Strings follow_with_modulefiles(const Prefix& prefix, const Output& output) {
  try {
    const std::vector<fs::path> files = refresh_modulefiles(prefix);
    return {files.begin(), files.end()};
  } catch (const Error& error) {
    output.warning(fmt::format("a modulefile still names an earlier generation: {}", error.what()));
    return {};
  }
}

}  // namespace gpuenv
