# Highway includes each file again for every instruction set. Kernels keep vectors in arrays, which
# SVE's cannot be.
set(CONVOY_UNUSED_TARGETS "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)" CACHE INTERNAL "")
function(convoy_highway_module folder)
  convoy_module(${folder} LINKS HWY::HWY ${ARGN})
  string(REPLACE / _ name convoy_${folder})
  target_compile_definitions(${name} PRIVATE ${CONVOY_UNUSED_TARGETS})
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
endfunction()

add_library(convoy_kernels_common INTERFACE)
add_library(convoy_kernels_ops INTERFACE)
convoy_highway_module(kernels/image)

if(CONVOY_HAS_ONEDNN)
  convoy_highway_module(kernels/cpu OpenMP::OpenMP_CXX)
  convoy_highway_module(kernels/cpu/conv)
  # Otherwise GCC keeps arrays of vectors in memory.
  foreach(name cpu cpu_conv)
    target_compile_options(convoy_kernels_${name} PRIVATE
      $<$<AND:$<CXX_COMPILER_ID:GNU>,$<CONFIG:Release>>:--param=sra-max-scalarization-size-Ospeed=4096>)
  endforeach()
  # GCC would work out all of a tile's addresses ahead of a loop that often runs once.
  set_source_files_properties(cpu/conv/winograd.cpp PROPERTIES COMPILE_OPTIONS
    "$<$<AND:$<CXX_COMPILER_ID:GNU>,$<CONFIG:Release>>:-fno-tree-loop-im;-fno-ivopts;-fno-move-loop-invariants;-fno-tree-pre>")
endif()

if(CONVOY_HAS_CUDA)
  convoy_module(kernels/cuda)
  set_target_properties(convoy_kernels_cuda PROPERTIES UNITY_BUILD OFF)  # a newer CMake would join them
  # Kernels call Shape's constexpr functions.
  target_compile_options(convoy_kernels_cuda PRIVATE --expt-relaxed-constexpr)
  target_link_libraries(convoy_kernels_cuda PUBLIC CUDA::cudart)
endif()
