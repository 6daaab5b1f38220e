cmake_minimum_required(VERSION 3.22)
project(convoy VERSION 0.1.0 LANGUAGES C CXX)  # FindHDF5 needs C

set(CONVOY_CUDA AUTO CACHE STRING "Build the CUDA back end: AUTO, ON or OFF")
set(CONVOY_ONEDNN AUTO CACHE STRING "Build the CPU back end: AUTO, ON or OFF")
set(CONVOY_GLOO AUTO CACHE STRING "Build launching without PMIx or mpirun: AUTO, ON or OFF")
foreach(library WEBP TIFF STB ARCHIVE MSGPACK CSV UTF8PROC PROTOBUF CURL)
  set(CONVOY_${library} AUTO CACHE STRING "Handle the files that need this library: AUTO, ON or OFF")
endforeach()
option(CONVOY_FUZZ "Build the fuzz targets, with Clang" OFF)
option(CONVOY_TESTS "Build the tests and benchmarks" OFF)
option(CONVOY_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of the compiler's and the linter's time goes to library headers, so each module is one unit.
option(CMAKE_UNITY_BUILD "Compile each module as one unit" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

include(cmake/Dependencies.cmake)
include(cmake/Cuda.cmake)
include(cmake/Module.cmake)

foreach(folder src/base kernels src/data datasets src/compiler src/run src/cli)
  add_subdirectory(${folder})
endforeach()
include(cmake/Install.cmake)
if(CONVOY_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()

if(CONVOY_FUZZ)
  add_subdirectory(tests/fuzz)
endif()

message(STATUS "Convoy's back ends: ${CONVOY_BACKENDS}")
