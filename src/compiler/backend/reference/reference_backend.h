// The oracle: every operation as naive loops in fp64. It shares no arithmetic with the kernels.
#pragma once

#include <memory>

#include "base/world.h"
#include "compiler/runtime/backend.h"

namespace convoy {

std::unique_ptr<Backend> make_reference_backend(World& world);

}  // namespace convoy
