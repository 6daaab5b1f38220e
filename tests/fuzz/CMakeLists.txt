# One program for all targets. tests/fuzz/run builds it with the flags that it needs.
add_executable(fuzz targets.cpp)
target_link_libraries(fuzz PRIVATE convoy_run_weights convoy_datasets)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
