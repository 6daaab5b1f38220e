// The GPUs that the stand-in can be, and that cuDNN plans for without a device.
#pragma once

#include <string>
#include <vector>

#include "compiler/backend/cuda/cudnn_descriptor.h"

namespace convoy::stand_in {

struct GpuModel {
  std::string name;
  int capability;
  int multiprocessors;
  int shared_memory_opt_in;
  int blocks_per_multiprocessor;
  int threads_per_multiprocessor;
  int l2_mib;
  int clock_mhz;
  int memory_clock_mhz;
  int memory_bus_bits;
  int memory_gib;

  // cuDNN's description of the device. Its JSON is undocumented, and gains keys with new versions.
  cuda::Descriptor properties() const;
};

const std::vector<GpuModel>& gpu_models();
// The one that STAND_IN_GPU names.
const GpuModel& chosen_gpu_model();

}  // namespace convoy::stand_in
