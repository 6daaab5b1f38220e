#include <cstdio>
#include <cstdlib>

#include "comm/world.h"

namespace convoy {
namespace {

class SoloWorld final : public World {
 public:
  SoloWorld() : World(0, 1) {}

  std::string transport() const override { return "none"; }
  void sum(void* /*values*/, std::size_t /*count*/, DType /*type*/) override {}
  void broadcast(std::span<std::byte> /*bytes*/) override {}
  std::vector<std::string> gather(const std::string& text) override { return {text}; }
  void barrier() override {}
  [[noreturn]] void abort(int status) override {
    std::fflush(nullptr);
    std::_Exit(status);
  }
  bool post(int /*rank*/, const Beat& /*beat*/) override { return true; }
  std::optional<Beat> receive() override { return std::nullopt; }
};

}  // namespace

std::unique_ptr<World> solo_world() { return std::make_unique<SoloWorld>(); }

}  // namespace convoy
