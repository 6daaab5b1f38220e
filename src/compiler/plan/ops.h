// Asking any operation for its name and its operands.
#pragma once

#include <vector>

#include "kernels/ops/all.h"

namespace convoy {

using Operands = std::vector<Operand>;

const char* name_of(const Op& op);

// The operands that are present, as pointers into `op`.
Operands operands_of(Op& op);

struct Use {
  Tensor tensor;
  Access access;
};
std::vector<Use> uses_of(Op op);

// Makes operand i the whole of buffer i, to run the operation on other memory. Returns the operands
// as they were.
std::vector<Use> isolate(Op& op);

}  // namespace convoy
