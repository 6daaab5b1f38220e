convoy_module(data/image LINKS JPEG::JPEG PNG::PNG OPTIONAL WEBP webp.cpp TIFF tiff.cpp STB stb.cpp)
convoy_module(data/shards LINKS HDF5::HDF5 JPEG::JPEG XXHASH::XXHASH)
convoy_module(data/pack)
