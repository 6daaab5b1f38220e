#include <mpi.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <thread>

#include "base/error.h"
#include "comm/world.h"

namespace convoy {
namespace {

void check(int code, const char* call) {
  if (code != MPI_SUCCESS) {
    char text[MPI_MAX_ERROR_STRING] = {};
    int length = 0;
    MPI_Error_string(code, text, &length);
    throw Error("{} failed: {}; look for an earlier message from another rank", call, text);
  }
}

class MpiWorld final : public World {
 public:
  using World::World;
  ~MpiWorld() override { MPI_Finalize(); }

  void sum(void* values, std::size_t count, DType type) override {
    barrier();
    check(MPI_Allreduce(MPI_IN_PLACE, values, static_cast<int>(count),
                        type == DType::f64 ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD),
          "MPI_Allreduce");
  }

  void broadcast(std::span<std::byte> bytes) override {
    barrier();
    check(MPI_Bcast(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, 0, MPI_COMM_WORLD),
          "MPI_Bcast");
  }

  std::vector<std::string> gather(const std::string& text) override {
    barrier();
    const auto length = static_cast<int>(text.size());
    std::vector<int> lengths(size());
    check(MPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, MPI_COMM_WORLD),
          "MPI_Allgather");
    std::vector<int> starts(size());
    std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
    std::string all(starts.back() + lengths.back(), '\0');
    check(MPI_Allgatherv(text.data(), length, MPI_CHAR, all.data(), lengths.data(), starts.data(),
                         MPI_CHAR, MPI_COMM_WORLD),
          "MPI_Allgatherv");
    std::vector<std::string> texts(size());
    for (int rank = 0; rank < size(); ++rank) {
      texts[rank] = all.substr(starts[rank], lengths[rank]);
    }
    return texts;
  }

  // MPI's own waits spin, which takes the core from the very work that is waited for. So each
  // collective starts with this barrier, in which a rank that is early sleeps.
  void barrier() override {
    using namespace std::chrono_literals;
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Ibarrier(MPI_COMM_WORLD, &request), "MPI_Ibarrier");
    for (auto nap = 20us;; nap = std::min(nap + 10us, 500us)) {
      int done = 0;
      check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
      if (done != 0) {
        return;
      }
      std::this_thread::sleep_for(nap);
    }
  }

  [[noreturn]] void abort(int status) override {
    std::fflush(nullptr);
    MPI_Abort(MPI_COMM_WORLD, status);
    std::_Exit(status);
  }
};

}  // namespace

std::unique_ptr<World> mpi_world() {
  // Collectives run beside compute threads, on the same cores. The user's own setting wins.
  ::setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
  int granted = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted), "MPI_Init_thread");
  if (granted < MPI_THREAD_SERIALIZED) {
    throw InputError("this MPI has no thread support; build Convoy against one that has");
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  int rank = 0;
  int size = 0;
  check(MPI_Comm_rank(MPI_COMM_WORLD, &rank), "MPI_Comm_rank");
  check(MPI_Comm_size(MPI_COMM_WORLD, &size), "MPI_Comm_size");
  return std::make_unique<MpiWorld>(rank, size);
}

}  // namespace convoy
