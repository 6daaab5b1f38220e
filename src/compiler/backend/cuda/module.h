// What the program finds in the CUDA back end's shared library.
#pragma once

#include <fmt/format.h>

#include "compiler/backend/cuda/cuda_backend.h"

namespace convoy::cuda {

inline constexpr const char* kModuleFile = "libconvoy_cuda.so";
inline constexpr const char* kModuleSymbol = "convoy_cuda_module";

// The two share C++ types, so they must be of one build. `build` stays first for that reason.
struct Module {
  const char* build;
  decltype(&survey_gpus) survey;
  decltype(&describe_gpu) describe;
  decltype(&open_gpu) open;
  decltype(&make_cuda_backend) make_backend;
};

// The module's own, which the program reaches through that record.
Gpu describe_device(int index);
void open_device(const Gpu& gpu);
std::unique_ptr<Backend> make_backend(World& world, const Gpu& gpu, const CudaOptions& options);

// 12.4, of 12040.
inline std::string version_text(int number) {
  return fmt::format("{}.{}", number / 1000, number % 1000 / 10);
}

}  // namespace convoy::cuda

extern "C" const convoy::cuda::Module convoy_cuda_module;
