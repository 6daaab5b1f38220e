convoy_module(datasets LINKS ZLIB::ZLIB OPTIONAL ARCHIVE archive.cpp CSV csv.cpp MSGPACK datadings.cpp)
