// Counter-based randomness: every draw is a pure function of the seed and of what it is for, so
// there is no generator state to save, and no draw depends on threads or ranks.
#pragma once

#include <cstdint>

#include "kernels/common/host_device.h"

namespace convoy::kernels {

enum class Purpose : std::uint8_t {
  initialise,
  shuffle,
  augment,
  synthetic,
  dropout,
  erase,
  mix,
  trivial,
  turn,
  jitter,
  effects,
  balance,
  split,
  blocks
};

class Random {
 public:
  // `stream` tells apart uses of one purpose: the epoch, or the parameter being initialised.
  CONVOY_HOST_DEVICE Random(std::uint64_t seed, Purpose purpose, std::uint64_t stream)
      : key_(draw(draw(draw(0, seed), static_cast<std::uint64_t>(purpose)), stream)) {}

  CONVOY_HOST_DEVICE std::uint64_t bits(std::uint64_t counter) const { return draw(key_, counter); }

  // In [0, bound).
  CONVOY_HOST_DEVICE int below(std::uint64_t counter, int bound) const {
    return static_cast<int>((bits(counter) >> 32) * static_cast<std::uint64_t>(bound) >> 32);
  }

  // In (0, 1).
  CONVOY_HOST_DEVICE float uniform(std::uint64_t counter) const {
    return (static_cast<float>(bits(counter) >> 41) + 0.5F) * 0x1p-23F;
  }

  // Element `index` of a random permutation of [0, count), without a table: a Feistel network
  // permutes the next power of four, and is applied again until the result is in range.
  CONVOY_HOST_DEVICE std::uint64_t permute(std::uint64_t index, std::uint64_t count) const {
    int half = 4;  // narrower halves mix poorly
    while (count > std::uint64_t{1} << 2 * half) {
      ++half;
    }
    const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
    do {
      for (std::uint64_t round = 0; round < 8; ++round) {
        const std::uint64_t right = index & mask;
        index = right << half | ((index >> half ^ bits(right * 8 + round)) & mask);
      }
    } while (index >= count);
    return index;
  }

 private:
  // Output number `counter` of SplitMix64 (Steele, Lea and Flood, 2014) started at `key`.
  CONVOY_HOST_DEVICE static std::uint64_t draw(std::uint64_t key, std::uint64_t counter) {
    std::uint64_t z = key + (counter + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }

  std::uint64_t key_;
};

}  // namespace convoy::kernels
