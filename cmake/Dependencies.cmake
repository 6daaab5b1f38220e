# The libraries that every build needs. scripts/install-packages names their Debian packages.
find_program(CCACHE ccache)
if(CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCACHE})
endif()

# All that is missing is named at once, at the end of this file.
function(convoy_lacks what packages)
  set_property(GLOBAL APPEND PROPERTY convoy_missing "${what}")
  set_property(GLOBAL APPEND PROPERTY convoy_missing_packages ${packages})
endfunction()

macro(convoy_require name packages)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    convoy_lacks(${name} "${packages}")
  endif()
endmacro()

set(MPI_CXX_SKIP_MPICXX ON)
convoy_require(MPI "libopenmpi-dev openmpi-bin" COMPONENTS CXX)
convoy_require(HDF5 libhdf5-dev 1.10.7 COMPONENTS C)
if(HDF5_VERSION VERSION_EQUAL 1.12.0)
  message(FATAL_ERROR "HDF5 1.12.0 cannot turn file locking off: take 1.12.1 or later, or 1.10.7")
endif()
convoy_require(Iconv libc6-dev)
convoy_require(JPEG libjpeg62-turbo-dev)  # libjpeg-turbo: it can decode a part of an image
convoy_require(PNG libpng-dev)
convoy_require(Threads libc6-dev)
convoy_require(ZLIB zlib1g-dev)
convoy_require(cxxopts libcxxopts-dev 3.1)
convoy_require(fmt libfmt-dev 9)
convoy_require(nlohmann_json nlohmann-json3-dev)
convoy_require(tomlplusplus libtomlplusplus-dev)

# Makes the target NAME::NAME of a library that has no usable CMake package, if it is found.
# NAME_ROOT, as a variable of CMake or of the environment, says where to look first.
# REQUIRED takes its Debian package.
function(convoy_find_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;REQUIRED" "NAMES;HINTS")
  set(hints ${${name}_ROOT} $ENV{${name}_ROOT} ${arg_HINTS})
  find_path(${name}_INCLUDE_DIR ${arg_HEADER} HINTS ${hints} PATH_SUFFIXES include)
  find_library(${name}_LIBRARY NAMES ${arg_NAMES} NAMES_PER_DIR HINTS ${hints} PATH_SUFFIXES lib lib64)
  if(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
    add_library(${name}::${name} SHARED IMPORTED)
    set_target_properties(${name}::${name} PROPERTIES
      IMPORTED_LOCATION "${${name}_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
  elseif(arg_REQUIRED)
    convoy_lacks("${arg_HEADER} and its library (set ${name}_ROOT)" ${arg_REQUIRED})
  endif()
endfunction()

convoy_find_library(XXHASH REQUIRED libxxhash-dev HEADER xxhash.h NAMES xxhash)
convoy_find_library(HWY REQUIRED libhwy-dev HEADER hwy/highway.h NAMES hwy)

# A library that is missing turns off its one feature. With CONVOY_<OPTION>=ON it is an error.
function(convoy_feature option feature libraries packages)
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
      convoy_lacks("${libraries}, for ${feature}, which CONVOY_${option}=OFF leaves out" "${packages}")
    endif()
  endif()
  set(CONVOY_HAS_${option} ${found} PARENT_SCOPE)
endfunction()

# Debian's package for oneDNN insists on OpenCL's development files, which the CPU does not need.
convoy_find_library(DNNL HEADER dnnl.hpp NAMES dnnl)
find_package(OpenMP COMPONENTS CXX)
convoy_feature(ONEDNN "the CPU back end" "oneDNN and OpenMP (set DNNL_ROOT)" libdnnl-dev
  DNNL::DNNL OpenMP::OpenMP_CXX)
set(CONVOY_BACKENDS reference)
if(CONVOY_HAS_ONEDNN)
  string(APPEND CONVOY_BACKENDS ", cpu")
endif()

convoy_find_library(GLOO HEADER gloo/allgatherv.h NAMES gloo)
convoy_find_library(SODIUM HEADER sodium.h NAMES sodium)
convoy_feature(SODIUM "the TCP rendezvous" "libsodium (set SODIUM_ROOT)" libsodium-dev SODIUM::SODIUM)
convoy_feature(GLOO "faster sums between CPUs over TCP" "Gloo and libsodium (set GLOO_ROOT and SODIUM_ROOT)" libgloo-dev
  GLOO::GLOO SODIUM::SODIUM)
set(CONVOY_TRANSPORTS MPI)
if(CONVOY_HAS_SODIUM AND CONVOY_HAS_GLOO)
  string(APPEND CONVOY_TRANSPORTS ", TCP and Gloo")
elseif(CONVOY_HAS_SODIUM)
  string(APPEND CONVOY_TRANSPORTS " and TCP")
endif()

function(convoy_find_headers name header)
  find_path(${name}_INCLUDE_DIR ${header} HINTS ${${name}_ROOT} $ENV{${name}_ROOT} PATH_SUFFIXES include)
  if(${name}_INCLUDE_DIR)
    add_library(${name}::${name} INTERFACE IMPORTED)
    target_include_directories(${name}::${name} INTERFACE ${${name}_INCLUDE_DIR})
  endif()
endfunction()

convoy_find_library(WEBP HEADER webp/decode.h NAMES webp)
convoy_find_library(TIFF HEADER tiffio.h NAMES tiff)
convoy_find_library(ARCHIVE HEADER archive.h NAMES archive)
convoy_find_library(CSV HEADER csv.h NAMES csv)
convoy_find_library(UTF8PROC HEADER utf8proc.h NAMES utf8proc)
convoy_find_headers(STB stb/stb_image.h)
convoy_find_headers(MSGPACK msgpack.hpp)
convoy_feature(WEBP "WebP images" libwebp libwebp-dev WEBP::WEBP)
convoy_feature(TIFF "TIFF images" libtiff libtiff-dev TIFF::TIFF)
convoy_feature(STB "BMP and GIF images" stb libstb-dev STB::STB)
convoy_feature(ARCHIVE "archives, WebDataset, .npz and .pth" libarchive libarchive-dev ARCHIVE::ARCHIVE)
convoy_feature(MSGPACK "datadings" msgpack-cxx libmsgpack-cxx-dev MSGPACK::MSGPACK)
convoy_feature(CSV "tables of labels" libcsv libcsv-dev CSV::CSV)
convoy_feature(UTF8PROC "comparing names beyond ASCII" utf8proc libutf8proc-dev UTF8PROC::UTF8PROC)

# libcrypto checks what libcurl has fetched.
convoy_find_library(CURL HEADER curl/curl.h NAMES curl)
convoy_find_library(CRYPTO HEADER openssl/evp.h NAMES crypto)
convoy_feature(CURL "fetching from the Hugging Face hub" "libcurl and OpenSSL's libcrypto" "libcurl4-openssl-dev libssl-dev"
  CURL::CURL CRYPTO::CRYPTO)
if(CONVOY_HAS_CURL)
  target_link_libraries(CURL::CURL INTERFACE CRYPTO::CRYPTO)
endif()

# pkg-config knows which parts of Abseil a newer protobuf needs.
find_package(PkgConfig)
find_program(PROTOC protoc)
if(PKG_CONFIG_FOUND AND PROTOC)
  pkg_check_modules(protobuf_lite QUIET IMPORTED_TARGET protobuf-lite)
  if(protobuf_lite_FOUND)
    add_library(PROTOBUF::PROTOBUF ALIAS PkgConfig::protobuf_lite)
  endif()
endif()
convoy_feature(PROTOBUF "files for TensorBoard" "protobuf, protoc and pkg-config" "libprotobuf-dev protobuf-compiler pkgconf"
  PROTOBUF::PROTOBUF)

get_property(missing GLOBAL PROPERTY convoy_missing)
if(missing)
  get_property(packages GLOBAL PROPERTY convoy_missing_packages)
  list(JOIN missing "\n  " missing)
  list(JOIN packages " " packages)
  message(FATAL_ERROR "Convoy cannot be built without\n  ${missing}\nOn Debian, run as root:\n"
    "  apt-get install --no-install-recommends ${packages}\n"
    "Without root, scripts/quickstart in a checkout takes them from conda-forge.")
endif()
