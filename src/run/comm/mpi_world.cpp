#include <mpi.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <map>
#include <numeric>
#include <thread>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "run/comm/bf16_sum.h"
#include "run/comm/connection.h"

namespace convoy {
namespace {

void check(int code, const char* call) {
  if (code != MPI_SUCCESS) {
    char text[MPI_MAX_ERROR_STRING] = {};
    int length = 0;
    MPI_Error_string(code, text, &length);
    throw CollectiveError("{} failed: {}; look for an earlier message from another rank", call,
                          text);
  }
}

class MpiWorld final : public World, public HeartbeatChannel {
 public:
  MpiWorld(int rank, int size, Logger& logger) : World(rank, size, logger) {
    check(MPI_Comm_dup(MPI_COMM_WORLD, &beats_), "MPI_Comm_dup");
    const auto add = [](void* in, void* sum, int* count, MPI_Datatype* /*type*/) {
      add_bf16(sum, in, sum, *count);
    };
    check(MPI_Op_create(add, 1, &bf16_sum_), "MPI_Op_create");
    find_nodes();
    for (const int contact : contacts_of(rank, nodes())) {
      outboxes_[contact];
    }
  }
  ~MpiWorld() override {
    for (auto& [rank, outbox] : outboxes_) {
      MPI_Wait(&outbox.request, MPI_STATUS_IGNORE);
    }
    MPI_Op_free(&bf16_sum_);
    MPI_Finalize();
  }

  std::string transport() const override {
    std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
    int length = 0;
    check(MPI_Get_library_version(text.data(), &length), "MPI_Get_library_version");
    return join(split(text.substr(0, text.find_first_of(std::string_view(",\n\0", 3))), " \t"),
                " ");
  }

  void sum(void* values, std::size_t count, DType type) override {
    const Waiting waiting(*this);
    meet();
    const bool is_bf16 = type == DType::bf16;
    check(MPI_Allreduce(MPI_IN_PLACE, values, static_cast<int>(count),
                        is_bf16              ? MPI_UINT16_T
                        : type == DType::f64 ? MPI_DOUBLE
                                             : MPI_FLOAT,
                        is_bf16 ? bf16_sum_ : MPI_SUM, MPI_COMM_WORLD),
          "MPI_Allreduce");
  }

  void broadcast(std::span<std::byte> bytes) override {
    constexpr std::size_t kPiece = std::size_t{64} << 20;  // MPI counts in ints
    const Waiting waiting(*this);
    meet();
    for (std::size_t done = 0; done < bytes.size(); done += kPiece, activity().tick()) {
      const auto count = static_cast<int>(std::min(kPiece, bytes.size() - done));
      check(MPI_Bcast(&bytes[done], count, MPI_BYTE, 0, MPI_COMM_WORLD), "MPI_Bcast");
    }
  }

  std::vector<std::string> gather(const std::string& text) override {
    const Waiting waiting(*this);
    meet();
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

  void barrier() override {
    const Waiting waiting(*this);
    meet();
  }

  void abort_ranks(int status) override {
    ::alarm(10);  // MPI_Abort waits for the launcher's answer
    MPI_Abort(MPI_COMM_WORLD, status);
  }

  bool post(int rank, const Heartbeat& beat) override {
    Outbox& outbox = outboxes_.at(rank);
    int sent = 0;
    if (MPI_Test(&outbox.request, &sent, MPI_STATUS_IGNORE) != MPI_SUCCESS || sent == 0) {
      return false;
    }
    outbox.beat = beat;
    return MPI_Isend(&outbox.beat, sizeof beat, MPI_BYTE, rank, 0, beats_, &outbox.request) ==
           MPI_SUCCESS;
  }

  std::optional<Heartbeat> take() override {
    // A probe that finds nothing makes MPI look at the network, but reports that only next time.
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    for (int attempt = 0; attempt < 4 && found == 0; ++attempt) {
      MPI_Improbe(MPI_ANY_SOURCE, 0, beats_, &found, &message, MPI_STATUS_IGNORE);
    }
    Heartbeat beat;
    const bool received = found != 0 && MPI_Mrecv(&beat, sizeof beat, MPI_BYTE, &message,
                                                  MPI_STATUS_IGNORE) == MPI_SUCCESS;
    return received ? std::optional(beat) : std::nullopt;
  }

 private:
  struct Outbox {
    Heartbeat beat;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void send(int rank, std::span<const std::byte> bytes) override {
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, rank, 0, MPI_COMM_WORLD,
                    &request),
          "MPI_Isend");
    sleep_until_done(request);
  }

  void receive(int rank, std::span<std::byte> bytes) override {
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Irecv(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, rank, 0, MPI_COMM_WORLD,
                    &request),
          "MPI_Irecv");
    sleep_until_done(request);
  }

  // MPI's own waits spin, which takes the core from the very work that is waited for. So each
  // collective starts with this barrier, in which a rank that is early sleeps.
  static void meet() {
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Ibarrier(MPI_COMM_WORLD, &request), "MPI_Ibarrier");
    sleep_until_done(request);
  }

  static void sleep_until_done(MPI_Request& request) {
    using namespace std::chrono_literals;
    for (auto nap = 20us;; nap = std::min(nap + 10us, 500us)) {
      int done = 0;
      check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
      if (done != 0) {
        return;
      }
      std::this_thread::sleep_for(nap);
    }
  }

  MPI_Op bf16_sum_ = MPI_OP_NULL;
  MPI_Comm beats_ = MPI_COMM_NULL;
  std::map<int, Outbox> outboxes_;  // by the rank that they go to
};

// A wheel carries Open MPI, which looks for its parts where it was built unless it is told.
void point_to_carried_mpi() {
  const Path home = (program_folder() / "../lib/convoy/mpi").lexically_normal();
  if (path_exists(home)) {
    for (const auto& [name, folder] : {std::pair{"OPAL_PREFIX", "."},
                                       {"OPAL_SYSCONFDIR", "etc"},
                                       {"OPAL_PKGLIBDIR", "lib/openmpi"},
                                       {"OPAL_PKGDATADIR", "share/openmpi"},
                                       {"PMIX_PKGLIBDIR", "lib/pmix"}}) {
      ::setenv(name, (home / folder).c_str(), 1);
    }
  }
}

}  // namespace

MpiFamily linked_mpi() {
#ifdef OPEN_MPI
  return MpiFamily::open_mpi;
#else
  return MpiFamily::mpich;
#endif
}

Connection connect_by_mpi(Logger& logger) {
  // Collectives run beside compute threads, on the same cores. The user's own setting wins.
  ::setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
  point_to_carried_mpi();
  int granted = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &granted), "MPI_Init_thread");
  if (granted < MPI_THREAD_MULTIPLE) {
    throw InputError("this MPI lacks MPI_THREAD_MULTIPLE; build Convoy against one that has it");
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  int rank = 0;
  int size = 0;
  check(MPI_Comm_rank(MPI_COMM_WORLD, &rank), "MPI_Comm_rank");
  check(MPI_Comm_size(MPI_COMM_WORLD, &size), "MPI_Comm_size");
  auto world = std::make_unique<MpiWorld>(rank, size, logger);
  HeartbeatChannel* heartbeats = world.get();
  return {std::move(world), heartbeats};
}

}  // namespace convoy
