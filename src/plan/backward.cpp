#include "plan/backward.h"

namespace convoy {
namespace {

class Backward {
 public:
  Backward(const StateLayout& state, Program& program) : state_(state), program_(program) {}

  void lower(const ForwardTrace& trace, Tensor gradient) {
    for (std::size_t i = trace.blocks.size(); i-- > 0;) {
      reached_image_ = i == 0;
      gradient =
          std::visit([&](const auto& kind) { return lower(kind, gradient); }, trace.blocks[i]);
    }
  }

 private:
  // Each of these three takes the gradient of a block's output to that of its input.
  Tensor lower(const LayerTrace& trace, const Tensor& dy) {
    return through_convolution(trace, through_activation(trace, dy), {});
  }

  Tensor lower(const ResidualTrace& trace, const Tensor& dy) {
    const LayerTrace& last = trace.body.back();
    NormGrads norms = {norm_grad(last)};
    Tensor dx;
    if (trace.shortcut) {
      norms[1] = norm_grad(*trace.shortcut);
      through_norms(last, dy, norms, {});
      dx = through_convolution(*trace.shortcut, norms[1].dx, {});
    } else {
      dx = like(dy);
      through_norms(last, dy, norms, dx);
    }
    Tensor gradient = norms[0].dx;
    for (std::size_t i = trace.body.size() - 1; i > 0; --i) {
      gradient =
          through_activation(trace.body[i - 1], through_convolution(trace.body[i], gradient, {}));
    }
    return through_convolution(trace.body.front(), gradient, dx);
  }

  Tensor lower(const AvgPoolTrace& trace, const Tensor& dy) {
    const Tensor dx = program_.add_tensor(dy.type, trace.input);
    program_.add("avgpool", AvgPoolGrad{dy, dx});
    return dx;
  }

  // From the gradient of a layer's output to that of its convolution's.
  Tensor through_activation(const LayerTrace& trace, Tensor dy) {
    const Layer& layer = trace.layer;
    if (layer.pool) {
      const Tensor dx = like(trace.affine.x);
      program_.add(layer.name, MaxPoolGrad{dy, trace.winners, dx, *layer.pool});
      dy = dx;
    }
    if (!layer.norm.empty()) {
      const NormGrads norms = {norm_grad(trace)};
      through_norms(trace, dy, norms, {});
      return norms[0].dx;
    }
    const Tensor dx = trace.mask ? like(dy) : Tensor{};
    program_.add(layer.name,
                 BiasGrad{dy, trace.mask, dx, state_.part(state_.gradients, layer.name + ".bias")});
    return dx ? dx : dy;
  }

  NormGrad norm_grad(const LayerTrace& trace) {
    return {trace.affine.x,
            trace.mean,
            trace.inv_std,
            trace.affine.scale,
            state_.part(state_.gradients, trace.layer.norm + ".weight"),
            state_.part(state_.gradients, trace.layer.norm + ".bias"),
            like(trace.affine.x)};
  }

  void through_norms(const LayerTrace& trace, const Tensor& dy, const NormGrads& norms,
                     const Tensor& dresidual) {
    program_.add(trace.layer.norm, BnGradReduce{dy, trace.mask, norms});
    program_.add(trace.layer.norm, BnGradApply{dy, trace.mask, norms, dy.shape.rows(), dresidual});
  }

  // Adds the input's gradient to `sum`, if there is one. The weight gradient comes first, so that
  // its all-reduce can start sooner.
  Tensor through_convolution(const LayerTrace& trace, const Tensor& dy, const Tensor& sum) {
    const std::string& name = trace.layer.name;
    program_.add(name,
                 ConvWgrad{trace.input, dy, state_.part(state_.filter_gradients, name + ".weight"),
                           trace.geometry});
    if (reached_image_) {
      return {};
    }
    const Tensor dx = sum ? sum : like(trace.input);
    program_.add(name, ConvDgrad{dy, state_.part(state_.filters, name + ".weight"), dx,
                                 trace.geometry, static_cast<bool>(sum)});
    return dx;
  }

  Tensor like(const Tensor& tensor) { return program_.add_tensor(tensor.type, tensor.shape); }

  const StateLayout& state_;
  Program& program_;
  bool reached_image_ = false;  // the first block is a plain layer, and images need no gradient
};

}  // namespace

void lower_backward(const ForwardTrace& trace, const Tensor& dlogits, const StateLayout& state,
                    Program& program) {
  Backward(state, program).lower(trace, dlogits);
}

}  // namespace convoy
