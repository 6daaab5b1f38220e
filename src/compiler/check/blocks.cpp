#include "compiler/check/blocks.h"

namespace convoy {

void run_on_blocks(Backend& backend, const Kernel& kernel, Lane lane,
                   const std::vector<std::span<std::byte>>& blocks) {
  const Event done = backend.create_event();
  std::vector<Allocation> allocations;
  std::vector<std::byte*> addresses;
  for (const std::span<std::byte> block : blocks) {
    addresses.push_back(
        allocations.emplace_back(backend.allocate(block.size(), Place::device)).get());
    backend.copy(addresses.back(), block.data(), block.size(), Direction::upload, lane);
  }
  kernel.run({addresses, addresses.back(), lane});
  backend.drain(lane, done);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    backend.copy(blocks[i].data(), addresses[i], blocks[i].size(), Direction::download, lane);
  }
  backend.drain(lane, done);
}

}  // namespace convoy
