#include "compiler/plan/forward.h"

#include <utility>

#include "base/error.h"

namespace convoy {
namespace {

class Forward {
 public:
  Forward(const Pass& pass, Mode mode)
      : pass_(pass), state_(pass.state), program_(pass.program), mode_(mode) {}

  ForwardTrace lower(const Network& network) {
    lower_input();
    program_.phase = "forward";
    ForwardTrace trace;
    for (std::size_t i = 0; i < network.blocks().size(); ++i) {
      training_ = mode_ == Mode::training && i >= network.frozen_blocks();
      trace.features = i == network.classifier() ? x_ : trace.features;
      BlockTrace block{.begin = program_.instructions.size()};
      std::visit([&](const auto& kind) { block.parts = lower(kind); }, network.blocks()[i]);
      block.end = program_.instructions.size();
      if (training_) {
        trace.blocks.push_back(std::move(block));
      }
    }
    trace.logits = x_;
    return trace;
  }

 private:
  void lower_input() {
    const BatchTensors& batch = state_.batch;
    const MicroBatch& micro = pass_.micro;
    const bool training = mode_ == Mode::training;
    const bool mixes = training && pass_.config.mixes;
    const Tensor& images = training ? batch.images : batch.evaluation_images;
    const int positions = micro.count + (mixes ? 1 : 0);
    x_ = activation({micro.count, images.shape.h, images.shape.w,
                     round_up(images.shape.c, pass_.config.image_channel_multiple)});
    program_.phase = "input";
    if (batch.all_labels && micro.index == 0) {
      program_.add("input", Sample{batch.cursor, batch.all_labels, batch.picks, batch.labels});
    }
    program_.add("input",
                 Augment{images, batch.picks.samples(micro.first, positions), state_.pixel_scale,
                         state_.pixel_shift, x_,
                         training ? batch.erased.samples(micro.first, positions) : Tensor{},
                         mixes ? batch.terms : Tensor{}});
  }

  // These two take x_ from the block's input to its output.
  LayerTrace lower(const Layer& layer) {
    LayerTrace trace = convolve(layer, x_);
    if (layer.pool) {
      x_ = pool(trace, fitted(*layer.pool, trace.affine.x.shape));
    } else if (layer.relu || trace.affine.shift) {
      x_ = apply(layer.label(), trace.affine, {}, layer.relu, trace.mask);
    } else {
      x_ = trace.affine.x;
    }
    if (layer.average) {
      trace.averaged = x_.shape;
      const Window window = fitted(*layer.average, x_.shape);
      const Tensor input = std::exchange(x_, activation(window.slide(x_.shape, x_.shape.c)));
      program_.add("avgpool", AvgPool{input, x_, window});
    }
    drop_and_scale(trace);
    return trace;
  }

  ResidualTrace lower(const Residual& block) {
    ResidualTrace trace;
    Affine bypass{x_};
    for (std::size_t i = 0; i + 1 < block.body.size(); ++i) {
      trace.body.push_back(lower(block.body[i]));
    }
    const Layer& last = block.body.back();
    trace.body.push_back(last.ends_in_norm() ? convolve(last, x_) : lower(last));
    const Affine main = last.ends_in_norm() ? trace.body.back().affine : Affine{x_};
    if (block.shortcut) {
      bypass = trace.shortcut.emplace(convolve(*block.shortcut, bypass.x)).affine;
    }
    x_ = apply(last.label(), main, bypass, block.relu, trace.mask);
    return trace;
  }

  // As far as the coefficients of the norm or bias.
  LayerTrace convolve(const Layer& layer, const Tensor& input) {
    LayerTrace trace{.layer = layer,
                     .geometry = {layer.window.stride, layer.window.pad,
                                  pass_.config.precision == Precision::tf32},
                     .input = input,
                     .affine = {input}};
    const bool measures = training_ && !layer.norm.empty();
    const Tensor sums = measures ? sums_for(round_up(layer.channels, kChannelGroup)) : Tensor{};
    const bool fused = measures && layer.convolves() && pass_.config.fuse_statistics;
    if (layer.convolves()) {
      const Tensor w = state_.part(state_.filters, layer.name + ".weight");
      trace.affine.x = activation(layer.window.slide(input.shape, w.shape.n));
      const Conv conv{input, w, trace.affine.x, trace.geometry};
      program_.add(layer.name, fused ? Op(ConvStats{conv, sums}) : Op(conv));
    }
    if (measures && !fused) {
      program_.add(layer.norm, BnStats{trace.affine.x, sums});
    }
    if (!layer.norm.empty()) {
      normalise(trace, sums);
    } else if (layer.has_bias()) {
      trace.affine.shift = state_.part(state_.weights, layer.name + ".bias");
    }
    return trace;
  }

  Tensor sums_for(int channels) {
    const Shape shape{.n = 2, .c = channels};
    return state_.norm_sums ? state_.norm_sums.view(0, shape)
                            : program_.add_tensor(DType::f64, shape);
  }

  void normalise(LayerTrace& trace, const Tensor& sums) {
    const std::string& name = trace.layer.norm;
    Affine& affine = trace.affine;
    const auto by_channel = [&] {
      return program_.add_tensor(state_.weights.type, {.c = affine.x.shape.c});
    };
    affine.scale = by_channel();
    affine.shift = by_channel();
    NormState norm = state_.norm(name);
    if (!training_) {
      program_.add(name, BnFold{norm, affine.scale, affine.shift});
      return;
    }
    const std::int64_t count = pass_.normalised_count(affine.x.shape);
    if (count < 2) {
      throw InputError(
          "{} would normalise a single value, since a rank has one sample and the map is 1x1; "
          "give each rank at least two samples a step{}",
          name, pass_.config.micro_batches > 1 ? " for each of its micro-batches" : "");
    }
    if (state_.norm_sums) {
      program_.add(name, AllReduce{sums});
    }
    const Tensor pending_mean = state_.part(state_.pending, name + ".running_mean");
    const Tensor pending_var = state_.part(state_.pending, name + ".running_var");
    if (pass_.micro.index > 0) {
      norm.running_mean = pending_mean;
      norm.running_var = pending_var;
    }
    trace.mean = by_channel();
    trace.inv_std = by_channel();
    program_.add(name, BnFinalize{sums, count, norm, pending_mean, pending_var, trace.mean,
                                  trace.inv_std, affine.scale, affine.shift});
  }

  Tensor apply(const std::string& label, const Affine& main, const Affine& residual, bool relu,
               Tensor& mask) {
    const Tensor y = activation(main.x.shape);
    if (training_ && relu) {
      mask = mask_of(y);
    }
    program_.add(label, BnApply{main, residual, relu, y, mask});
    return y;
  }

  Tensor pool(LayerTrace& trace, const Window& window) {
    const Shape& input = trace.affine.x.shape;
    const Tensor y = activation(window.slide(input, input.c));
    if (training_) {
      trace.winners = program_.add_tensor(DType::u8, y.shape);
    }
    program_.add(trace.layer.label(),
                 MaxPool{trace.affine, trace.layer.relu, window, y, trace.winners});
    return y;
  }

  void drop_and_scale(LayerTrace& trace) {
    const Layer& layer = trace.layer;
    if (training_ && layer.dropout > 0) {
      trace.kept = mask_of(x_);
      program_.add("dropout", DrawMask{state_.batch.cursor, trace.kept, pass_.micro.first,
                                       dropouts_++, layer.dropout});
    }
    if (trace.kept || layer.factor != 1) {
      const Tensor input = std::exchange(x_, activation(x_.shape));
      program_.add("dropout", Scale{input, trace.kept, x_, trace.scale()});
    }
  }

  Tensor mask_of(const Tensor& tensor) {
    Shape shape = tensor.shape;
    shape.c /= kChannelGroup;
    return program_.add_tensor(DType::u8, shape);
  }

  Tensor activation(Shape shape) { return program_.add_tensor(state_.filters.type, shape); }

  const Pass& pass_;
  const StateLayout& state_;
  Program& program_;
  Mode mode_;
  bool training_ = false;  // the block at hand
  int dropouts_ = 0;
  Tensor x_;
};

}  // namespace

ForwardTrace lower_forward(const Network& network, const Pass& pass, Mode mode) {
  return Forward(pass, mode).lower(network);
}

}  // namespace convoy
