convoy_module(datasets/tables LINKS nlohmann_json::nlohmann_json OPTIONAL CSV csv.cpp)
convoy_module(datasets LINKS ZLIB::ZLIB nlohmann_json::nlohmann_json
  OPTIONAL ARCHIVE archive.cpp MSGPACK datadings.cpp)
