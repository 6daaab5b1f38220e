# The CUDA back end without a GPU: its own objects and kernel sources, on stand-ins for the driver,
# the CUDA runtime, cuDNN's execute call, cuBLASLt's product and NCCL, under ASan and UBSan. This folder
# of the build gets a program of its own, which loads the stand-in module that lies beside it.
if(NOT CONVOY_HAS_CUDA)
  add_test(NAME cuda-host.needs_the_cuda_toolkit COMMAND sh -c "exit 77")
  set_tests_properties(cuda-host.needs_the_cuda_toolkit PROPERTIES LABELS cuda-host SKIP_RETURN_CODE 77)
  return()
endif()
find_package(Boost REQUIRED COMPONENTS context)
find_file(CUDA_DRIVER_STUB stubs/libcuda.so HINTS ${CUDAToolkit_LIBRARY_DIR} REQUIRED)

set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)

# The driver needs the stub by its path, since the two have one name. So it is linked to an empty
# library that goes by that path.
file(CONFIGURE OUTPUT empty.c CONTENT "int nothing;\n")
add_library(stub_by_path SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
set_target_properties(stub_by_path PROPERTIES NO_SONAME ON)
target_link_options(stub_by_path PRIVATE LINKER:-soname,${CUDA_DRIVER_STUB})
add_library(stand_in_driver SHARED stand_in/driver.cpp stand_in/stand_in.cpp)
set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY driver)
target_include_directories(stand_in_driver SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(stand_in_driver PRIVATE convoy_settings -Wl,--no-as-needed stub_by_path)

file(GLOB kernel_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/cuda/*.cu)
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS
  "-g1;-fno-strict-aliasing;-Wno-unknown-pragmas;-include;${CMAKE_CURRENT_SOURCE_DIR}/language/cuda_language.h")
file(GLOB stand_in_sources CONFIGURE_DEPENDS stand_in/*.cpp)
list(FILTER stand_in_sources EXCLUDE REGEX "/(driver|stand_in)\\.cpp$")
# Convolutions are most of the arithmetic, and are not the code under test.
set_source_files_properties(stand_in/cudnn_execute.cpp stand_in/cublas_lt.cpp stand_in/strided_tensor.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-sanitize=all")

add_library(stand_in_gpu SHARED ${kernel_sources} ${stand_in_sources})
set_target_properties(stand_in_gpu PROPERTIES OUTPUT_NAME convoy_cuda)
target_include_directories(stand_in_gpu PRIVATE language)  # ahead of the real launch.cuh
target_compile_options(stand_in_gpu PRIVATE ${sanitizers} -O1 -fno-semantic-interposition)
target_link_libraries(stand_in_gpu PUBLIC convoy_cuda_objects stand_in_driver
  PRIVATE CUDNN::CUDNN Boost::context MPI::MPI_CXX)
target_link_options(stand_in_gpu PUBLIC ${sanitizers})
foreach(call Create Destroy SetStream BackendCreateDescriptor BackendDestroyDescriptor
             BackendSetAttribute BackendGetAttribute BackendFinalize BackendExecute)
  target_link_options(stand_in_gpu PRIVATE LINKER:--wrap=cudnn${call})
endforeach()
target_link_options(stand_in_gpu PRIVATE LINKER:--wrap=dlsym)

file(GLOB own_tests CONFIGURE_DEPENDS *.cpp)
convoy_test_program(cuda_host_tests cuda-host ${own_tests})
target_link_libraries(cuda_host_tests PRIVATE shared_device_tests stand_in_gpu)

add_executable(convoy-on-stand-ins $<TARGET_OBJECTS:convoy_main> sanitizer_options.cpp)
set_target_properties(convoy-on-stand-ins PROPERTIES OUTPUT_NAME convoy ENABLE_EXPORTS ON)
add_dependencies(convoy-on-stand-ins stand_in_gpu)
target_link_libraries(convoy-on-stand-ins PRIVATE convoy_cli
  -Wl,--push-state,--no-as-needed stand_in_driver -Wl,--pop-state)
target_link_options(convoy-on-stand-ins PRIVATE ${sanitizers})

# test_ptxas.py reads the PTX of the build itself, which ccache would not keep.
target_compile_options(convoy_kernels_cuda PRIVATE --keep --keep-dir=${CMAKE_CURRENT_BINARY_DIR}/ptx)
set_target_properties(convoy_kernels_cuda PROPERTIES CUDA_COMPILER_LAUNCHER "")
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/ptx)

convoy_python_tests(cuda-host ${CMAKE_CURRENT_SOURCE_DIR} NVCC=${CMAKE_CUDA_COMPILER})
convoy_needs_bundle(cuda-host.bundle_on_gpus)
set_tests_properties(cuda-host.training cuda-host.lies cuda-host.folds cuda-host.on_slurm
  PROPERTIES COST 90)  # the longest start first
