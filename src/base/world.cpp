#include "base/world.h"

namespace convoy {
namespace {

class SoloWorld final : public World {
 public:
  explicit SoloWorld(Logger& logger) : World(0, 1, logger) {}

  std::string transport() const override { return "none"; }
  void sum(void* /*values*/, std::size_t /*count*/, DType /*type*/) override {}
  void broadcast(std::span<std::byte> /*bytes*/) override {}
  std::vector<std::string> gather(const std::string& text) override { return {text}; }
  void barrier() override {}

 private:
  void abort_ranks(int /*status*/) override {}
};

}  // namespace

void World::fail(int status, std::string_view message) {
  if (!message.empty()) {
    activity_.note(fmt::format("error: {}\n", message));
  }
  logger_.fatal(status, message, [&] { abort_ranks(status); });
}

std::unique_ptr<World> solo_world(Logger& logger) { return std::make_unique<SoloWorld>(logger); }

}  // namespace convoy
