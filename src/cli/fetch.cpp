#include <fmt/core.h>

#include "cli/chosen_plan.hpp"
#include "cli/inputs.hpp"
#include "cli/progress.hpp"
#include "cli/reports.hpp"
#include "cli/request.hpp"
#include "store/mirror.hpp"
#include "sys/interrupt.hpp"

namespace gpuenv {
namespace {

struct FetchArguments {
  RequestArguments request;
  LockArguments lock;
  std::string prefix;
  std::string to;
  bool dry_run = false;
};

Exit run_fetch(const Invocation& invocation, const FetchArguments& arguments) {
  if (arguments.to.empty()) {
    throw bad_input("usage", "no folder was named", {"for example: gpuenv fetch --to ./archives"});
  }
  const fs::path folder =
      fs::absolute(user_path(arguments.to, invocation.environment)).lexically_normal();
  check_writable_folder(folder);
  catch_interrupts();
  const Output output(invocation);
  const Catalog catalog = catalog_for_request(invocation, arguments.request);
  const bool has_prefix =
      !arguments.prefix.empty() || !value_of(invocation.environment, "GPUENV_PREFIX").empty();
  const Plan plan = chosen_plan(
      invocation, arguments.request, arguments.lock, catalog,
      has_prefix ? std::optional(chosen_prefix(invocation, arguments.prefix)) : std::nullopt);
  output.progress(headline(plan.lock, catalog));
  for (const Remark& warning : plan.warnings) output.warning(warning.message);

  const FetchSettings settings = fetch_settings(invocation, arguments.lock);
  const std::vector<Transfer> transfers = transfers_to(folder, plan.lock, settings);
  if (arguments.dry_run) {
    for (const Transfer& transfer : transfers)
      output.line(fmt::format("would fetch {} ({})", transfer.archive->file,
                              format_bytes(transfer.archive->size)));
  } else {
    ProgressDisplay display(output);
    fill_mirror(folder, transfers, settings,
                [&](const Progress& progress) { display.show(progress); });
  }
  output.object(
      Output::report()
          .set("folder", folder.string())
          .set("dry_run", arguments.dry_run)
          .set("archives",
               JsonOut::array(plan.lock.archives, [](const Archive& a) { return a.file; }))
          .set("downloaded",
               JsonOut::array(transfers, [](const Transfer& t) { return t.archive->file; }))
          .set("warnings", to_json(plan.warnings)));
  output.line(fmt::format("{} {} the lock's {} archive(s), {}; {} were there already.",
                          folder.string(), arguments.dry_run ? "would hold" : "holds",
                          plan.lock.archives.size(), format_bytes(download_size(plan.lock)),
                          plan.lock.archives.size() - transfers.size()));
  if (arguments.dry_run) return Exit::ok;
  output.line(
      names_requirements(arguments.request)
          ? "Carry it over, with a lock from gpuenv plan for the same request, and run there:"
          : "Carry it over, with the lock, and run there:");
  output.line("  gpuenv apply --offline --mirror DIR --lock LOCK --prefix PREFIX");
  return Exit::ok;
}

}  // namespace

Command fetch_command(Invocation& invocation) {
  const auto arguments = std::make_shared<FetchArguments>();
  return {"fetch",
          "Put a lock's archives in a folder, which is then a mirror",
          {{{"--to", "DIR", "The folder", &arguments->to},
            {"--dry-run", "", "Only say what would be fetched", &arguments->dry_run}},
           lock_options(arguments->lock),
           prefix_options(arguments->prefix),
           request_options(arguments->request),
           machine_options(arguments->request.machines),
           report_options(invocation)},
          run_with(run_fetch, arguments)};
}

}  // namespace gpuenv
