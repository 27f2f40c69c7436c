# Puts the sanitizers into every module and program. The presets `sanitize` and `threads` set
# GPUENV_SANITIZE, and use Clang: it links the runtimes statically, so LD_PRELOAD still works.

set(checks -fsanitize=${GPUENV_SANITIZE} -fno-sanitize-recover=all -pthread)

add_library(sanitizer_options OBJECT sanitize/options.cpp)
target_compile_definitions(sanitizer_options PRIVATE REPORTS="${PROJECT_BINARY_DIR}/reports")
if(GPUENV_SANITIZE STREQUAL thread)
  target_compile_definitions(sanitizer_options PRIVATE FIXED_TIME_ZONE)
endif()

# Without optimisation, most of the build's time would go to reading these again and again.
add_executable(canary sanitize/canary.cpp)
target_link_libraries(canary PRIVATE fmt::fmt Threads::Threads)
target_precompile_headers(canary PRIVATE <algorithm> <array> <chrono> <filesystem> <fmt/core.h>
                          <functional> <map> <memory> <optional> <set> <span> <string> <vector>)

get_directory_property(product DIRECTORY "${PROJECT_SOURCE_DIR}/src" BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM product python_launcher)
foreach(target IN LISTS product fuzzers ITEMS unit_tests pep_answers canary)
  target_compile_options(${target} PRIVATE ${checks})
  target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
  if(NOT target STREQUAL canary)
    target_precompile_headers(${target} REUSE_FROM canary)
  endif()
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE)
    target_link_options(${target} PRIVATE ${checks})
    # A fuzzer is watched directly, and fails by itself.
    if(NOT target IN_LIST fuzzers)
      target_link_libraries(${target} PRIVATE sanitizer_options)
    endif()
  endif()
endforeach()

# Every command starts by decoding the catalog, and parses each version in it.
set_target_properties(catalog_encoding gpuenv_base PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
target_compile_options(catalog_encoding PRIVATE -O2)
target_compile_options(gpuenv_base PRIVATE -O1)

# What libFuzzer steers by. -fsanitize=fuzzer-no-link would not go with the precompiled header.
if(GPUENV_SANITIZE MATCHES address)
  foreach(target IN LISTS fuzzers ITEMS gpuenv_archive gpuenv_doctor gpuenv_loader)
    target_compile_options(${target} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
  endforeach()
endif()
