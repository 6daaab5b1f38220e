#include "compiler/plan/backward.h"

#include "compiler/plan/recompute.h"

namespace convoy {
namespace {

// Where a layer's input gradient goes: nowhere, into a new tensor, or onto one that holds a part.
struct InputGradient {
  bool wanted = true;
  Tensor sum;
};

class Backward {
 public:
  explicit Backward(const Pass& pass) : pass_(pass), state_(pass.state), program_(pass.program) {}

  void lower(const ForwardTrace& trace, Tensor gradient) {
    for (std::size_t i = trace.blocks.size(); i-- > 0;) {
      const BlockTrace& block = trace.blocks[i];
      const std::size_t begin = program_.instructions.size();
      gradient =
          std::visit([&](const auto& kind) { return lower(kind, gradient, {i > 0}); }, block.parts);
      if (pass_.config.recompute) {
        recompute_for(program_, begin, block.begin, block.end);
      }
    }
  }

 private:
  // These two take the gradient of a block's output to that of its input.
  Tensor lower(const LayerTrace& trace, const Tensor& dy, const InputGradient& destination) {
    return through_convolution(trace, through_activation(trace, dy), destination);
  }

  Tensor lower(const ResidualTrace& trace, const Tensor& dy, InputGradient destination) {
    const LayerTrace& last = trace.body.back();
    Tensor gradient;  // of the last convolution's output
    Tensor bypass;    // of the shortcut's
    if (last.layer.ends_in_norm()) {
      NormGrads norms = {norm_grad(last)};
      if (trace.shortcut) {
        norms[1] = norm_grad(*trace.shortcut);
      }
      bypass = trace.shortcut || !destination.wanted ? Tensor{} : like(dy);
      through_norms(last.layer.norm, dy, trace.mask, norms, bypass);
      gradient = norms[0].dx;
      bypass = trace.shortcut ? norms[1].dx : bypass;
    } else {
      const Tensor masked = trace.mask ? scaled(dy, trace.mask, 1) : dy;
      gradient = through_activation(last, masked);
      // The identity's gradient is added to, and so must not be the body's too.
      bypass = trace.shortcut ? through_activation(*trace.shortcut, masked) : scaled(masked, {}, 1);
    }
    destination.sum =
        trace.shortcut ? through_convolution(*trace.shortcut, bypass, destination) : bypass;
    for (std::size_t i = trace.body.size() - 1; i > 0; --i) {
      gradient =
          through_activation(trace.body[i - 1], through_convolution(trace.body[i], gradient, {}));
    }
    return through_convolution(trace.body.front(), gradient, destination);
  }

  // From the gradient of a layer's output to that of its convolution's.
  Tensor through_activation(const LayerTrace& trace, Tensor dy) {
    const Layer& layer = trace.layer;
    if (trace.kept || layer.factor != 1) {
      dy = scaled(dy, trace.kept, trace.scale());
    }
    if (layer.average) {
      const Tensor dx = program_.add_tensor(dy.type, trace.averaged);
      program_.add("avgpool", AvgPoolGrad{dy, dx, fitted(*layer.average, dx.shape)});
      dy = dx;
    }
    if (layer.pool) {
      const Tensor dx = like(trace.affine.x);
      program_.add(layer.label(),
                   MaxPoolGrad{dy, trace.winners, dx, fitted(*layer.pool, dx.shape)});
      dy = dx;
    }
    if (!layer.norm.empty()) {
      const NormGrads norms = {norm_grad(trace)};
      through_norms(layer.norm, dy, trace.mask, norms, {});
      return norms[0].dx;
    }
    if (!layer.has_bias()) {
      return trace.mask ? scaled(dy, trace.mask, 1) : dy;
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

  void through_norms(const std::string& name, const Tensor& dy, const Tensor& mask, NormGrads norms,
                     const Tensor& dresidual) {
    program_.add(name, BnGradReduce{dy, mask, norms});
    if (state_.norm_gradients) {
      sum_over_ranks(name, norms);
    }
    program_.add(name, BnGradApply{dy, mask, norms, pass_.normalised_count(dy.shape), dresidual});
  }

  // It sums a copy, since the gradients themselves are summed with their bucket. A norm's two
  // gradients lie side by side.
  void sum_over_ranks(const std::string& name, NormGrads& norms) {
    std::int64_t used = 0;
    for (NormGrad& norm : norms) {
      if (norm.x) {
        const std::int64_t channels = norm.dgamma.elements();
        const Tensor copy = state_.norm_gradients.slice(used, 2 * channels);
        program_.add(name, Blend{norm.dgamma.slice(0, 2 * channels), copy});
        norm.dgamma = copy.slice(0, channels);
        norm.dbeta = copy.slice(channels, channels);
        used += 2 * channels;
      }
    }
    program_.add(name, AllReduce{state_.norm_gradients.slice(0, used)});
  }

  // The weight gradient comes first, so that its all-reduce can start sooner.
  Tensor through_convolution(const LayerTrace& trace, const Tensor& dy,
                             const InputGradient& destination) {
    const std::string& name = trace.layer.name;
    if (trace.layer.convolves()) {
      program_.add(
          name, ConvWgrad{trace.input, dy, state_.part(state_.filter_gradients, name + ".weight"),
                          trace.geometry});
    }
    if (!destination.wanted) {
      return {};
    }
    if (!trace.layer.convolves()) {
      return destination.sum ? added(dy, destination.sum) : dy;
    }
    const Tensor dx = destination.sum ? destination.sum : like(trace.input);
    program_.add(name, ConvDgrad{dy, state_.part(state_.filters, name + ".weight"), dx,
                                 trace.geometry, static_cast<bool>(destination.sum)});
    return dx;
  }

  Tensor scaled(const Tensor& dy, const Tensor& mask, double factor) {
    const Tensor dx = like(dy);
    program_.add("gradient", Scale{dy, mask, dx, factor});
    return dx;
  }

  Tensor added(const Tensor& a, const Tensor& b) {
    const Tensor sum = like(a);
    program_.add("gradient", BnApply{.main = {a}, .residual = {b}, .y = sum});
    return sum;
  }

  Tensor like(const Tensor& tensor) { return program_.add_tensor(tensor.type, tensor.shape); }

  const Pass& pass_;
  const StateLayout& state_;
  Program& program_;
};

}  // namespace

void lower_backward(const ForwardTrace& trace, const Tensor& dlogits, const Pass& pass) {
  Backward(pass).lower(trace, dlogits);
}

}  // namespace convoy
