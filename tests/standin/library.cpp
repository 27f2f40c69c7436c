// A small real ELF library that answers every version call of the CUDA libraries. The tests build
// it under each soname, with the version given as macros.

#ifndef MAJOR
#define MAJOR 1
#define MINOR 2
#define PATCH 3
#define BUILT_FOR 0
#endif

#ifdef OPENS_PART
#include <dlfcn.h>

#include <cstdio>
#include <initializer_list>

// As cuDNN 9 opens a part of itself: by the longest name that the loader finds anywhere.
static bool open_part() {
  for (const char* pattern : {"%s.%d.%d.%d", "%s.%d.%d", "%s.%d"}) {
    char name[99];
    (void)std::snprintf(name, sizeof name, pattern, OPENS_PART, MAJOR, MINOR, PATCH);
    if (dlopen(name, RTLD_LAZY) != nullptr) return true;
  }
  return false;
}
#endif

extern "C" {

int cudnnGetProperty(int which, int* value) {
#ifdef OPENS_PART
  if (!open_part()) return 1;
#endif
#ifdef ABORTS
  __builtin_abort();
#endif
  *value = which == 0 ? MAJOR : (which == 1 ? MINOR : PATCH);
  return 0;
}
unsigned long cudnnGetCudartVersion() { return BUILT_FOR; }
int cublasGetProperty(int which, int* value) { return cudnnGetProperty(which, value); }
int cublasLtGetProperty(int which, int* value) { return cudnnGetProperty(which, value); }
int cufftGetProperty(int which, int* value) { return cudnnGetProperty(which, value); }
int curandGetProperty(int which, int* value) { return cudnnGetProperty(which, value); }
int cusolverGetProperty(int which, int* value) { return cudnnGetProperty(which, value); }
int cusparseGetProperty(int which, int* value) { return cudnnGetProperty(which, value); }
int nvrtcVersion(int* major, int* minor) {
  return cudnnGetProperty(0, major) + cudnnGetProperty(1, minor);
}
int cudaRuntimeGetVersion(int* version) {
  *version = MAJOR * 1000 + MINOR * 10;
  return 0;
}
#ifdef BANNER
const char* banner() { return BANNER; }
#endif
int ncclGetVersion(int* version) {
  *version = MAJOR * 10000 + MINOR * 100 + PATCH;
  return 0;
}
int cudnnGraphVersionCheck() { return 0; }
int cuptiGetVersion(int* level) { return cudnnGetProperty(0, level); }

}  // extern "C"
