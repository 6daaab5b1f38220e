#include <gloo/allgather.h>
#include <gloo/allgatherv.h>
#include <gloo/allreduce.h>
#include <gloo/barrier.h>
#include <gloo/broadcast.h>
#include <gloo/math.h>
#include <gloo/rendezvous/context.h>
#include <gloo/transport/tcp/device.h>

#include <csignal>
#include <map>
#include <numeric>
#include <thread>

#include "comm/agreement.h"
#include "comm/tcp/beat_channel.h"
#include "comm/tcp/rendezvous.h"

namespace convoy {
namespace {

using namespace std::chrono_literals;

// Every rank gets every rank's address for every other, so the exchange grows with the cube.
constexpr int kMostRanks = 256;
constexpr std::uint32_t kLargestEntry = 1 << 17;
// The watchdog decides what is a hang, and can name the rank. Gloo cannot.
constexpr std::chrono::milliseconds kForever = 24h * 30;

// Gloo's key-value store, for connecting. All ranks set their keys in the same order, so each set()
// is an exchange through rank 0, and nothing has to be waited for afterwards.
class StarStore final : public gloo::rendezvous::Store {
 public:
  StarStore(const tcp::Star& star, int rank, int size, double timeout)
      : star_(star), rank_(rank), size_(size), timeout_(timeout) {}

  void set(const std::string& key, const std::vector<char>& data) override {
    std::vector<Entry> entries = {{{key.begin(), key.end()}, data}};
    if (rank_ != 0) {
      send(0, entries.front());
      entries.clear();
    }
    while (std::ssize(entries) < size_) {
      const int from = rank_ == 0 ? static_cast<int>(entries.size()) : 0;
      entries.push_back({receive(from), receive(from)});
    }
    for (const Entry& entry : entries) {
      for (int to = 1; rank_ == 0 && to < size_; ++to) {
        send(to, entry);
      }
      values_[{entry.key.begin(), entry.key.end()}] = entry.value;
    }
  }
  std::vector<char> get(const std::string& key) override { return values_.at(key); }
  void wait(const std::vector<std::string>& /*keys*/) override {}
  void wait(const std::vector<std::string>& /*keys*/,
            const std::chrono::milliseconds& /*timeout*/) override {}

 private:
  struct Entry {
    std::vector<char> key;
    std::vector<char> value;
  };

  static void require(bool moved, int peer) {
    if (!moved) {
      throw Error("lost rank {} in the phase 'start-up'; look at its node and its messages", peer);
    }
  }

  void send(int to, const Entry& entry) const {
    for (const std::vector<char>* part : {&entry.key, &entry.value}) {
      require(star_.links[to].send_record(static_cast<std::uint32_t>(part->size()), timeout_) &&
                  star_.links[to].send(std::as_bytes(std::span(*part)), timeout_),
              to);
    }
  }

  std::vector<char> receive(int from) const {
    std::uint32_t size = 0;
    require(star_.links[from].receive_record(size, timeout_) && size <= kLargestEntry, from);
    std::vector<char> part(size);
    require(star_.links[from].receive(std::as_writable_bytes(std::span(part)), timeout_), from);
    return part;
  }

  const tcp::Star& star_;
  int rank_;
  int size_;
  double timeout_;
  std::map<std::string, std::vector<char>> values_;
};

std::shared_ptr<gloo::Context> connect_all(const tcp::Star& star, int rank, int size,
                                           double timeout) {
  try {
    auto device = gloo::transport::tcp::CreateDevice(star.address.c_str());
    auto context = std::make_shared<gloo::rendezvous::Context>(rank, size);
    context->setTimeout(std::chrono::milliseconds(static_cast<std::int64_t>(1000 * timeout)));
    StarStore store(star, rank, size, timeout);
    context->connectFullMesh(store, device);
    return context;
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw Error(
        "Gloo cannot connect this rank, at {}, to all others: {}; check the firewall, or "
        "choose the network with NCCL_SOCKET_IFNAME",
        star.address, error.what());
  }
}

class GlooWorld final : public World {
 public:
  GlooWorld(tcp::Star star, int rank, int size, double timeout)
      : World(rank, size),
        context_(connect_all(star, rank, size, timeout)),
        beats_(std::move(star.links), activity()) {}

  // A rank that closed its connections early would break another's last collective. Rank 0 leaves
  // once it has every farewell, and the others follow.
  ~GlooWorld() override {
    while (!is_root() && beats_.is_open()) {
      beats_.receive();
      std::this_thread::sleep_for(1ms);
    }
  }

  std::string transport() const override { return "Gloo"; }

  void sum(void* values, std::size_t count, DType type) override {
    type == DType::f64 ? sum_of(static_cast<double*>(values), count)
                       : sum_of(static_cast<float*>(values), count);
  }

  void broadcast(std::span<std::byte> bytes) override {
    constexpr std::size_t kPiece = std::size_t{16} << 20;  // each is progress, to the watchdog
    for (std::size_t done = 0; done < bytes.size(); done += kPiece) {
      collective<gloo::BroadcastOptions>([&](auto& options) {
        options.setRoot(0);
        options.setOutput(&bytes[done], std::min(kPiece, bytes.size() - done));
        gloo::broadcast(options);
      });
    }
  }

  std::vector<std::string> gather(const std::string& text) override {
    std::vector<std::size_t> lengths(size());
    lengths[rank()] = text.size();
    collective<gloo::AllgatherOptions>([&](auto& options) {
      options.setOutput(lengths.data(), lengths.size());
      gloo::allgather(options);
    });
    std::string own = text;
    std::string all(std::reduce(lengths.begin(), lengths.end()), '\0');
    if (!all.empty()) {
      collective<gloo::AllgathervOptions>([&](auto& options) {
        options.setInput(own.data(), own.size());
        options.setOutput(all.data(), lengths);
        gloo::allgatherv(options);
      });
    }
    std::vector<std::string> texts;
    for (std::size_t start = 0; const std::size_t length : lengths) {
      texts.push_back(all.substr(start, length));
      start += length;
    }
    return texts;
  }

  void barrier() override {
    collective<gloo::BarrierOptions>([](auto& options) { gloo::barrier(options); });
  }

  // Rank 0 passes the word on.
  [[noreturn]] void abort(int status) override {
    std::fflush(nullptr);
    beats_.post_to_all({.abort_status = static_cast<std::uint8_t>(status)});
    std::this_thread::sleep_for(200ms);  // closing with unread beats could lose this one
    std::_Exit(status);
  }

  bool post(int rank, const Beat& beat) override { return beats_.post(rank, beat); }

  std::optional<Beat> receive() override {
    const std::optional<Beat> beat = beats_.receive();
    if (beat && beat->abort_status != 0) {
      abort(beat->abort_status);
    }
    return beat;
  }

 private:
  template <class Options, class Call>
  void collective(Call call) {
    const Waiting waiting(*this);
    Options options(context_);
    options.setTimeout(kForever);
    try {
      call(options);
    } catch (const std::exception& error) {
      throw CollectiveError("Gloo failed: {}; look for an earlier message from another rank",
                            error.what());
    }
  }

  template <class T>
  void sum_of(T* values, std::size_t count) {
    collective<gloo::AllreduceOptions>([&](auto& options) {
      void (*const add)(void*, const void*, const void*, std::size_t) = gloo::sum<T>;
      options.setOutput(values, count);
      options.setReduceFunction(add);
      gloo::allreduce(options);
    });
  }

  std::shared_ptr<gloo::Context> context_;
  tcp::BeatChannel beats_;
};

}  // namespace

std::unique_ptr<World> tcp_world(const Meeting& meeting, int rank, int size, double timeout) {
  if (size > kMostRanks) {
    throw SharedError(kExitBadInput,
                      fmt::format("at most {} ranks can meet without PMIx, and there are {}; add "
                                  "--mpi=pmix to srun, or use mpirun",
                                  kMostRanks, size));
  }
  std::signal(SIGPIPE, SIG_IGN);  // Gloo writes to a dead peer's socket without guarding against it
  tcp::Star star = rank == 0 ? tcp::host_meeting(meeting, size, timeout)
                             : tcp::attend_meeting(meeting, rank, size, timeout);
  return std::make_unique<GlooWorld>(std::move(star), rank, size, timeout);
}

}  // namespace convoy
