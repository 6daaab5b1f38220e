#include "compiler/backend/cuda/libraries.h"

#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include "base/error.h"
#include "base/file.h"
#include "compiler/backend/cuda/module.h"
#include "compiler/backend/cuda/nccl_communicator.h"

namespace convoy::cuda {
namespace {

// The parts that planning and running a convolution load in every cuDNN 9.
constexpr const char* kCudnnParts[] = {"graph", "engines_precompiled", "engines_runtime_compiled",
                                       "heuristic"};

Path file_of(void* library, const char* symbol) {
  Dl_info place{};
  return ::dladdr(::dlsym(library, symbol), &place) != 0 ? place.dli_fname : "";
}

// Looks first where cuDNN does, which is beside itself and in the wheels that lie next to its own.
// Null if it fails, and dlerror() says why.
void* load_for_cudnn(const std::string& name, const char* wheel = "") {
  const Path folder =
      file_of(::dlopen("libcudnn.so.9", RTLD_LAZY), "cudnnGetVersion").parent_path();
  const Path wheels = folder / "../..";
  for (const Path& place : {folder, wheels / wheel / "lib", wheels / "cu13/lib"}) {
    if (std::error_code ignored; std::filesystem::exists(place / name, ignored)) {
      return ::dlopen((place / name).c_str(), RTLD_LAZY);
    }
  }
  return ::dlopen(name.c_str(), RTLD_LAZY);
}

int cudnn_cuda_major() { return static_cast<int>(cudnnGetCudartVersion() / 1000); }

void* load_cublas_lt() {
  return load_for_cudnn(fmt::format("libcublasLt.so.{}", cudnn_cuda_major()), "cublas");
}

std::string cudnn_version() {
  const std::size_t code = cudnnGetVersion();
  return fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}

std::optional<GpuSurvey> find_fault_in_cudnn() {
  for (const char* part : kCudnnParts) {
    if (load_for_cudnn(fmt::format("libcudnn_{}.so.9", part)) == nullptr) {
      return GpuSurvey{
          .obstacle = fmt::format("a part of cuDNN cannot be loaded ({})", ::dlerror()),
          .remedy = "put the folder of one whole cuDNN 9 on LD_LIBRARY_PATH"};
    }
  }
  const int major = cudnn_cuda_major();
  if (major > driver_version() / 1000) {
    return GpuSurvey{
        .obstacle = fmt::format("cuDNN {} is built for CUDA {}, and the NVIDIA driver supports {}",
                                cudnn_version(), major, version_text(driver_version())),
        .remedy = fmt::format("update the driver, or put a cuDNN 9 for CUDA {} on LD_LIBRARY_PATH",
                              driver_version() / 1000)};
  }
  if (load_cublas_lt() == nullptr) {
    const std::string why = ::dlerror();
    return GpuSurvey{
        .obstacle =
            fmt::format("cuDNN {} is built for CUDA {}, whose cuBLASLt cannot be loaded ({})",
                        cudnn_version(), major, why),
        .remedy = fmt::format("put the libraries of CUDA {} on LD_LIBRARY_PATH, or a cuDNN for the "
                              "CUDA that is there",
                              major)};
  }
  return std::nullopt;
}

}  // namespace

int driver_version() {
  int version = 0;
  cudaDriverGetVersion(&version);
  return version;
}

GpuSurvey survey_with_libraries() {
  if (const int driver = driver_version(); driver / 1000 < CUDART_VERSION / 1000) {
    return {.obstacle = fmt::format("the NVIDIA driver is too old: it supports CUDA {}, and this "
                                    "Convoy was built with CUDA {}",
                                    version_text(driver), version_text(CUDART_VERSION)),
            .remedy = driver < 12000
                          ? "update the driver to 525 or later for CUDA 12, or 580 for 13"
                          : "update the driver, or build Convoy with CUDA 12"};
  }
  if (std::optional<GpuSurvey> fault = find_fault_in_cudnn()) {
    return *fault;
  }
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    return {.obstacle = fmt::format("CUDA reports '{}'", cudaGetErrorString(status)),
            .remedy = "check the driver with nvidia-smi",
            .is_sick = true};
  }
  return {count};
}

std::optional<std::string> load_nvrtc() {
  int major = cudnn_cuda_major();
  int minor = 0;
  // NVRTC itself loads the second library, when it first compiles.
  if (void* nvrtc = load_for_cudnn(fmt::format("libnvrtc.so.{}", major), "cuda_nvrtc")) {
    if (auto* version = reinterpret_cast<int (*)(int*, int*)>(::dlsym(nvrtc, "nvrtcVersion"))) {
      version(&major, &minor);
      const std::string builtins = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
      const Path beside = file_of(nvrtc, "nvrtcVersion").replace_filename(builtins);
      if (::dlopen(beside.c_str(), RTLD_LAZY) != nullptr ||
          ::dlopen(builtins.c_str(), RTLD_LAZY) != nullptr) {
        return std::nullopt;
      }
    }
  }
  return fmt::format("NVRTC cannot be loaded ({}); put the libraries of CUDA {} on LD_LIBRARY_PATH",
                     ::dlerror(), major);
}

void* cublas_lt_symbol(const char* name) {
  static void* const library = load_cublas_lt();
  void* symbol = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (symbol == nullptr) {
    throw Error("cuBLASLt has no {}; put the libraries of CUDA {} on LD_LIBRARY_PATH", name,
                cudnn_cuda_major());
  }
  return symbol;
}

std::size_t cublas_lt_version() {
  return reinterpret_cast<std::size_t (*)()>(cublas_lt_symbol("cublasLtGetVersion"))();
}

std::string describe_libraries() {
  return fmt::format("CUDA {} on a driver for {}, cuDNN {}, NCCL {}", version_text(CUDART_VERSION),
                     version_text(driver_version()), cudnn_version(), nccl_version());
}

}  // namespace convoy::cuda
