#include "run/comm/tcp/mesh.h"

#include <gloo/allreduce.h>
#include <gloo/math.h>
#include <gloo/rendezvous/context.h>
#include <gloo/transport/tcp/device.h>

#include <csignal>
#include <map>

#include "run/comm/bf16_sum.h"

namespace convoy::tcp {
namespace {

// The watchdog decides what is a hang, and can name the rank. Gloo cannot.
constexpr std::chrono::milliseconds kForever = std::chrono::days(30);

// Gloo's key-value store, for connecting. All ranks set their keys in the same order, so each set()
// is a gathering, and nothing has to be waited for afterwards.
class ConnectionStore final : public gloo::rendezvous::Store {
 public:
  explicit ConnectionStore(World& world) : world_(world) {}

  void set(const std::string& key, const std::vector<char>& data) override {
    const std::vector<std::string> keys = world_.gather(key);
    const std::vector<std::string> values = world_.gather({data.begin(), data.end()});
    for (std::size_t rank = 0; rank < keys.size(); ++rank) {
      values_[keys[rank]].assign(values[rank].begin(), values[rank].end());
    }
  }
  std::vector<char> get(const std::string& key) override { return values_.at(key); }
  void wait(const std::vector<std::string>& /*keys*/) override {}
  void wait(const std::vector<std::string>& /*keys*/,
            const std::chrono::milliseconds& /*timeout*/) override {}

 private:
  World& world_;
  std::map<std::string, std::vector<char>> values_;
};

class GlooMesh final : public Mesh {
 public:
  explicit GlooMesh(std::shared_ptr<gloo::Context> context) : context_(std::move(context)) {}

  void sum(void* values, std::size_t count, DType type) override {
    if (type == DType::bf16) {
      sum_of(static_cast<std::uint16_t*>(values), count, add_bf16);
    } else if (type == DType::f64) {
      sum_of(static_cast<double*>(values), count);
    } else {
      sum_of(static_cast<float*>(values), count);
    }
  }

 private:
  template <class T>
  void sum_of(T* values, std::size_t count, decltype(&add_bf16) add = gloo::sum<T>) {
    gloo::AllreduceOptions options(context_);
    options.setTimeout(kForever);
    options.setOutput(values, count);
    options.setReduceFunction(add);
    try {
      gloo::allreduce(options);
    } catch (const std::exception& error) {
      throw CollectiveError("Gloo failed: {}; look for an earlier message from another rank",
                            error.what());
    }
  }

  std::shared_ptr<gloo::Context> context_;
};

}  // namespace

std::unique_ptr<Mesh> connect_mesh(World& world, const std::string& address, double timeout) {
  std::signal(SIGPIPE, SIG_IGN);  // Gloo writes to a dead peer's socket without guarding against it
  try {
    auto device = gloo::transport::tcp::CreateDevice(address.c_str());
    auto context = std::make_shared<gloo::rendezvous::Context>(world.rank(), world.size());
    context->setTimeout(
        std::chrono::milliseconds(static_cast<std::int64_t>(1000 * std::min(timeout, 1e6))));
    ConnectionStore store(world);
    context->connectFullMesh(store, device);
    return std::make_unique<GlooMesh>(context);
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw CollectiveError(
        "Gloo cannot connect this rank, at {}, to all others: {}; check the firewall, or "
        "choose the network with NCCL_SOCKET_IFNAME",
        address, error.what());
  }
}

}  // namespace convoy::tcp
