// Sends each sanitizer report to a file of its own, where tests/run finds it. The path is built in
// so that it holds for a child with an empty environment too, and whatever status a test expects.

#include <cstdlib>
#include <ctime>

#ifndef REPORTS
#define REPORTS "reports"
#endif

#define COMMON "log_path='" REPORTS "/report':print_cmdline=1"

#ifdef FIXED_TIME_ZONE
// Without TZ, glibc reads the zone anew for each of libarchive's dates. It does so under a lock of
// its own, which ThreadSanitizer cannot see.
[[gnu::constructor]] static void fix_time_zone() {
  ::setenv("TZ", "UTC", 0);
  ::tzset();
}
#endif

extern "C" {

const char* __asan_default_options() { return COMMON ":malloc_context_size=8"; }
const char* __ubsan_default_options() { return COMMON ":print_stacktrace=1"; }
const char* __tsan_default_options() { return COMMON ":atexit_sleep_ms=0"; }

}  // extern "C"
