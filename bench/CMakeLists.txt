find_package(benchmark REQUIRED)

foreach(name operations checkpoint)
  add_executable(bench_${name} ${name}_bench.cpp)
  target_link_libraries(bench_${name} PRIVATE convoy::api benchmark::benchmark)
endforeach()

add_library(slow_reads MODULE slow_reads.cpp)

add_executable(scale_simulation scale_simulation.cpp)
target_link_libraries(scale_simulation PRIVATE convoy::api)
