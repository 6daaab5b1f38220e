// Runs one kernel on blocks of host memory.
#pragma once

#include <span>
#include <vector>

#include "compiler/runtime/backend.h"

namespace convoy {

// Copies each block to an allocation of its own, runs the kernel, and copies the blocks back. They
// are the buffers, and then the scratch memory.
void run_on_blocks(Backend& backend, const Kernel& kernel, Lane lane,
                   const std::vector<std::span<std::byte>>& blocks);

}  // namespace convoy
