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

set(CONVOY_BACKENDS reference)
if(CONVOY_ONEDNN)
  # Debian's package for oneDNN insists on OpenCL's development files, which the CPU does not need.
  convoy_find_library(DNNL REQUIRED HEADER dnnl.hpp NAMES dnnl)
  convoy_find_library(HWY REQUIRED HEADER hwy/highway.h NAMES hwy)
  find_package(OpenMP REQUIRED COMPONENTS CXX)
  string(APPEND CONVOY_BACKENDS ", cpu")
endif()
