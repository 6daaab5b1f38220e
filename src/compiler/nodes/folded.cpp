#include "compiler/nodes/folded.h"

namespace convoy {
namespace {

// Where forward saves what. A FoldedScaleNode has the first two.
enum Saved : std::uint8_t {
  kX,
  kFilter,
  kInputMask,
  kPivot,
  kSums,
  kSpread,
  kCentre,
  kInvStd,
  kScale
};

bool takes_tf32(const Lowering& step) { return step.pass().config.precision == Precision::tf32; }

Tensor new_matrix(Lowering& step, DType type, int rows, int columns) {
  return step.pass().program.add_tensor(type, {.n = rows, .c = columns});
}

Tensor named(const Lowering& step, const Tensor& flat, const std::string& name) {
  return name.empty() ? Tensor{} : step.pass().state.part(flat, name);
}

// dyᵀ x and the sums of dy, in the master type.
FilterSums sum_rows(Lowering& step, const Tensor& x, const Tensor& dy) {
  const DType master = step.pass().state.weights.type;
  const FilterSums sums{new_matrix(step, master, dy.shape.c, x.shape.c),
                        new_matrix(step, master, 1, dy.shape.c)};
  step.add(MatmulWgrad{x, dy, sums.by_input, sums.plain, takes_tf32(step)});
  return sums;
}

// Stores the pixels that the convolution takes, less a pivot. Returns them, and any ReLU's mask.
std::pair<Tensor, Tensor> centre_input(Lowering& step, const FindPivot& find,
                                       const Window& window) {
  step.add(find);
  const Tensor x = step.activation(window.slide(step.input_shape(), step.input_shape().c));
  const Tensor mask = find.relu ? step.mask_for(x) : Tensor{};
  if (window == Window{}) {
    step.add(BnApply{find.input, {}, find.relu, x, mask, find.pivot});
  } else {
    step.add(Subsample{find.input.x, find.pivot, x, window});
  }
  return {x, mask};
}

void multiply(Lowering& step, const Tensor& x, const Tensor& filter, const Tensor& bias,
              bool relu) {
  const Tensor y = step.make_output();
  step.output().mask = relu ? step.mask_for(y) : Tensor{};
  const Epilogue epilogue{step.inputs() > 1 ? step.input(1) : Tensor{}, bias, step.output().mask};
  step.add(Matmul{ConvPass::forward, x, filter, y, epilogue, takes_tf32(step)});
}

// What the norm's own gradient adds to the input's: x Q + c. One product of the slopes and the
// folded filter gives both Q and, in the next row, c, which so cancels the mean of dy through the
// very same rounded filter. The sum is small, so it must be stored first: added to a value that is
// already rounded, it would be lost.
Tensor correction(Lowering& step, const Tensor& slopes) {
  const Tensor x = step.saved()[kX];
  const int channels = x.shape.c;
  const Tensor both = new_matrix(step, x.type, slopes.shape.c, channels);
  step.add(MatmulWgrad{step.saved()[kFilter], slopes, both, {}, takes_tf32(step)});
  const Tensor sum = step.like(x);
  step.add(Matmul{ConvPass::dgrad,
                  x,
                  both.samples(0, channels),
                  sum,
                  {.bias = both.samples(channels, 1)},
                  takes_tf32(step)});
  return sum;
}

Tensor input_gradient(Lowering& step, const Tensor& dy, const Tensor& addend) {
  const Tensor dx = step.like(step.saved()[kX]);
  step.add(Matmul{ConvPass::dgrad, dy, step.saved()[kFilter], dx, {addend}, takes_tf32(step)});
  return dx;
}

}  // namespace

void FoldedNormNode::forward(Lowering& step) const {
  const Tensor w = named(step, step.pass().state.weights, filter_name);
  const Tensor pivot = new_matrix(step, w.type, 1, w.shape.c);
  const auto [x, mask] = centre_input(step, {step.value().affine, relu_before, pivot},
                                      conv.sliding.fitted(step.input_shape()));

  const FilterSums own = sum_rows(step, x, x);
  const InputMoments moments{x.shape.rows(), pivot, own.plain, step.like(w)};
  step.add(Matmul{ConvPass::forward, w, own.by_input, moments.spread});
  const Tensor sums = sums_for(step, w.shape.n);
  step.add(norm_name, FoldedStats{w, moments, sums});
  const NormFinish finish = norm.finish(step, norm_name, sums);

  const FoldNorm fold{w,
                      pivot,
                      sums,
                      finish.count,
                      finish.scale,
                      finish.norm.beta,
                      relu_after,
                      step.by_channel(),
                      new_matrix(step, x.type, w.shape.n, w.shape.c),
                      new_matrix(step, x.type, 1, w.shape.n)};
  step.add(norm_name, fold);
  multiply(step, x, fold.filter, fold.bias, relu_after);
  step.saved() = {x,           fold.filter,    mask,        pivot, moments.sums, moments.spread,
                  fold.centre, finish.inv_std, finish.scale};
}

void FoldedNormNode::backward(Lowering& step, const Tensor& dy) const {
  const StateLayout& state = step.pass().state;
  const std::vector<Tensor>& saved = step.saved();
  const Tensor& x = saved[kX];
  Tensor masked = dy;
  if (relu_after && !step.is_masked()) {
    masked = step.like(dy);
    step.add(Scale{dy, step.output().mask, masked});
  }
  if (step.inputs() > 1) {
    step.give(1, masked);
  }

  const Tensor w = named(step, state.weights, filter_name);
  const FilterSums sums = sum_rows(step, x, masked);
  NormGrads norms{NormGrad{{},
                           saved[kCentre],
                           saved[kInvStd],
                           saved[kScale],
                           named(step, state.gradients, norm_name + ".weight"),
                           named(step, state.gradients, norm_name + ".bias")}};
  step.add(norm_name, FoldedGradReduce{w, sums, norms.front()});
  sum_over_ranks(step, norm_name, norms);
  const Tensor slopes =
      step.wants() ? new_matrix(step, x.type, w.shape.n, w.shape.c + kChannelGroup) : Tensor{};
  step.add(FoldedGradApply{w,
                           {x.shape.rows(), saved[kPivot], saved[kSums], saved[kSpread]},
                           sums,
                           norms.front(),
                           step.pass().normalised_count(x.shape),
                           named(step, state.filter_gradients, filter_name),
                           slopes});
  if (!step.wants()) {
    return;
  }

  const Tensor dx = input_gradient(step, masked, correction(step, slopes));
  if (relu_before) {
    give_through_coefficients(step, dx, saved[kInputMask], {step.value()});
  } else {
    step.give(0, dx, conv.sliding.fitted(step.input_shape()));
  }
}

void FoldedScaleNode::forward(Lowering& step) const {
  const Tensor& weights = step.pass().state.weights;
  const Tensor& x = step.input();
  const Tensor w = named(step, weights, filter_name);
  const FoldScale fold{w, named(step, weights, scale_name), named(step, weights, bias_name),
                       new_matrix(step, x.type, w.shape.n, w.shape.c),
                       new_matrix(step, x.type, 1, w.shape.n)};
  step.add(fold);
  multiply(step, x, fold.filter, fold.bias, false);
  step.saved() = {x, fold.filter};
}

void FoldedScaleNode::backward(Lowering& step, const Tensor& dy) const {
  const StateLayout& state = step.pass().state;
  if (step.inputs() > 1) {
    step.give(1, dy);
  }
  const FilterSums sums = sum_rows(step, step.saved()[kX], dy);
  step.add(FoldScaleGrad{
      named(step, state.weights, filter_name), named(step, state.weights, scale_name),
      named(step, state.weights, bias_name), sums, named(step, state.filter_gradients, filter_name),
      named(step, state.gradients, scale_name), named(step, state.gradients, bias_name)});
  if (step.wants()) {
    step.give(0, input_gradient(step, dy, step.take_terms(false)));
  }
}

}  // namespace convoy
