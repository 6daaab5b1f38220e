#include "backend/cuda/nccl_communicator.h"

#include <nccl.h>

#include "base/error.h"

namespace convoy::cuda {
namespace {

void check(ncclResult_t result, const char* call) {
  if (result == ncclSuccess) {
    return;
  }
  // NCCL cannot map a peer's memory when cgroups hide the peer's GPU from this task.
  const char* hint = result == ncclUnhandledCudaError
                         ? "if each task sees only its own GPU, add --gpu-bind=none to srun; "
                         : "";
  throw Error("{} failed: {} ({}); {}NCCL_DEBUG=WARN shows more", call, ncclGetErrorString(result),
              ncclGetLastError(nullptr), hint);
}

}  // namespace

NcclCommunicator::NcclCommunicator(World& world) {
  ncclUniqueId id{};
  if (world.is_root()) {
    check(ncclGetUniqueId(&id), "ncclGetUniqueId");
  }
  world.broadcast(std::as_writable_bytes(std::span(&id, 1)));
  check(ncclCommInitRank(&communicator_, world.size(), id, world.rank()), "ncclCommInitRank");
}

NcclCommunicator::~NcclCommunicator() { ncclCommDestroy(communicator_); }

void NcclCommunicator::sum(void* values, std::size_t count, DType type, cudaStream_t stream) {
  check(ncclAllReduce(values, values, count, type == DType::f64 ? ncclFloat64 : ncclFloat32,
                      ncclSum, communicator_, stream),
        "ncclAllReduce");
}

void NcclCommunicator::check_health() {
  ncclResult_t health = ncclSuccess;
  check(ncclCommGetAsyncError(communicator_, &health), "ncclCommGetAsyncError");
  check(health, "an all-reduce");
}

}  // namespace convoy::cuda
