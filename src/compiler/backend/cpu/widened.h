// bf16 and fp16 where the CPU has no kernel for them: widen the inputs, run the fp32 kernel, round
// the outputs. That is no faster than fp32, but it rounds exactly where a GPU does.
#pragma once

#include "compiler/runtime/backend.h"

namespace convoy {

bool needs_widening(const Op& op);

Kernel prepare_widened(Op op, const std::function<Kernel(const Op&)>& prepare_fp32);

}  // namespace convoy
