# Labels: unit, e2e, slurm, pytorch, gpu. `ctest -L unit` takes seconds.
if(NOT CONVOY_ONEDNN)
  message(FATAL_ERROR "The tests need the CPU back end: set CONVOY_ONEDNN=ON")
endif()
find_package(GTest REQUIRED)
include(GoogleTest)

# Optimising test code costs far more time than it saves.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

convoy_module(test_support SOURCES support/*.cpp USES check cli)
target_link_libraries(convoy_test_support PUBLIC GTest::gmock GTest::gtest_main)

function(convoy_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE convoy_test_support)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unit TIMEOUT 300)
endfunction()

file(GLOB unit_sources CONFIGURE_DEPENDS */*_test.cpp)
list(FILTER unit_sources EXCLUDE REGEX "/allocation_test\\.cpp$")
convoy_test_program(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE HWY::HWY)
target_compile_definitions(unit_tests PRIVATE HWY_DISABLED_TARGETS=HWY_SSSE3)
convoy_test_program(allocation_tests train/allocation_test.cpp)

# One test for each Python file. One that skips anything exits with 77.
file(GLOB python_tests CONFIGURE_DEPENDS e2e/test_*.py)
foreach(file IN LISTS python_tests)
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" topic ${file})
  add_test(NAME e2e.${topic} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/e2e/run ${file})
  set_tests_properties(e2e.${topic} PROPERTIES
    ENVIRONMENT "TESTED_CONVOY=$<TARGET_FILE:convoy>" LABELS "e2e;${topic}" SKIP_RETURN_CODE 77 TIMEOUT 900)
endforeach()
