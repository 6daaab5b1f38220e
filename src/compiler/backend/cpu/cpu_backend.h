// The CPU back end: our own vector kernels, threads, and oneDNN's convolutions where there is AMX.
#pragma once

#include <memory>

#include "base/world.h"
#include "compiler/runtime/backend.h"

namespace convoy {

inline Traits cpu_traits(const std::string& description) {
  return {.description = description,
          .fuses_in_16_bits = true,
          .fuses_in_32_bits = true,
          .has_prologues = true,
          .has_wide_wgrad = true};
}

// Operations must be prepared and run on the thread that calls this.
std::unique_ptr<Backend> make_cpu_backend(World& world, int threads);

}  // namespace convoy
