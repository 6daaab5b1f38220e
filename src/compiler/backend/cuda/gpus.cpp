// Describing and opening GPUs.
#include <fmt/ranges.h>

#include <array>

#include "compiler/backend/cuda/handles.h"
#include "compiler/backend/cuda/module.h"

namespace convoy::cuda {
namespace {

constexpr int kOldestCapability = 75;

}  // namespace

Gpu describe_device(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties");
  std::array<char, 32> address{};
  check(cudaDeviceGetPCIBusId(address.data(), address.size(), index), "cudaDeviceGetPCIBusId");
  return {
      index,
      properties.name,
      address.data(),
      10 * properties.major + properties.minor,
      properties.multiProcessorCount,
      fmt::format("{:02x}",
                  fmt::join(std::span(reinterpret_cast<const unsigned char*>(properties.uuid.bytes),
                                      sizeof properties.uuid),
                            ""))};
}

void open_device(const Gpu& gpu) {
  if (gpu.capability < kOldestCapability) {
    throw InputError(
        "GPU {} ({}) has compute capability {}.{}, and Convoy needs 7.5 (a T4) or later; "
        "ask for a newer GPU, or pass --device cpu",
        gpu.pci_address, gpu.name, gpu.capability / 10, gpu.capability % 10);
  }
  // Since CUDA 12 this also creates the context.
  if (const cudaError_t status = cudaSetDevice(gpu.index); status != cudaSuccess) {
    throw NodeFault(
        "CUDA cannot open GPU {} ({}): {}; look for other processes on it with "
        "nvidia-smi, or pass --device cpu",
        gpu.pci_address, gpu.name, cudaGetErrorString(status));
  }
}

}  // namespace convoy::cuda
