#include "plan/forward.h"

#include "base/error.h"

namespace convoy {
namespace {

class Forward {
 public:
  Forward(const StepConfig& config, const StateLayout& state, Mode mode, Program& program)
      : config_(config), state_(state), training_(mode == Mode::training), program_(program) {}

  ForwardTrace lower(const Network& network) {
    Shape shape = network.image();
    shape.n = config_.batch;
    shape.c = round_up(shape.c, config_.image_channel_multiple);
    x_ = activation(shape);
    const BatchTensors& batch = state_.batch;
    program_.phase = "input";
    if (batch.all_labels) {
      program_.add("input", Sample{batch.cursor, batch.all_labels, batch.picks, batch.labels});
    }
    program_.add("input",
                 Augment{batch.images, batch.picks, state_.pixel_scale, state_.pixel_shift, x_});
    program_.phase = "forward";
    ForwardTrace trace;
    for (const Block& block : network.blocks()) {
      std::visit([&](const auto& kind) { trace.blocks.emplace_back(lower(kind)); }, block);
    }
    trace.logits = x_;
    return trace;
  }

 private:
  // Each of these three takes x_ from the block's input to its output.
  LayerTrace lower(const Layer& layer) {
    LayerTrace trace = convolve(layer, x_);
    x_ = layer.pool ? pool(trace, *layer.pool) : apply(trace, {}, layer.relu);
    return trace;
  }

  ResidualTrace lower(const Residual& block) {
    ResidualTrace trace;
    Affine bypass{x_};
    for (std::size_t i = 0; i + 1 < block.body.size(); ++i) {
      trace.body.push_back(lower(block.body[i]));
    }
    trace.body.push_back(convolve(block.body.back(), x_));
    if (block.shortcut) {
      bypass = trace.shortcut.emplace(convolve(*block.shortcut, bypass.x)).affine;
    }
    x_ = apply(trace.body.back(), bypass, true);
    return trace;
  }

  AvgPoolTrace lower(GlobalAveragePool /*block*/) {
    const Tensor input = std::exchange(x_, activation({.n = x_.shape.n, .c = x_.shape.c}));
    program_.add("avgpool", AvgPool{input, x_});
    return {input.shape};
  }

  LayerTrace convolve(const Layer& layer, const Tensor& input) {
    const Tensor w = state_.part(state_.filters, layer.name + ".weight");
    LayerTrace trace{
        .layer = layer,
        .geometry = {layer.window.stride, layer.window.pad, config_.precision == Precision::tf32},
        .input = input,
        .affine = {activation(layer.window.slide(input.shape, w.shape.n))}};
    const Conv conv{input, w, trace.affine.x, trace.geometry};
    if (layer.norm.empty()) {
      program_.add(layer.name, conv);
      trace.affine.shift = state_.part(state_.weights, layer.name + ".bias");
    } else {
      convolve_and_normalise(conv, trace);
    }
    return trace;
  }

  void convolve_and_normalise(const Conv& conv, LayerTrace& trace) {
    const std::string& name = trace.layer.norm;
    Affine& affine = trace.affine;
    const Shape& shape = affine.x.shape;
    const auto by_channel = [&] {
      return program_.add_tensor(state_.weights.type, {.c = shape.c});
    };
    affine.scale = by_channel();
    affine.shift = by_channel();
    if (!training_) {
      program_.add(trace.layer.name, conv);
      program_.add(name, BnFold{state_.norm(name), affine.scale, affine.shift});
      return;
    }
    if (shape.rows() < 2) {
      throw InputError(
          "{} would normalise a single value, since a rank has one sample and the map is 1x1; "
          "give each rank at least two samples a step",
          name);
    }
    trace.mean = by_channel();
    trace.inv_std = by_channel();
    const Tensor sums = program_.add_tensor(DType::f64, {.n = 2, .c = shape.c});
    if (config_.fuse_statistics) {
      program_.add(trace.layer.name, ConvStats{conv, sums});
    } else {
      program_.add(trace.layer.name, conv);
      program_.add(name, BnStats{conv.y, sums});
    }
    program_.add(name, BnFinalize{sums, shape.rows(), state_.norm(name),
                                  state_.part(state_.pending, name + ".running_mean"),
                                  state_.part(state_.pending, name + ".running_var"), trace.mean,
                                  trace.inv_std, affine.scale, affine.shift});
  }

  Tensor apply(LayerTrace& trace, const Affine& residual, bool relu) {
    Shape shape = trace.affine.x.shape;
    const Tensor y = activation(shape);
    if (training_ && relu) {
      shape.c /= kChannelGroup;
      trace.mask = program_.add_tensor(DType::u8, shape);
    }
    program_.add(trace.layer.name, BnApply{trace.affine, residual, relu, y, trace.mask});
    return y;
  }

  Tensor pool(LayerTrace& trace, const Window& window) {
    const Shape& input = trace.affine.x.shape;
    const Tensor y = activation(window.slide(input, input.c));
    if (training_) {
      trace.winners = program_.add_tensor(DType::u8, y.shape);
    }
    program_.add(trace.layer.name,
                 MaxPool{trace.affine, trace.layer.relu, window, y, trace.winners});
    return y;
  }

  Tensor activation(Shape shape) {
    return program_.add_tensor(compute_type(config_.precision), shape);
  }

  const StepConfig& config_;
  const StateLayout& state_;
  bool training_;
  Program& program_;
  Tensor x_;
};

}  // namespace

ForwardTrace lower_forward(const Network& network, const StepConfig& config,
                           const StateLayout& state, Mode mode, Program& program) {
  return Forward(config, state, mode, program).lower(network);
}

}  // namespace convoy
