#include "engine/python_step.hpp"

#include <fmt/core.h>

#include "model/pip_calls.hpp"
#include "prefix/activation.hpp"
#include "python/borrowing.hpp"
#include "python/guard.hpp"
#include "python/packages.hpp"
#include "python/venv.hpp"
#include "sys/access.hpp"

namespace gpuenv {
namespace {

void run_pip(const EngineContext& context, const fs::path& prefix, const PythonPlan& plan,
             const Clients& clients) {
  const auto release = [&] {
    for (const KeptFile& file : release_guard(prefix)) context.kept(file);
  };
  release();  // Where file locks do not work, no Transaction has done so.
  for (const fs::path& path : set_guard(prefix)) {
    context.warn({"not_guarded", path.string() + " is too large to guard against a package that "
                                                 "would overwrite something there"});
  }
  try {
    for (const fs::path& info : hide_cut_off_packages(prefix))
      context.progress(info.stem().string() + " is only partly there, so it counts as missing");
    provide_pip(prefix, clients);
    install_packages(prefix / "bin/python", plan.pip_calls, plan.step.wheel_folders, clients);
  } catch (const Error&) {
    release();
    throw;
  }
  release();
}

}  // namespace

PythonPlan plan_python(const EngineContext& context, const fs::path& prefix, const Lock& lock,
                       const PythonStep& step, bool with_kernel) {
  if (std::ranges::all_of(lock.frameworks, &std::string::empty, &LockedFramework::install)) {
    throw bad_input("usage", "--install-framework was given, but the plan has no framework",
                    {"name one, such as tensorflow==2.4"});
  }
  Strings names;
  for (const LockedFramework& framework : lock.frameworks) names.push_back(framework.name);
  const Catalog catalog = context.catalog_for(names);
  std::vector<Strings> calls =
      pip_calls(lock, catalog, with_kernel ? Strings{"ipykernel"} : Strings());
  const PythonSource source = choose_python(prefix, lock, step.interpreter, context.environment);
  if (source.kind == PythonSource::Kind::prefix)
    check_no_rival(source.interpreter, lock, catalog, context.environment);
  if (!source.interpreter.empty() && is_more_private(source.interpreter, prefix)) {
    context.warn({"private_python",
                  fmt::format("others can use {}, but cannot run its Python, {}; to share the "
                              "prefix, make it with a --python that they can reach",
                              prefix.string(), real_path(source.interpreter).string())});
  }
  std::vector<PipRedirect> redirects = pip_redirects(prefix, deactivate(context.environment));
  for (const PipRedirect& redirect : redirects) {
    context.warn({"pip_setting_overridden",
                  redirect.rule + " is overridden, so that pip installs into the prefix"});
  }
  return {step, source, std::move(calls), std::move(redirects)};
}

InstalledPython install_python(const EngineContext& context, const Generation& generation,
                               const Lock& lock, const PythonPlan& plan) {
  const fs::path& prefix = generation.prefix;
  Clients clients{deactivate(context.environment), plan.step.offline, context.progress,
                  context.relay};
  clients.confine_pip(prefix, plan.redirects);
  InstalledPython installed{prefix / "bin/python"};
  if (plan.source.kind != PythonSource::Kind::prefix) {
    for (const KeptFile& file :
         make_venv(prefix, base_python(prefix, plan.source, clients), clients))
      context.kept(file);
  }
  run_pip(context, prefix, plan, clients);
  if (!lock.borrowed.empty()) {
    if (const auto file = link_packages(prefix, lending_folder(lock, installed.executable, {})))
      context.kept(*file);
  }
  const Environment active = activated(context.environment, lock, prefix, generation.folder);
  for (const LockedFramework& framework : lock.frameworks) {
    if (!framework.install.empty() && try_import(installed.executable, framework.name, active))
      installed.imported.push_back(framework.name);
  }
  return installed;
}

}  // namespace gpuenv
