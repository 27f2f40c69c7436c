#include "engine/upkeep.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/garbage.hpp"
#include "prefix/activation.hpp"
#include "prefix/environment.hpp"
#include "sys/access.hpp"

namespace gpuenv {
namespace {

// From a sticky folder, only a file's owner or the folder's may take it.
bool may_unlink(const fs::path& file) {
  struct stat own {};
  struct stat folder {};
  if (::lstat(file.c_str(), &own) != 0 || ::stat(file.parent_path().c_str(), &folder) != 0)
    return true;
  const uid_t me = ::geteuid();
  return ::access(file.parent_path().c_str(), W_OK | X_OK) == 0 &&
         ((folder.st_mode & S_ISVTX) == 0 || me == 0 || me == own.st_uid || me == folder.st_uid);
}

// What `remove` deletes or rewrites, as far as that tells which folders it must write to.
std::vector<fs::path> touched_by_removal(const Prefix& prefix) {
  const fs::path& folder = prefix.folder();
  std::vector<fs::path> files = prefix.own_links();
  files.push_back(PrefixLock::file_of(prefix));
  for (const auto& [file, text] : rewrites_to_unhook(folder))
    files.push_back(text.empty() ? file : real_path(file));
  for (const ExternalFile& file : external_files(folder)) {
    if (file.state != ExternalFile::State::replaced) files.push_back(file.path);
  }
  for (const fs::path& record : external_file_records(folder)) files.push_back(record);
  for (const Generation& generation : prefix.generations()) {
    for (const Item& item : read_inventory(generation.folder).value_or(Inventory()))
      files.push_back(generation.folder / item.path);
  }
  return files;
}

void check_removable(const Prefix& prefix) {
  for (const fs::path& file : touched_by_removal(prefix)) {
    if (may_unlink(file)) continue;
    const std::string folder = file.parent_path();
    throw failure("permission_denied",
                  fmt::format("cannot delete or rewrite {}: the permissions of {} do not let you",
                              file.string(), folder),
                  {fmt::format("nothing was removed; get write access to {}, or have its owner run "
                               "this command",
                               folder)});
  }
}

void remove_external_files(const fs::path& prefix, Sweeper& sweeper) {
  for (const ExternalFile& file : external_files(prefix)) {
    if (file.state == ExternalFile::State::replaced) {
      sweeper.kept.push_back({file.path, file.path, "was not made by gpuenv"});
    } else if (file.state == ExternalFile::State::edited) {
      sweeper.set_aside(file.path, "was edited");
    } else {
      sweeper.remove_whole(file.path);
    }
    if (file.kind == ExternalFile::Kind::kernel) sweeper.remove_if_empty(file.path.parent_path());
  }
  for (const fs::path& record : external_file_records(prefix)) {
    sweeper.remove_whole(record);
    sweeper.remove_if_empty(record.parent_path());
  }
}

// gpuenv leaves these files empty.
void remove_marker(const fs::path& file, Sweeper& sweeper) {
  if (try_read_file(file) == "") {
    sweeper.remove_whole(file);
  } else if (name_taken(file)) {
    sweeper.kept.push_back({file, file, "was edited"});
  }
}

}  // namespace

RolledBack roll_back(const EngineContext& context, const Prefix& prefix,
                     std::optional<std::uint64_t> number, bool dry_run) {
  (void)prefix.require_current();
  const Transaction transaction(context, prefix, dry_run);
  RolledBack result{prefix.rollback_target(number)};
  const Lock lock = lock_of(result.generation);
  FollowUp follow_up(context, prefix, transaction, lock, {},
                     FollowUp::Unfinished::resume_all_but_pip);
  result.changes = changes_between(transaction.installed(), lock);
  for (Change& change : follow_up.changes(result.generation.number))
    result.changes.push_back(std::move(change));
  if (dry_run) {
    follow_up.foretell_backups(result.generation.number);
    return result;
  }
  const UmaskOf modes(model_of_modes(prefix));
  switch_with_record(prefix, result.generation, follow_up.steps());
  result.written = follow_up.run(result.generation).written;
  return result;
}

void delete_old_generations(const EngineContext& context, const Prefix& prefix, Sweeper& sweeper) {
  (void)prefix.require_current();
  const Transaction transaction(context, prefix, sweeper.dry_run());
  if (!sweeper.dry_run() && !transaction.locked()) throw no_locks_in(prefix.folder() / ".gpuenv");
  const Generation current = prefix.require_current();
  std::vector<ExternalFile> files;  // A dry run takes it that they can all be rewritten.
  FollowUp follow_up(context, prefix, transaction, transaction.installed(), {},
                     FollowUp::Unfinished::resume_all_but_pip);
  if (sweeper.dry_run()) {
    follow_up.foretell_backups(current.number);
  } else {
    record_pending(current, follow_up.steps());
    for (const std::string& file : follow_up.run(current).written)
      context.progress("wrote " + file);
    files = external_files(prefix.folder());
  }
  std::vector<Generation> spared{current};
  for (const Generation& generation : prefix.generations()) {
    if (generation.number == current.number) continue;
    const auto user = std::ranges::find_if(
        files, [&](const ExternalFile& file) { return file.names(generation); });
    if (user == files.end()) {
      sweeper.remove_recorded(generation.folder);
    } else {
      sweeper.kept.push_back(
          {generation.folder, generation.folder, "is still loaded by " + user->path.string()});
      spared.push_back(generation);
    }
  }
  remove_environments(prefix.folder(), spared, sweeper);
}

void remove_prefix(const EngineContext& context, const Prefix& prefix, Sweeper& sweeper) {
  const fs::path own = prefix.folder() / ".gpuenv";
  if (!is_folder(own)) (void)prefix.require_current();
  const Transaction transaction(context, prefix, sweeper.dry_run());
  check_removable(prefix);
  const auto current = prefix.current();
  if (current) {
    for (const fs::path& file : prefix.replaced_links())
      sweeper.kept.push_back({file, file, "was not made by gpuenv"});
  }
  const bool synced = current && environment_of(*current);
  for (const fs::path& link : prefix.own_links()) sweeper.remove_whole(link);
  if (synced && try_read_file(prefix.folder() / ".gitignore") == "*\n")
    sweeper.remove_whole(prefix.folder() / ".gitignore");
  if (current) sweeper.remove_whole(journal_file(*current));
  sweeper.rewrite(rewrites_to_unhook(prefix.folder()));
  remove_external_files(prefix.folder(), sweeper);
  if (const fs::path link = packages_link(prefix.folder()); !link_target(link).empty())
    sweeper.remove_whole(link);
  remove_marker(prefix.folder() / unfinished_venv, sweeper);
  for (const Generation& generation : prefix.generations())
    sweeper.remove_recorded(generation.folder);
  remove_environments(prefix.folder(), {}, sweeper);
  sweeper.remove_abandoned_staging(own);
  if (const fs::path aside = set_aside_folder(prefix.folder()); is_folder(aside))
    sweeper.kept.push_back({aside, aside, "holds files that were set aside"});
  if (!sweeper.dry_run()) forget_use(context.environment, prefix);
  sweeper.remove_if_empty(own / "generations");
  remove_marker(PrefixLock::file_of(prefix), sweeper);
  sweeper.remove_if_empty(own);
  if (synced) sweeper.remove_if_empty(prefix.folder());
}

}  // namespace gpuenv
