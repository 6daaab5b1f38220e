convoy_module(datasets SOURCES *.cpp USES data LINKS ZLIB::ZLIB)
