convoy_module(datasets SOURCES *.cpp USES pack LINKS ZLIB::ZLIB
  OPTIONAL ARCHIVE archive.cpp MSGPACK datadings.cpp)
