#include "compiler/backend/cuda/nccl_communicator.h"

#include <nccl.h>

#include <algorithm>
#include <cstdlib>

#include "base/agreement.h"
#include "compiler/backend/cuda/libraries.h"

namespace convoy::cuda {
namespace {

void check_nccl(ncclResult_t result, const char* call) {
  if (result == ncclSuccess) {
    return;
  }
  // NCCL cannot map a peer's memory when cgroups hide the peer's GPU from this task, or, before
  // drivers for CUDA 13, its host memory when no peer-to-peer path joins the two.
  const char* hint =
      result == ncclUnhandledCudaError
          ? "if each task sees only its own GPU, add --gpu-bind=none to srun; if the "
            "GPUs cannot reach each other, set NCCL_CUMEM_HOST_ENABLE=0; and NCCL "
            "must be built for a CUDA that the driver supports; "
          : "";
  throw CollectiveError("{} failed: {} ({}); {}NCCL_DEBUG=WARN shows more", call,
                        ncclGetErrorString(result), ncclGetLastError(nullptr), hint);
}

// NCCL refuses two ranks on one GPU of one host, and takes the host's identity from NCCL_HOSTID.
// They then talk over sockets.
void pose_as_separate_hosts(World& world) {
  const std::string host = host_name();
  ::setenv("NCCL_HOSTID", fmt::format("{}-rank-{}", host, world.rank()).c_str(), 0);
  if (world.nodes().leaders().size() == 1) {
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

std::map<std::string, std::string> nccl_variables(const CudaOptions& options, int driver) {
  std::map<std::string, std::string> variables;
  if (!options.peer_access) {
    variables = {{"NCCL_P2P_DISABLE", "1"}, {"NCCL_NVLS_ENABLE", "0"}};
  }
  // From 2.24, NCCL's shared-memory transport imports the peer's cuMem allocation, which NVIDIA
  // lists as failing between GPUs without peer access. With this it uses /dev/shm.
  if (!options.peer_access || driver < 13000) {
    variables["NCCL_CUMEM_HOST_ENABLE"] = "0";
  }
  if (options.deterministic) {
    variables["NCCL_ALGO"] = "^NVLS,NVLSTree";  // an NVSwitch sums in whatever order data arrives
  }
  return variables;
}

// No variable that the user has set is overwritten.
NcclCommunicator::NcclCommunicator(World& world, const CudaOptions& options) {
  for (const auto& [name, value] : nccl_variables(options, driver_version())) {
    ::setenv(name.c_str(), value.c_str(), 0);
  }
  if (options.share_gpu) {
    pose_as_separate_hosts(world);
  }
  require_same(world, nccl_version(),
               "have different versions of NCCL; load the same on all nodes");
  ncclUniqueId id{};
  if (world.is_root()) {
    check_nccl(ncclGetUniqueId(&id), "ncclGetUniqueId");
  }
  world.broadcast(std::as_writable_bytes(std::span(&id, 1)));
  check_nccl(ncclCommInitRank(&communicator_, world.size(), id, world.rank()), "ncclCommInitRank");
}

NcclCommunicator::~NcclCommunicator() { ncclCommDestroy(communicator_); }

void NcclCommunicator::sum(void* values, std::size_t count, DType type, cudaStream_t stream) {
  const ncclDataType_t own = type == DType::f64    ? ncclFloat64
                             : type == DType::bf16 ? ncclBfloat16
                                                   : ncclFloat32;
  check_nccl(ncclAllReduce(values, values, count, own, ncclSum, communicator_, stream),
             "ncclAllReduce");
}

void NcclCommunicator::check_health() {
  ncclResult_t health = ncclSuccess;
  check_nccl(ncclCommGetAsyncError(communicator_, &health), "ncclCommGetAsyncError");
  check_nccl(health, "an all-reduce");
}

}  // namespace convoy::cuda
