find_package(GTest REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE gpuenv_resolve gpuenv_probe gpuenv_prefix gpuenv_selftest
                                         GTest::gtest_main)
target_link_libraries(unit_tests PRIVATE gpuenv_doctor)
add_test(NAME unit COMMAND unit_tests)

# The Python tests build these under many sonames; here they get the warnings and the linters.
file(GLOB standin_sources CONFIGURE_DEPENDS standin/*.cpp)
add_library(standins OBJECT ${standin_sources})

# tests/fuzz/run links this with libFuzzer; here it gets the warnings and the linters.
add_library(fuzz_readers OBJECT fuzz/readers.cpp)
target_link_libraries(fuzz_readers PRIVATE gpuenv_doctor)
