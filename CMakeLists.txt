cmake_minimum_required(VERSION 3.21)
project(gpuenv VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Installs exactly the GPU libraries that a framework needs, without root")

option(GPUENV_TESTS "Build the unit tests" OFF)
option(GPUENV_WERROR "Treat compiler warnings as errors" OFF)

set(GPUENV_MORE_DATA "" CACHE PATH "A folder of data files to build in beside compat/ and manifests/")
set(GPUENV_BUNDLE "" CACHE PATH "A conda environment whose libraries are installed with the program")

# Most of the time of the compiler and of clang-tidy goes to the standard headers, so a module's
# files are compiled several at a time. Turn it off for quicker rebuilds while you edit.
option(CMAKE_UNITY_BUILD "Compile several files of a module together" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

# Aggregates are built with their first fields only, on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wno-missing-field-initializers
                    $<$<BOOL:${GPUENV_WERROR}>:-Werror>)

# From fmt 12.2 on, fmt/core.h has fmt::format only with this. In older releases that header
# is far quicker to compile than fmt/format.h.
add_compile_definitions(FMT_DEPRECATED_HEAVY_CORE)

find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(Iconv REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_path(CADICAL_INCLUDE_DIR cadical.hpp REQUIRED)
find_library(CADICAL_LIBRARY cadical REQUIRED)
find_path(CEREAL_INCLUDE_DIR cereal/cereal.hpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
# Only its headers are used. Ubuntu 22.04 lacks it, and a build there says that it cannot read TOML.
find_path(TOML_INCLUDE_DIR toml++/toml.h)
if(NOT TOML_INCLUDE_DIR)
  message(WARNING "toml++ was not found, so this build will not read uv's settings files")
endif()
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET libisal liblz4 liblzma libzstd)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)

add_subdirectory(src)
add_subdirectory(packaging)
if(GPUENV_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
