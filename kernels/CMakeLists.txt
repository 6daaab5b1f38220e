convoy_module(image_kernels SOURCES image/*.cpp LINKS HWY::HWY)
target_compile_definitions(convoy_image_kernels PRIVATE HWY_DISABLED_TARGETS=HWY_SSSE3)
set_target_properties(convoy_image_kernels PROPERTIES UNITY_BUILD OFF)

if(CONVOY_HAS_ONEDNN)
  convoy_module(cpu_kernels SOURCES cpu/*.cpp LINKS HWY::HWY OpenMP::OpenMP_CXX)
  target_compile_definitions(convoy_cpu_kernels PRIVATE HWY_DISABLED_TARGETS=HWY_SSSE3)
  # Highway includes each file again for every instruction set.
  set_target_properties(convoy_cpu_kernels PROPERTIES UNITY_BUILD OFF)
endif()

if(CONVOY_HAS_CUDA)
  convoy_module(cuda_kernels SOURCES cuda/*.cu)
  # Kernels call Shape's constexpr functions.
  target_compile_options(convoy_cuda_kernels PRIVATE --expt-relaxed-constexpr)
  target_link_libraries(convoy_cuda_kernels PUBLIC CUDA::cudart)
endif()
