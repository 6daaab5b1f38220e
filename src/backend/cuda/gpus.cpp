// Finding and opening GPUs.
#include <array>

#include "backend/cuda/cuda_backend.h"
#include "backend/cuda/handles.h"

namespace convoy {
namespace {

constexpr int kOldestCapability = 75;

}  // namespace

GpuSurvey survey_gpus() {
  int count = 0;  // a failure leaves it unwritten
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) {
    return {count};
  }
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (status == cudaSuccess || status == cudaErrorNoDevice) {
    return {.obstacle = "CUDA sees no GPU"};
  }
  if (driver == 0 || status == cudaErrorStubLibrary) {
    return {.obstacle = "no NVIDIA driver is loaded"};
  }
  if (status == cudaErrorInsufficientDriver) {
    return {
        .obstacle =
            fmt::format("the NVIDIA driver is too old: it supports CUDA {}, and this Convoy "
                        "was built with CUDA {}",
                        cuda::version_text(driver), cuda::version_text(CUDART_VERSION)),
        .remedy = fmt::format("update the driver, or build Convoy with CUDA {}", driver / 1000)};
  }
  return {.obstacle = fmt::format("CUDA reports '{}'", cudaGetErrorString(status)),
          .remedy = "check the driver with nvidia-smi"};
}

Gpu describe_gpu(int index) {
  cudaDeviceProp properties{};
  cuda::check(cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties");
  std::array<char, 32> address{};
  cuda::check(cudaDeviceGetPCIBusId(address.data(), address.size(), index),
              "cudaDeviceGetPCIBusId");
  return {index, properties.name, address.data(), 10 * properties.major + properties.minor,
          properties.multiProcessorCount};
}

void open_gpu(const Gpu& gpu) {
  if (gpu.capability < kOldestCapability) {
    throw InputError(
        "GPU {} ({}) has compute capability {}.{}, and Convoy needs 7.5 (a T4) or later; "
        "ask for a newer GPU, or pass --device cpu",
        gpu.pci_address, gpu.name, gpu.capability / 10, gpu.capability % 10);
  }
  // Since CUDA 12 this also creates the context.
  if (const cudaError_t status = cudaSetDevice(gpu.index); status != cudaSuccess) {
    throw InputError(
        "CUDA cannot open GPU {} ({}): {}; look for other processes on it with "
        "nvidia-smi, or pass --device cpu",
        gpu.pci_address, gpu.name, cudaGetErrorString(status));
  }
}

}  // namespace convoy
