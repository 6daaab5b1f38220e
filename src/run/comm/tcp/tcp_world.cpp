#include "run/comm/tcp/tcp_world.h"

#include <cstring>
#include <thread>

#include "base/agreement.h"
#include "base/text.h"
#include "run/comm/bf16_sum.h"
#include "run/comm/tcp/heartbeat_sockets.h"
#include "run/comm/tcp/mesh.h"
#include "run/comm/tcp/tree.h"

namespace convoy {
namespace {

using namespace std::chrono_literals;

// The watchdog decides what is a hang, and can name the rank.
constexpr double kEndless = 1e9;
// Pieces of this size flow through the tree's levels at once. Each is progress, to the watchdog.
constexpr std::size_t kPieceBytes = std::size_t{256} << 10;

template <class T>
void add_to(std::span<std::byte> sum, const std::byte* terms) {
  for (std::size_t i = 0; i < sum.size() / sizeof(T); ++i) {
    reinterpret_cast<T*>(sum.data())[i] += reinterpret_cast<const T*>(terms)[i];
  }
}

// Each collective goes up the tree to rank 0, and down again.
class TcpWorld final : public World, public HeartbeatChannel {
 public:
  TcpWorld(tcp::TreeLinks links, std::string address, int rank, int size, double timeout,
           Logger& logger)
      : World(rank, size, logger),
        address_(std::move(address)),
        timeout_(timeout),
        parent_(links.parent),
        links_(std::move(links.collectives)),
        beats_(std::move(links.heartbeats), activity()) {
    for (const auto& [peer, socket] : links_) {
      if (peer != parent_) {
        children_.push_back(peer);
      }
    }
    find_nodes();
  }

  // A rank that closed its connections early would break another's last collective. Rank 0 leaves
  // once it has every last heartbeat, and each other rank follows its superior.
  ~TcpWorld() override {
    while (!is_root() && beats_.is_open(nodes().superior_of(rank()))) {
      beats_.take();
      std::this_thread::sleep_for(1ms);
    }
  }

  std::string transport() const override { return mesh_ ? "Gloo" : "TCP"; }

  void connect_for_gradients() override {
    if (!mesh_ && size() <= tcp::kMostMeshRanks) {
      mesh_ = tcp::connect_mesh(*this, address_, timeout_);
    }
  }

  void sum(void* values, std::size_t count, DType type) override {
    const Waiting waiting(*this);
    if (mesh_) {
      mesh_->sum(values, count, type);
      return;
    }
    const std::span all(static_cast<std::byte*>(values), count * size_of(type));
    in_pieces(all, [&](std::span<std::byte> piece) {
      for (const int child : children_) {
        receive(child, std::span(terms_).first(piece.size()));
        if (type == DType::bf16) {
          add_bf16(piece.data(), piece.data(), terms_.data(), piece.size() / size_of(type));
        } else {
          (type == DType::f64 ? add_to<double> : add_to<float>)(piece, terms_.data());
        }
      }
      if (!is_root()) {
        send(parent_, piece);
      }
    });
    pass_down(all);
  }

  void broadcast(std::span<std::byte> bytes) override {
    const Waiting waiting(*this);
    pass_down(bytes);
  }

  std::vector<std::string> gather(const std::string& text) override {
    struct Label {
      std::int32_t rank;
      std::uint32_t size;
    };
    const Waiting waiting(*this);
    std::vector<std::byte> all;  // texts that are not empty, each after its label
    if (const Label own{rank(), static_cast<std::uint32_t>(text.size())}; !text.empty()) {
      all.resize(sizeof own + text.size());
      std::memcpy(all.data(), &own, sizeof own);
      std::memcpy(&all[sizeof own], text.data(), text.size());
    }
    std::size_t size = 0;
    const std::span size_bytes = std::as_writable_bytes(std::span(&size, 1));
    for (const int child : children_) {
      receive(child, size_bytes);
      all.resize(all.size() + size);
      receive(child, std::span(all).last(size));
    }
    size = all.size();
    if (!is_root()) {
      send(parent_, size_bytes);
      send(parent_, all);
    }
    pass_down(size_bytes);
    all.resize(size);
    pass_down(all);
    std::vector<std::string> texts(this->size());
    for (std::span rest(all); !rest.empty();) {
      Label label{};
      std::memcpy(&label, rest.data(), sizeof label);
      texts.at(label.rank) = as_text(rest.subspan(sizeof label, label.size));
      rest = rest.subspan(sizeof label + label.size);
    }
    return texts;
  }

  void barrier() override { gather(""); }

  // Each rank that hears of it passes the word on.
  void abort_ranks(int status) override {
    beats_.post_to_all({.abort_status = static_cast<std::uint8_t>(status)});
    std::this_thread::sleep_for(200ms);  // closing with unread beats could lose this one
  }

  bool post(int rank, const Heartbeat& beat) override { return beats_.post(rank, beat); }

  std::optional<Heartbeat> take() override { return beats_.take(); }

 private:
  static void require(bool moved, int peer) {
    if (!moved) {
      throw CollectiveError(
          "the connection to rank {} broke; look for an earlier message from another rank", peer);
    }
  }

  void send(int rank, std::span<const std::byte> bytes) override {
    require(links_.at(rank).send(bytes, kEndless), rank);
  }

  void receive(int rank, std::span<std::byte> bytes) override {
    require(links_.at(rank).receive(bytes, kEndless), rank);
  }

  void in_pieces(std::span<std::byte> bytes, const auto& use) {
    for (std::size_t done = 0; done < bytes.size(); done += kPieceBytes, activity().tick()) {
      use(bytes.subspan(done, std::min(kPieceBytes, bytes.size() - done)));
    }
  }

  void pass_down(std::span<std::byte> bytes) {
    in_pieces(bytes, [&](std::span<std::byte> piece) {
      if (!is_root()) {
        receive(parent_, piece);
      }
      // The last child has the most ranks below it.
      std::for_each(children_.rbegin(), children_.rend(), [&](int child) { send(child, piece); });
    });
  }

  std::string address_;
  double timeout_;
  int parent_;
  std::vector<int> children_;
  std::map<int, tcp::Socket> links_;
  std::vector<std::byte> terms_ = std::vector<std::byte>(kPieceBytes);
  std::unique_ptr<tcp::Mesh> mesh_;
  tcp::HeartbeatSockets beats_;
};

}  // namespace

Connection connect_by_tcp(const RendezvousConfig& rendezvous, int rank, int size, double timeout,
                          Logger& logger) {
  // Rank 0 has a socket for each rank while they meet. Gloo's mesh has two more, on every rank.
  const std::int64_t needed = (size <= tcp::kMostMeshRanks ? 3 : 1) * size + 32;
  if (raise_open_file_limit() < needed) {
    throw SharedError(kExitBadInput,
                      fmt::format("{} ranks over TCP need {} open files, and the limit is {}; "
                                  "raise `ulimit -Hn`, or start fewer",
                                  size, needed, raise_open_file_limit()));
  }
  tcp::Connections star = rank == 0 ? tcp::host_rendezvous(rendezvous, size, timeout, logger)
                                    : tcp::join_rendezvous(rendezvous, rank, size, timeout, logger);
  std::string address = star.address;
  auto world = std::make_unique<TcpWorld>(tcp::connect_trees(std::move(star), rank, timeout),
                                          std::move(address), rank, size, timeout, logger);
  HeartbeatChannel* heartbeats = world.get();
  return {std::move(world), heartbeats};
}

}  // namespace convoy
