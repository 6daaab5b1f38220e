#include "run/comm/tcp/mesh.h"

#include <gloo/rendezvous/context.h>
#include <gloo/transport/tcp/device.h>

#include <map>

#include "base/error.h"

namespace convoy::tcp {
namespace {

constexpr std::uint32_t kLargestEntry = 1 << 17;

// Gloo's key-value store, for connecting. All ranks set their keys in the same order, so each set()
// is an exchange through rank 0, and nothing has to be waited for afterwards.
class ConnectionStore final : public gloo::rendezvous::Store {
 public:
  ConnectionStore(const Connections& connections, int rank, int size, double timeout)
      : star_(connections), rank_(rank), size_(size), timeout_(timeout) {}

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

  const Connections& star_;
  int rank_;
  int size_;
  double timeout_;
  std::map<std::string, std::vector<char>> values_;
};

}  // namespace

std::shared_ptr<gloo::Context> connect_all(const Connections& connections, int rank, int size,
                                           double timeout) {
  try {
    auto device = gloo::transport::tcp::CreateDevice(connections.address.c_str());
    auto context = std::make_shared<gloo::rendezvous::Context>(rank, size);
    context->setTimeout(
        std::chrono::milliseconds(static_cast<std::int64_t>(1000 * std::min(timeout, 1e6))));
    ConnectionStore store(connections, rank, size, timeout);
    context->connectFullMesh(store, device);
    return context;
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw Error(
        "Gloo cannot connect this rank, at {}, to all others: {}; check the firewall, or "
        "choose the network with NCCL_SOCKET_IFNAME",
        connections.address, error.what());
  }
}

}  // namespace convoy::tcp
