// NCCL's calls, carried by a private MPI communicator when their stream gets to them.
#include <mpi.h>
#include <nccl.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <set>

#include "base/agreement.h"
#include "base/elements.h"
#include "tests/cuda_host/stand_in/memory.h"
#include "tests/cuda_host/stand_in/stand_in.h"
#include "tests/cuda_host/stand_in/streams.h"

using namespace convoy::stand_in;

// NOLINTBEGIN(readability-identifier-naming)
struct ncclComm {
  MPI_Comm world = MPI_COMM_NULL;
  bool owns_mpi = false;
  std::set<std::size_t> warmed_up;  // the sizes that have been summed outside a capture
  std::set<int> connected;          // the classes of size, each of which may have its own algorithm
};

namespace {

ncclUniqueId made_here{};

bool same(const ncclUniqueId& a, const ncclUniqueId& b) {
  return std::memcmp(&a, &b, sizeof a) == 0;
}

// As NCCL does, by host identity and PCI address.
bool has_duplicate_gpu(MPI_Comm world, int ranks) {
  using Text = std::array<char, 512>;
  Text own{};
  (setting("NCCL_HOSTID", convoy::host_name().c_str()) + current_gpu())
      .copy(own.data(), own.size());
  std::vector<Text> all(ranks);
  MPI_Allgather(own.data(), own.size(), MPI_CHAR, all.data(), own.size(), MPI_CHAR, world);
  return std::ssize(std::set(all.begin(), all.end())) < ranks;
}

}  // namespace

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclUnhandledCudaError ? "unhandled cuda error" : "invalid usage";
}

const char* ncclGetLastError(ncclComm_t /*communicator*/) {
  return faulty("no-peer-path") ? "Cuda failure 217" : "Duplicate GPU detected";
}

ncclResult_t ncclGetVersion(int* version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  std::random_device source;
  std::ranges::generate(id->internal, std::ref(source));
  made_here = *id;
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* communicator, int ranks, ncclUniqueId id, int rank) {
  trace("NCCL_P2P_DISABLE=" + setting("NCCL_P2P_DISABLE", ""));
  note_memory_counted(false);
  *communicator = new ncclComm;
  MPI_Comm& world = (*communicator)->world;
  int has_mpi = 0;
  MPI_Initialized(&has_mpi);
  if (int granted = 0; has_mpi == 0) {  // the job met over TCP, though mpirun started it
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &granted);
    (*communicator)->owns_mpi = true;
  }
  MPI_Comm_dup(MPI_COMM_WORLD, &world);
  int mpi_rank = 0;
  int mpi_ranks = 0;
  MPI_Comm_rank(world, &mpi_rank);
  MPI_Comm_size(world, &mpi_ranks);
  require(rank == mpi_rank && ranks == mpi_ranks, "NCCL's rank or size is not the job's");
  ncclUniqueId roots = made_here;
  MPI_Bcast(&roots, sizeof roots, MPI_BYTE, 0, world);
  require(same(id, roots) && !same(id, {}), "the NCCL id is not the one that rank 0 made");
  return has_duplicate_gpu(world, ranks) ? ncclInvalidUsage : ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator) {
  require(live_graphs() == 0, "ncclCommDestroy would wait for ever for a graph that still exists");
  finish(nullptr);
  MPI_Comm_free(&communicator->world);
  if (communicator->owns_mpi) {
    MPI_Finalize();
  }
  delete communicator;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t /*communicator*/, ncclResult_t* result) {
  *result = ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream) {
  using convoy::DType;
  require(from == to && operation == ncclSum &&
              (type == ncclFloat64 || type == ncclFloat32 || type == ncclBfloat16),
          "only fp64, fp32 and bf16 sums in place are modelled");
  const DType own = type == ncclFloat64   ? DType::f64
                    : type == ncclFloat32 ? DType::f32
                                          : DType::bf16;
  require(is_device(to, count * size_of(own)), "ncclAllReduce outside device memory");
  if (faulty("no-peer-path") && setting("NCCL_CUMEM_HOST_ENABLE", "1") != "0") {
    return ncclUnhandledCudaError;
  }
  const int size_class =
      std::clamp(static_cast<int>(std::bit_width(size_of(own) * count - 1) + 1) / 2, 4, 13);
  require(!communicator->connected.insert(size_class).second || !is_memory_counted(),
          "NCCL takes memory for a new algorithm after the free memory was counted");
  if (is_capturing() && faulty("nccl-refuses-capture")) {
    return ncclInvalidUsage;
  }
  if (is_capturing()) {
    require(communicator->warmed_up.contains(count),
            "NCCL would connect to its peers during capture");
  }
  communicator->warmed_up.insert(count);
  trace("NCCL is given " + std::to_string(count * size_of(own)) + " bytes");
  enqueue(stream, "all-reduce", 10, [=] {
    std::uint64_t roots = count;
    MPI_Bcast(&roots, 1, MPI_UINT64_T, 0, communicator->world);
    require(roots == count, "the ranks' all-reduces differ in size");
    if (own != DType::bf16) {
      MPI_Allreduce(MPI_IN_PLACE, to, static_cast<int>(count),
                    own == DType::f64 ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM, communicator->world);
      return;
    }
    auto* bytes = static_cast<std::byte*>(to);
    std::vector<double> values = read_elements(own, bytes, count);
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(count), MPI_DOUBLE, MPI_SUM,
                  communicator->world);
    write_elements(own, values, bytes);
  });
  return ncclSuccess;
}
// NOLINTEND(readability-identifier-naming)
