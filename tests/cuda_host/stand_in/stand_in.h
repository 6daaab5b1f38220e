// A GPU in software, strict about all that a real one leaves to chance. This header is what its
// parts and the tests share.
//
// Variables of the environment set it up:
//   STAND_IN_GPU        T4, A100 (the default), A10G or H100
//   STAND_IN_GPUS       how many the node has (4), of which CUDA_VISIBLE_DEVICES shows some
//   STAND_IN_MEMORY_MB  on each (40960)
//   STAND_IN_SEED       for the order in which streams, blocks and threads run
//   STAND_IN_FAULT      see `faulty`
//   STAND_IN_TRACE      a file that gets a line for each call of note
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <string_view>

namespace convoy::stand_in {

// Reports a use that is wrong, even if a real GPU might let it pass, and aborts.
[[noreturn]] void violation(const std::string& what);

inline void require(bool condition, const char* what) {
  if (!condition) {
    violation(what);
  }
}

std::string setting(const char* name, const char* fallback);

// old-driver, busy-gpu, refusing-engine (the fastest), wrong-convolution, wrong-fusion or
// slow-fusion.
bool faulty(std::string_view fault);

void trace(std::string_view line);

std::mt19937_64& chance();

// The open GPU's PCI address.
std::string current_gpu();

}  // namespace convoy::stand_in
