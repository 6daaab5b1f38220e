# What Convoy needs to build without root: scripts/quickstart --with conda.
# conda-forge has no stb, so this build reads no BMP or GIF. scripts/quickstart adds libcsv.
name: convoy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=13
  - gcc=13
  - conda-gcc-specs
  - binutils
  - cmake
  - ninja
  - openmpi=5
  - onednn=3.*=omp_*
  - libhwy
  - libsodium
  - hdf5=1.14.*=nompi_*
  - cxxopts
  - tomlplusplus
  - nlohmann_json
  - fmt
  - xxhash
  - zlib
  - libjpeg-turbo
  - libpng
  - libwebp-base
  - libtiff
  - libarchive
  - libutf8proc
  - msgpack-cxx
  - libprotobuf
  - pkg-config
  - curl
  - libcurl
  - openssl
