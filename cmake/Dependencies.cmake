# The libraries that every build needs. scripts/install-packages names their Debian packages.
find_program(CCACHE ccache)
if(CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCACHE})
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(cxxopts 3.1 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)

# Makes the target NAME::NAME of a library that has no usable CMake package, if it is found.
# NAME_ROOT, as a variable of CMake or of the environment, says where to look first.
function(convoy_find_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "REQUIRED" "HEADER" "NAMES;HINTS")
  set(hints ${${name}_ROOT} $ENV{${name}_ROOT} ${arg_HINTS})
  find_path(${name}_INCLUDE_DIR ${arg_HEADER} HINTS ${hints} PATH_SUFFIXES include)
  find_library(${name}_LIBRARY NAMES ${arg_NAMES} NAMES_PER_DIR HINTS ${hints} PATH_SUFFIXES lib lib64)
  if(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
    add_library(${name}::${name} SHARED IMPORTED)
    set_target_properties(${name}::${name} PROPERTIES
      IMPORTED_LOCATION "${${name}_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
  elseif(arg_REQUIRED)
    message(FATAL_ERROR "${arg_HEADER} or its library is missing: install it, or set ${name}_ROOT")
  endif()
endfunction()

convoy_find_library(XXHASH REQUIRED HEADER xxhash.h NAMES xxhash)

# A library that is missing turns off its one feature. With CONVOY_<OPTION>=ON it is an error.
function(convoy_feature option feature libraries)
  set(found OFF)
  if(CONVOY_${option})
    set(found ON)
    foreach(target IN LISTS ARGN)
      if(NOT TARGET ${target})
        set(found OFF)
      endif()
    endforeach()
    if(NOT found AND CONVOY_${option} STREQUAL "AUTO")
      message(WARNING "Building without ${feature}, which needs ${libraries}")
    elseif(NOT found)
      message(FATAL_ERROR "Cannot build ${feature} without ${libraries}")
    endif()
  endif()
  set(CONVOY_HAS_${option} ${found} PARENT_SCOPE)
endfunction()

# Debian's package for oneDNN insists on OpenCL's development files, which the CPU does not need.
convoy_find_library(DNNL HEADER dnnl.hpp NAMES dnnl)
convoy_find_library(HWY HEADER hwy/highway.h NAMES hwy)
find_package(OpenMP COMPONENTS CXX)
convoy_feature(ONEDNN "the CPU back end" "oneDNN, Highway and OpenMP (set DNNL_ROOT and HWY_ROOT)"
  DNNL::DNNL HWY::HWY OpenMP::OpenMP_CXX)
set(CONVOY_BACKENDS reference)
if(CONVOY_HAS_ONEDNN)
  string(APPEND CONVOY_BACKENDS ", cpu")
endif()

convoy_find_library(GLOO HEADER gloo/allgatherv.h NAMES gloo)
convoy_find_library(SODIUM HEADER sodium.h NAMES sodium)
convoy_feature(GLOO "launching without PMIx or mpirun" "Gloo and libsodium (set GLOO_ROOT and SODIUM_ROOT)"
  GLOO::GLOO SODIUM::SODIUM)
set(CONVOY_TRANSPORTS MPI)
if(CONVOY_HAS_GLOO)
  string(APPEND CONVOY_TRANSPORTS ", TCP and Gloo")
endif()
