// Error checks and ownership for the CUDA runtime's objects.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "base/error.h"
#include "kernels/cuda/errors.h"

namespace convoy::cuda {

using kernels::cuda::check;
using kernels::cuda::CudaError;

template <auto Destroy>
struct Destroyer {
  template <class T>
  void operator()(T* object) const {
    Destroy(object);
  }
};

// Owns a library's handle, which is a pointer type.
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;
using OwnedEvent = Owned<cudaEvent_t, cudaEventDestroy>;

inline OwnedEvent make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "cudaEventCreateWithFlags");
  return OwnedEvent(event);
}

using DeviceMemory = Owned<std::byte*, cudaFree>;

}  // namespace convoy::cuda
