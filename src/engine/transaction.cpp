#include "engine/transaction.hpp"

#include <unistd.h>

#include "prefix/environment.hpp"
#include "prefix/external_files.hpp"
#include "prefix/hooks.hpp"
#include "python/guard.hpp"
#include "sys/staging.hpp"

namespace gpuenv {
namespace {

// A record that cannot be read is moved away, so that it blocks no command.
Steps read_journal(const EngineContext& context, const Generation& generation, bool dry_run) {
  try {
    return pending_steps(generation);
  } catch (const Error& error) {
    if (error.code() == "newer_schema") throw;
    const fs::path file = journal_file(generation);
    if (!dry_run) context.kept({file, set_aside(file, file), "cannot be read"});
    return {};
  }
}

void remove_leftovers(const EngineContext& context, const Prefix& prefix) {
  const fs::path own = prefix.folder() / ".gpuenv";
  // No other command is at work here, so every staging folder is a killed one's.
  for (const std::string& name : list_folder(own)) {
    std::error_code ignored;
    if (is_staging_name(name)) fs::remove_all(own / name, ignored);
  }
  remove_unfinished_environments(prefix.folder(), prefix.generations());
  const auto current = prefix.current();
  for (const std::uint64_t number : journalled_generations(prefix.folder())) {
    const Generation generation = generation_in(prefix.folder(), number);
    discard_unfinished_replacement(journal_file(generation));
    if (current && number == current->number) continue;
    (void)read_journal(context, generation, false);
    record_pending(generation, {});
  }
  for (const fs::path& record : external_file_records(prefix.folder()))
    discard_unfinished_replacement(link_target(record));
  for (const KeptFile& file : release_guard(prefix.folder())) context.kept(file);
}

void discard_unfinished_hook(const fs::path& prefix) {
  try {
    for (const auto& [file, text] : rewrites_to_hook(prefix)) discard_unfinished_replacement(file);
  } catch (const Error&) {
    return;  // Then the step has written nothing.
  }
}

}  // namespace

Transaction::Transaction(const EngineContext& context, const Prefix& prefix, bool dry_run) {
  if (!dry_run) {
    lock_.emplace(prefix, [&] {
      context.progress("waiting for another gpuenv, which is at work on " +
                       prefix.folder().string());
    });
  }
  const bool writable = ::access((prefix.folder() / ".gpuenv").c_str(), W_OK) == 0;
  if (locked() && writable) remove_leftovers(context, prefix);
  const auto current = prefix.current();
  if (!current) return;
  if (writable) cut_off_ = read_journal(context, *current, dry_run);
  if (cut_off_.hook && locked()) discard_unfinished_hook(prefix.folder());
  try {
    installed_ = lock_of(*current);
  } catch (const Error&) {
    installed_ = {};  // The command may be about to replace it.
  }
}

fs::path model_of_modes(const Prefix& prefix) {
  const auto current = prefix.current();
  return current ? current->folder : fs::path();
}

void switch_with_record(const Prefix& prefix, const Generation& generation, const Steps& steps) {
  const auto earlier = prefix.current();
  record_pending(generation, steps);
  std::error_code ignored;
  try {
    prefix.switch_to(generation);
  } catch (const Error&) {
    fs::remove(journal_file(generation), ignored);
    throw;
  }
  if (earlier && earlier->number != generation.number) fs::remove(journal_file(*earlier), ignored);
}

}  // namespace gpuenv
