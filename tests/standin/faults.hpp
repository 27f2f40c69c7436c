#pragma once

// STANDIN_FAULT="cublasSgemm_v2:wrong" spoils one function of the stand-ins. After the colon comes
// "wrong" (numbers), "crash", "hang" or an error number.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace standin {

inline const char* setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

inline int number(const char* text) { return static_cast<int>(std::strtol(text, nullptr, 10)); }

inline int act_out(const char* fault) {
  while (std::strcmp(fault, "hang") == 0) ::pause();
  if (std::strcmp(fault, "crash") == 0) std::abort();
  return number(fault);
}

inline const char* fault_of(const char* function) {
  const char* fault = setting("STANDIN_FAULT");
  const size_t length = std::strlen(function);
  return std::strncmp(fault, function, length) == 0 && fault[length] == ':' ? fault + length + 1
                                                                            : "";
}

// The status of a function, which may first spoil its result.
inline int finish(const char* function, float* result = nullptr) {
  if (result != nullptr && std::strcmp(fault_of(function), "wrong") == 0) *result += 0.25F;
  return act_out(fault_of(function));
}

template <typename Value>
int give(Value* out, Value value) {
  *out = value;
  return 0;
}

}  // namespace standin
