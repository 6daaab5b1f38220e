// Hands an operation, with a launch's addresses, to one of our own kernels.
#pragma once

#include "base/error.h"
#include "compiler/runtime/backend.h"

namespace convoy {

template <class Kind>
Kind bound(Kind op, const Launch& launch) {
  for (const Operand& operand : op.operands()) {
    operand.tensor->data = launch.at(*operand.tensor);
  }
  return op;
}

// Prepares an operation on a device whose kernels are `Kernels`: it has the overloads run() and,
// for those that need memory, scratch_bytes().
template <class Kernels, class Kind>
Kernel bind_kernel(const Kernels& kernels, const Kind& op) {
  if constexpr (requires { kernels.scratch_bytes(op); }) {
    return {[=](const Launch& launch) { kernels.run(bound(op, launch), launch.scratch); },
            kernels.scratch_bytes(op)};
  } else if constexpr (kIsLibraryCall<Kind>) {
    throw Error("the {} back end has no kernel for {}", Kernels::kName, Kind::kName);
  } else {
    return {[=](const Launch& launch) { kernels.run(bound(op, launch)); }};
  }
}

}  // namespace convoy
