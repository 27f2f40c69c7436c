#include "sys/interrupt.hpp"

#include <atomic>
#include <csignal>

#include "base/error.hpp"

namespace gpuenv {
namespace {

std::atomic<int> caught_signal{0};

void remember(int number) { caught_signal = number; }

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = remember;
  action.sa_flags = static_cast<int>(SA_RESETHAND) | SA_RESTART;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction earlier {};
    ::sigaction(number, nullptr, &earlier);
    if (earlier.sa_handler != SIG_IGN) ::sigaction(number, &action, nullptr);  // Respects nohup.
  }
  // A file size limit is then a write error like a full disk.
  (void)std::signal(SIGXFSZ, SIG_IGN);
}

bool interrupted() { return caught_signal != 0; }

void throw_if_interrupted() {
  if (interrupted())
    throw failure("interrupted", "interrupted", {"run the command again to finish"});
}

void die_if_interrupted() {
  if (interrupted()) (void)std::raise(caught_signal);
}

}  // namespace gpuenv
