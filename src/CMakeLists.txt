convoy_module(base SOURCES base/*.cpp LINKS nlohmann_json::nlohmann_json)
target_link_libraries(convoy_base PUBLIC fmt::fmt Threads::Threads)

convoy_module(model SOURCES model/*.cpp USES base)
convoy_module(plan SOURCES plan/*.cpp USES model)
convoy_module(runtime SOURCES runtime/*.cpp USES plan)
convoy_module(check SOURCES check/*.cpp USES runtime)
convoy_module(comm SOURCES comm/*.cpp USES base LINKS MPI::MPI_CXX)
convoy_module(launch SOURCES launch/*.cpp USES comm)
convoy_module(data SOURCES data/*.cpp USES base LINKS HDF5::HDF5 XXHASH::XXHASH)
convoy_module(report SOURCES report/*.cpp USES base)
convoy_module(train SOURCES train/*.cpp USES comm data report runtime LINKS nlohmann_json::nlohmann_json)

convoy_module(host_backend SOURCES backend/host/*.cpp USES comm runtime)
convoy_module(reference_backend SOURCES backend/reference/*.cpp USES host_backend)
convoy_module(kernel_args SOURCES backend/kernel_args.cpp USES runtime)

# A back end that is left out is replaced by one that says so.
function(convoy_absent_backend name source)
  add_library(convoy_${name}_backend STATIC ${source})
  target_link_libraries(convoy_${name}_backend PUBLIC convoy_base)
endfunction()

if(CONVOY_ONEDNN)
  convoy_module(cpu_backend SOURCES backend/cpu/*.cpp USES cpu_kernels host_backend kernel_args LINKS DNNL::DNNL)
else()
  convoy_absent_backend(cpu backend/cpu/without_onednn.cpp)
endif()

if(CONVOY_HAS_CUDA)
  convoy_module(cuda_backend SOURCES backend/cuda/*.cpp USES cuda_kernels kernel_args comm LINKS CUDNN::CUDNN NCCL::NCCL)
else()
  convoy_absent_backend(cuda backend/cuda/without_cuda.cpp)
endif()

convoy_module(cli SOURCES cli/*.cpp USES datasets launch train reference_backend cpu_backend cuda_backend
  LINKS cxxopts::cxxopts nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)

add_executable(convoy cli/main.cpp)
target_compile_definitions(convoy PRIVATE CONVOY_VERSION="${PROJECT_VERSION}" CONVOY_BACKENDS="${CONVOY_BACKENDS}")
target_link_libraries(convoy PRIVATE convoy_cli)
set_target_properties(convoy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
