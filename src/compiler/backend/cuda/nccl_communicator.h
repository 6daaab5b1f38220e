// The job's one NCCL communicator. It blocks, and only one thread uses it.
#pragma once

#include <cuda_runtime_api.h>

#include <map>

#include "compiler/backend/cuda/cuda_backend.h"

struct ncclComm;

namespace convoy::cuda {

std::string nccl_version();

// What NCCL is to be told, on a driver for that version of CUDA.
std::map<std::string, std::string> nccl_variables(const CudaOptions& options, int driver);

class NcclCommunicator {
 public:
  // Rank 0 makes the unique id and broadcasts it to the world.
  NcclCommunicator(World& world, const CudaOptions& options);
  NcclCommunicator(const NcclCommunicator&) = delete;
  NcclCommunicator& operator=(const NcclCommunicator&) = delete;
  // Waits until every graph that captured a sum has been destroyed.
  ~NcclCommunicator();

  void sum(void* values, std::size_t count, DType type, cudaStream_t stream);
  // Throws what went wrong in the background, such as a lost connection.
  void check_health();

 private:
  ncclComm* communicator_ = nullptr;
};

}  // namespace convoy::cuda
