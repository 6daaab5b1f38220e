// Lowers the backward pass, by walking a forward trace in reverse.
#pragma once

#include "compiler/plan/forward.h"

namespace convoy {

void lower_backward(const ForwardTrace& trace, const Tensor& dlogits, const Pass& pass);

}  // namespace convoy
