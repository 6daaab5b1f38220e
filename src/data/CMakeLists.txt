convoy_module(data/image LINKS JPEG::JPEG PNG::PNG nlohmann_json::nlohmann_json
  OPTIONAL WEBP webp.cpp TIFF tiff.cpp STB stb.cpp)
convoy_module(data/augment)
convoy_module(data/shards LINKS HDF5::HDF5 JPEG::JPEG XXHASH::XXHASH nlohmann_json::nlohmann_json)
convoy_module(data/pack LINKS XXHASH::XXHASH nlohmann_json::nlohmann_json OPTIONAL UTF8PROC spelling.cpp)
