// How an operation says what it reads and writes.
#pragma once

#include <vector>

#include "compiler/plan/tensor.h"

namespace convoy {

enum class Access : std::uint8_t { read, write, update };

struct Operand {
  Tensor* tensor;
  Access access;
};

using Operands = std::vector<Operand>;

inline Operand reads(Tensor& tensor) { return {&tensor, Access::read}; }
inline Operand writes(Tensor& tensor) { return {&tensor, Access::write}; }
inline Operand updates(Tensor& tensor) { return {&tensor, Access::update}; }

}  // namespace convoy
