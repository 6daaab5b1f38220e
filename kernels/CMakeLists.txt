# Highway includes each file again for every instruction set. Kernels keep vectors in arrays, which
# SVE's cannot be.
set(CONVOY_UNUSED_TARGETS "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)" CACHE INTERNAL "")
function(convoy_highway_module name)
  convoy_module(${name} ${ARGN})
  target_compile_definitions(convoy_${name} PRIVATE ${CONVOY_UNUSED_TARGETS})
  set_target_properties(convoy_${name} PROPERTIES UNITY_BUILD OFF)
endfunction()

convoy_highway_module(image_kernels SOURCES image/*.cpp LINKS HWY::HWY)

if(CONVOY_HAS_ONEDNN)
  convoy_highway_module(cpu_kernels SOURCES cpu/*.cpp LINKS HWY::HWY OpenMP::OpenMP_CXX)
  convoy_highway_module(conv_kernels SOURCES conv/*.cpp USES cpu_kernels LINKS HWY::HWY)
  # GCC would work out all of a tile's addresses ahead of a loop that often runs once.
  set_source_files_properties(conv/winograd.cpp PROPERTIES COMPILE_OPTIONS
    "$<$<AND:$<CXX_COMPILER_ID:GNU>,$<CONFIG:Release>>:-fno-tree-loop-im;-fno-ivopts;-fno-move-loop-invariants;-fno-tree-pre>")
endif()

if(CONVOY_HAS_CUDA)
  convoy_module(cuda_kernels SOURCES cuda/*.cu)
  # Kernels call Shape's constexpr functions.
  target_compile_options(convoy_cuda_kernels PRIVATE --expt-relaxed-constexpr)
  target_link_libraries(convoy_cuda_kernels PUBLIC CUDA::cudart)
endif()
