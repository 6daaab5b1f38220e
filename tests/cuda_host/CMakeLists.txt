# The CUDA back end without a GPU: its own objects and kernel sources, on stand-ins for the CUDA
# runtime, cuDNN's execute call and NCCL, under ASan and UBSan.
if(NOT CONVOY_HAS_CUDA)
  add_test(NAME cuda-host.needs_the_cuda_toolkit COMMAND sh -c "exit 77")
  set_tests_properties(cuda-host.needs_the_cuda_toolkit PROPERTIES LABELS cuda-host SKIP_RETURN_CODE 77)
  return()
endif()
find_package(Boost REQUIRED COMPONENTS context)

set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)

file(GLOB kernel_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/cuda/*.cu)
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS
  "-O1;-g1;-fno-strict-aliasing;-Wno-unknown-pragmas;-include;${CMAKE_CURRENT_SOURCE_DIR}/language/cuda_language.h")
file(GLOB stand_in_sources CONFIGURE_DEPENDS stand_in/*.cpp)
# Convolutions are most of the arithmetic, and are not the code under test.
set_source_files_properties(stand_in/cudnn_execute.cpp stand_in/strided_tensor.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-sanitize=all")
set_source_files_properties(stand_in/fibers.cpp PROPERTIES COMPILE_OPTIONS -O1)

add_library(stand_in_gpu OBJECT ${kernel_sources} ${stand_in_sources})
target_include_directories(stand_in_gpu PRIVATE language)  # ahead of the real launch.cuh
target_compile_options(stand_in_gpu PRIVATE ${sanitizers})
target_link_libraries(stand_in_gpu PUBLIC convoy_cuda_objects CUDNN::CUDNN Boost::context MPI::MPI_CXX)
target_sources(stand_in_gpu INTERFACE $<TARGET_OBJECTS:convoy_cuda_objects>)
target_link_options(stand_in_gpu INTERFACE ${sanitizers})
foreach(call Create Destroy SetStream BackendCreateDescriptor BackendDestroyDescriptor
             BackendSetAttribute BackendGetAttribute BackendFinalize BackendExecute)
  target_link_options(stand_in_gpu INTERFACE LINKER:--wrap=cudnn${call})
endforeach()

file(GLOB own_tests CONFIGURE_DEPENDS *.cpp)
convoy_test_program(cuda_host_tests cuda-host ${own_tests})
target_link_libraries(cuda_host_tests PRIVATE shared_device_tests stand_in_gpu)

add_executable(convoy-on-stand-ins $<TARGET_OBJECTS:convoy_main>)
target_link_libraries(convoy-on-stand-ins PRIVATE convoy_cli stand_in_gpu)

convoy_python_tests(cuda-host ${CMAKE_CURRENT_SOURCE_DIR}
  STAND_IN_CONVOY=$<TARGET_FILE:convoy-on-stand-ins> NVCC=${CMAKE_CUDA_COMPILER})
