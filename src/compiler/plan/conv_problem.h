// The three directions of a convolution as one record, for the code that treats them alike.
#pragma once

#include <optional>

#include "compiler/plan/ops.h"

namespace convoy {

// The tensors have their forward names: in a backward pass, some of them are gradients.
struct ConvProblem {
  ConvPass pass = ConvPass::forward;
  Tensor x, w, y;
  ConvGeometry geometry;
  bool accumulate = false;
  Prologue prologue;

  // A linear layer: the window is the whole map, so the convolution is one matrix product.
  bool is_linear() const {
    return geometry.window == Window::of(x.shape.h, x.shape.w) && groups() == 1;
  }
  int groups() const { return x.shape.c / w.shape.c; }
};

inline ConvProblem problem_of(const Conv& conv) {
  return {ConvPass::forward, conv.x, conv.w, conv.y, conv.geometry, false, conv.prologue};
}

// Nothing if the operation is no convolution.
inline std::optional<ConvProblem> conv_problem(const Op& op) {
  if (const auto* conv = std::get_if<Conv>(&op)) {
    return problem_of(*conv);
  }
  if (const auto* fused = std::get_if<ConvStats>(&op)) {
    return problem_of(fused->conv);
  }
  if (const auto* conv = std::get_if<ConvDgrad>(&op)) {
    return ConvProblem{ConvPass::dgrad, conv->dx,       conv->w,
                       conv->dy,        conv->geometry, conv->accumulate};
  }
  if (const auto* conv = std::get_if<ConvWgrad>(&op)) {
    return ConvProblem{ConvPass::wgrad, conv->x, conv->dw,      conv->dy,
                       conv->geometry,  false,   conv->prologue};
  }
  return std::nullopt;
}

}  // namespace convoy
