// The CUDA back end: cuDNN's convolutions, our own kernels for the rest, and NCCL.
// A build without CUDA has the same functions, and sees no GPU.
#pragma once

#include <memory>
#include <string>

#include "base/file.h"
#include "comm/world.h"
#include "launch/device_choice.h"
#include "runtime/backend.h"

namespace convoy {

struct Gpu {
  int index = 0;
  std::string name;
  std::string pci_address;
  int capability = 0;  // 80 for an A100
  int multiprocessors = 0;

  // Ampere brought both bf16 and TF32.
  bool is_ampere_or_later() const { return capability >= 80; }
};

struct CudaOptions {
  // Take the first deterministic engine for each convolution, instead of the fastest by timing.
  bool deterministic = false;
  Path engine_cache;       // the folder that remembers the fastest; empty for none
  bool share_gpu = false;  // ranks on one host may use the same GPU
  bool peer_access = true;
  double memory_fraction = 1;  // of the GPU's memory that this rank may take
};

// These two open no device.
GpuSurvey survey_gpus();
Gpu describe_gpu(int index);

// Makes the GPU this thread's, or throws why it cannot be. Communicates with nobody.
void open_gpu(const Gpu& gpu);

// On the GPU that is open. All ranks call it together: it sets up NCCL.
std::unique_ptr<Backend> make_cuda_backend(World& world, const Gpu& gpu,
                                           const CudaOptions& options);

}  // namespace convoy
