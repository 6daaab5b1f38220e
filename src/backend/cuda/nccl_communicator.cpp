#include "backend/cuda/nccl_communicator.h"

#include <nccl.h>

#include <algorithm>
#include <cstdlib>

#include "comm/agreement.h"

namespace convoy::cuda {
namespace {

void check_nccl(ncclResult_t result, const char* call) {
  if (result == ncclSuccess) {
    return;
  }
  // NCCL cannot map a peer's memory when cgroups hide the peer's GPU from this task.
  const char* hint = result == ncclUnhandledCudaError
                         ? "if each task sees only its own GPU, add --gpu-bind=none to srun; "
                         : "";
  throw CollectiveError("{} failed: {} ({}); {}NCCL_DEBUG=WARN shows more", call,
                        ncclGetErrorString(result), ncclGetLastError(nullptr), hint);
}

// NCCL refuses two ranks on one GPU of one host, and takes the host's identity from NCCL_HOSTID.
// They then talk over sockets.
void pose_as_separate_hosts(World& world) {
  const std::string host = host_name();
  ::setenv("NCCL_HOSTID", fmt::format("{}-rank-{}", host, world.rank()).c_str(), 0);
  if (std::ranges::count(world.gather(host), host) == world.size()) {
    ::setenv("NCCL_SOCKET_IFNAME", "lo", 0);
    ::setenv("NCCL_IB_DISABLE", "1", 0);
  }
}

}  // namespace

std::string nccl_version() {
  int code = 0;
  check_nccl(ncclGetVersion(&code), "ncclGetVersion");
  return fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}

// No variable that the user has set is overwritten.
NcclCommunicator::NcclCommunicator(World& world, const CudaOptions& options) {
  if (!options.peer_access) {
    ::setenv("NCCL_P2P_DISABLE", "1", 0);
    ::setenv("NCCL_NVLS_ENABLE", "0", 0);
  }
  if (options.deterministic) {
    ::setenv("NCCL_ALGO", "^NVLS,NVLSTree", 0);  // an NVSwitch sums in whatever order data arrives
  }
  if (options.share_gpu) {
    pose_as_separate_hosts(world);
  }
  ncclUniqueId id{};
  if (world.is_root()) {
    check_nccl(ncclGetUniqueId(&id), "ncclGetUniqueId");
  }
  world.broadcast(std::as_writable_bytes(std::span(&id, 1)));
  check_nccl(ncclCommInitRank(&communicator_, world.size(), id, world.rank()), "ncclCommInitRank");
}

NcclCommunicator::~NcclCommunicator() { ncclCommDestroy(communicator_); }

void NcclCommunicator::sum(void* values, std::size_t count, DType type, cudaStream_t stream) {
  check_nccl(ncclAllReduce(values, values, count, type == DType::f64 ? ncclFloat64 : ncclFloat32,
                           ncclSum, communicator_, stream),
             "ncclAllReduce");
}

void NcclCommunicator::check_health() {
  ncclResult_t health = ncclSuccess;
  check_nccl(ncclCommGetAsyncError(communicator_, &health), "ncclCommGetAsyncError");
  check_nccl(health, "an all-reduce");
}

}  // namespace convoy::cuda
