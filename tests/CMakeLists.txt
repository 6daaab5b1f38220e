# Labels: unit, e2e and cuda-host. `ctest -L unit` takes seconds.
if(NOT CONVOY_HAS_ONEDNN OR NOT CONVOY_HAS_GLOO)
  message(FATAL_ERROR "The tests need the CPU back end and Gloo: run scripts/test")
endif()
find_package(GTest REQUIRED)
include(GoogleTest)

# Optimising test code costs far more time than it saves.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

add_library(convoy_test_support STATIC support/devices.cpp support/fixtures.cpp support/random_graphs.cpp)
target_link_libraries(convoy_test_support PUBLIC convoy_cli GTest::gmock GTest::gtest_main)

function(convoy_test_program name label)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE convoy_test_support)
  gtest_discover_tests(${name} TEST_PREFIX ${label}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES LABELS ${label} TIMEOUT 600)
endfunction()

# One test for each Python file in the folder. One that skips anything exits with 77. Further
# arguments are variables for the tests.
function(convoy_python_tests label folder)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/test_*.py)
  foreach(file IN LISTS files)
    string(REGEX REPLACE ".*/test_(.*)\\.py" "${label}.\\1" name ${file})
    add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/tests/run-pytest ${file})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "TESTED_CONVOY=$<TARGET_FILE:convoy>;${ARGN}"
      LABELS ${label} SKIP_RETURN_CODE 77 TIMEOUT 1200)
  endforeach()
endfunction()

# These run on whatever devices the program that links them lists in all_targets().
file(GLOB shared_sources CONFIGURE_DEPENDS compiler/every_device/*_test.cpp)
add_library(shared_device_tests OBJECT ${shared_sources})
target_link_libraries(shared_device_tests PRIVATE convoy_test_support)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS *_test.cpp)
list(FILTER unit_sources EXCLUDE REGEX "/(cuda_host|every_device)/[^/]*$|/allocation_test\\.cpp$")
convoy_test_program(unit_tests unit ${unit_sources} compiler/every_device/targets.cpp)
target_link_libraries(unit_tests PRIVATE shared_device_tests HWY::HWY)
target_compile_definitions(unit_tests PRIVATE ${CONVOY_UNUSED_TARGETS})
convoy_test_program(allocation_tests unit run/train/allocation_test.cpp)

add_executable(read_line support/read_line.cpp)
target_link_libraries(read_line PRIVATE convoy_cli)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/recipes ${CMAKE_CURRENT_BINARY_DIR}/recipes SYMBOLIC)
add_library(faults MODULE support/faults/faults.cpp)
add_library(nvml MODULE support/faults/nvml.cpp)
set_target_properties(nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY nvml)
convoy_python_tests(e2e ${CMAKE_CURRENT_SOURCE_DIR}/e2e)
set_tests_properties(e2e.watchdog e2e.many_ranks PROPERTIES RUN_SERIAL ON)  # their jobs have timeouts of seconds

# Compressing the bundle takes a minute or two, so it is packed once for the tests that need it.
add_test(NAME e2e.pack_bundle COMMAND sh -c [["$0" bundle.tar.xz "$1" >log]]
  ${PROJECT_SOURCE_DIR}/scripts/bundle $<TARGET_FILE:convoy> WORKING_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bundle)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bundle)
set_tests_properties(e2e.pack_bundle PROPERTIES LABELS e2e FIXTURES_SETUP bundle TIMEOUT 600)
function(convoy_needs_bundle name)
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED bundle)
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT TESTED_BUNDLE=${CMAKE_BINARY_DIR}/tests/bundle)
endfunction()
convoy_needs_bundle(e2e.bundle)

add_subdirectory(cuda_host)
