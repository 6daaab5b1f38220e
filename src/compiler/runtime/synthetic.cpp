#include "compiler/runtime/synthetic.h"

#include "kernels/common/random.h"

namespace convoy {

void start_synthetic(Engine& engine, const Graph& network, std::uint64_t seed) {
  const std::size_t channels = network.image().c;
  std::vector<std::byte> host = engine.initial_state(initial_weights(network, seed));
  engine.start(std::move(host), {std::vector(channels, 0.5), std::vector(channels, 0.3)});
  std::uint64_t slot = 0;
  for (const HostBatch& batch : engine.batches()) {
    fill_at_random(batch, network.classes(), slot++);
  }
}

void fill_at_random(const HostBatch& batch, int classes, std::uint64_t seed) {
  const kernels::Random random(seed, kernels::Purpose::synthetic, 0);
  std::uint64_t counter = 0;
  for (std::uint8_t& pixel : batch.images) {
    pixel = random.below(counter++, 256);
  }
  for (int i = 0; i < std::ssize(batch.labels); ++i) {
    batch.labels[i] = random.below(counter++, classes);
    batch.picks[i] = {.row = i, .flip = i % 2};
  }
}

}  // namespace convoy
