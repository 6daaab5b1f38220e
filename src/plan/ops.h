// The operations that programs are made of, and what each one reads and writes.
//
// Activations have the compute type, and per-channel values the master type. An operation works in
// fp32 or better and rounds once, when it writes: these are the rounding points of mixed
// precision on every back end. A `mask` holds a bit for each element, set where ReLU let it pass.
#pragma once

#include <array>
#include <variant>
#include <vector>

#include "base/step_data.h"
#include "plan/tensor.h"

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

// Draws the batch that the Cursor stands for from a dataset that lives on the device.
struct Sample {
  static constexpr const char* kName = "Sample";
  Tensor cursor, all_labels, picks, labels;
  Operands operands() { return {reads(cursor), reads(all_labels), writes(picks), writes(labels)}; }
};

// y = pixel * scale + shift for each Pick of the u8 `images`, or zero within its `erased` Box; y's
// further channels are zero. With BatchTerms, each image is then mixed with the next, of which
// there is one more than in y.
struct Augment {
  static constexpr const char* kName = "Augment";
  Tensor images, picks, scale, shift, y, erased, terms;
  Operands operands() {
    return {reads(images), reads(picks),  reads(scale), reads(shift),
            writes(y),     reads(erased), reads(terms)};
  }
};

// What the three directions of a convolution share. The window's size is the filter's, and a
// filter with fewer channels than the input makes groups.
struct ConvGeometry {
  int stride = 1;
  int pad = 0;
  bool tf32 = false;  // fp32 operands may be multiplied with a 10-bit mantissa
};

struct Conv {
  static constexpr const char* kName = "Conv";
  Tensor x, w, y;
  ConvGeometry geometry;
  Operands operands() { return {reads(x), reads(w), writes(y)}; }
};

struct ConvDgrad {
  static constexpr const char* kName = "ConvDgrad";
  Tensor dy, w, dx;
  ConvGeometry geometry;
  bool accumulate = false;
  Operands operands() { return {reads(dy), reads(w), accumulate ? updates(dx) : writes(dx)}; }
};

// `dw` has the compute type: cuDNN offers no other.
struct ConvWgrad {
  static constexpr const char* kName = "ConvWgrad";
  Tensor x, dy, dw;
  ConvGeometry geometry;
  Operands operands() { return {reads(x), reads(dy), writes(dw)}; }
};

// `sums` is f64 [2, C]: each channel's sum, then its sum of squares.
struct BnStats {
  static constexpr const char* kName = "BnStats";
  Tensor x, sums;
  Operands operands() { return {reads(x), writes(sums)}; }
};

// A Conv and the BnStats of its output, for a back end that may do both in one pass. The sums may
// then be of the output before it is rounded.
struct ConvStats {
  static constexpr const char* kName = "ConvStats";
  Conv conv;
  Tensor sums;
  BnStats statistics() const { return {conv.y, sums}; }
  Operands operands() { return {reads(conv.x), reads(conv.w), writes(conv.y), writes(sums)}; }
};

// A batch norm's persistent tensors.
struct NormState {
  Tensor gamma, beta, running_mean, running_var;
};

// Turns the sums over `count` values into the norm's coefficients, and writes what the running
// statistics will become if the step is not skipped.
struct BnFinalize {
  static constexpr const char* kName = "BnFinalize";
  Tensor sums;
  std::int64_t count = 0;
  NormState norm;
  Tensor pending_mean, pending_var, mean, inv_std, scale, shift;
  Operands operands() {
    return {reads(sums),
            reads(norm.gamma),
            reads(norm.beta),
            reads(norm.running_mean),
            reads(norm.running_var),
            writes(pending_mean),
            writes(pending_var),
            writes(mean),
            writes(inv_std),
            writes(scale),
            writes(shift)};
  }
};

// The coefficients for evaluation, from the running statistics.
struct BnFold {
  static constexpr const char* kName = "BnFold";
  NormState norm;
  Tensor scale, shift;
  Operands operands() {
    return {reads(norm.gamma),       reads(norm.beta), reads(norm.running_mean),
            reads(norm.running_var), writes(scale),    writes(shift)};
  }
};

// x * scale + shift by channel. A norm has both coefficients, a bias only the shift, and an
// identity shortcut neither.
struct Affine {
  Tensor x, scale, shift;
};

// y = relu?(main + residual?).
struct BnApply {
  static constexpr const char* kName = "BnApply";
  Affine main, residual;
  bool relu = false;
  Tensor y, mask;
  Operands operands() {
    return {reads(main.x),         reads(main.scale),     reads(main.shift), reads(residual.x),
            reads(residual.scale), reads(residual.shift), writes(y),         writes(mask)};
  }
};

// y = max_pool(relu?(input)). Each u8 of `winners` is the position in the window of the first
// maximum, or kNoWinner. NaN wins, as in PyTorch.
struct MaxPool {
  static constexpr const char* kName = "MaxPool";
  Affine input;
  bool relu = false;
  Window window;
  Tensor y, winners;
  Operands operands() {
    return {reads(input.x), reads(input.scale), reads(input.shift), writes(y), writes(winners)};
  }
};

struct MaxPoolGrad {
  static constexpr const char* kName = "MaxPoolGrad";
  Tensor dy, winners, dx;
  Window window;
  Operands operands() { return {reads(dy), reads(winners), writes(dx)}; }
};

// The mean over each window, in which padding counts as zeros.
struct AvgPool {
  static constexpr const char* kName = "AvgPool";
  Tensor x, y;
  Window window;
  Operands operands() { return {reads(x), writes(y)}; }
};

struct AvgPoolGrad {
  static constexpr const char* kName = "AvgPoolGrad";
  Tensor dy, dx;
  Window window;
  Operands operands() { return {reads(dy), writes(dx)}; }
};

// Dropout's mask. A sample's bits follow from its place in the Cursor's epoch and from `layer`.
struct DrawMask {
  static constexpr const char* kName = "DrawMask";
  Tensor cursor, mask;
  int first_position = 0;  // in the batch
  int layer = 0;
  double probability = 0;  // of a bit being clear
  Operands operands() { return {reads(cursor), writes(mask)}; }
};

// y = x * factor where the mask is set or absent, and zero elsewhere. It is its own gradient.
struct Scale {
  static constexpr const char* kName = "Scale";
  Tensor x, mask, y;
  double factor = 1;
  Operands operands() { return {reads(x), reads(mask), writes(y)}; }
};

// One norm in the backward pass. A projection block has two, which share their incoming gradient;
// elsewhere the second is absent.
struct NormGrad {
  Tensor x, mean, inv_std, scale, dgamma, dbeta, dx;
};
using NormGrads = std::array<NormGrad, 2>;

// The gradients of gamma and beta, from dy where the mask is set or absent.
struct BnGradReduce {
  static constexpr const char* kName = "BnGradReduce";
  Tensor dy, mask;
  NormGrads norms;
  Operands operands() {
    Operands all = {reads(dy), reads(mask)};
    for (NormGrad& norm : norms) {
      all.insert(all.end(), {reads(norm.x), reads(norm.mean), reads(norm.inv_std),
                             writes(norm.dgamma), writes(norm.dbeta)});
    }
    return all;
  }
};

// The gradients of the norms' inputs. `dresidual`, for an identity shortcut, is the masked dy.
struct BnGradApply {
  static constexpr const char* kName = "BnGradApply";
  Tensor dy, mask;
  NormGrads norms;
  std::int64_t count = 0;
  Tensor dresidual;
  Operands operands() {
    Operands all = {reads(dy), reads(mask), writes(dresidual)};
    for (NormGrad& norm : norms) {
      all.insert(all.end(),
                 {reads(norm.x), reads(norm.mean), reads(norm.inv_std), reads(norm.scale),
                  reads(norm.dgamma), reads(norm.dbeta), writes(norm.dx)});
    }
    return all;
  }
};

// dbias sums dy by channel. With a mask it sums the masked dy, which it also writes to dx.
struct BiasGrad {
  static constexpr const char* kName = "BiasGrad";
  Tensor dy, mask, dx, dbias;
  Operands operands() { return {reads(dy), reads(mask), writes(dx), writes(dbias)}; }
};

// `loss` is this rank's part of the mean cross-entropy over the global batch; `dlogits` is its
// gradient times the loss scale. Channels from `classes` on are padding, and get zero. With one
// label more than samples, each target is mixed with the next as the BatchTerms say.
struct CrossEntropy {
  static constexpr const char* kName = "CrossEntropy";
  Tensor logits, labels, step;
  int classes = 0;
  int global_batch = 0;
  Tensor loss, dlogits, terms, class_weights;
  double smoothing = 0;
  Operands operands() {
    return {reads(logits),   reads(labels), reads(step),         writes(loss),
            writes(dlogits), reads(terms),  reads(class_weights)};
  }
};

// Adds the labelled samples to the EvalTotals. Of tied logits the first class ranks higher.
struct Score {
  static constexpr const char* kName = "Score";
  Tensor logits, labels;
  int classes = 0;
  Tensor totals;
  Operands operands() { return {reads(logits), reads(labels), updates(totals)}; }
};

// Between fp32 and a 16-bit type, either way.
struct Convert {
  static constexpr const char* kName = "Convert";
  Tensor from, to;
  Operands operands() { return {reads(from), writes(to)}; }
};

// to = keep * to + gain * from, in the master type; with no `keep`, `to` is not read. Given the
// step, it is a moving average: it leaves out a skipped step, and starts as a copy.
struct Blend {
  static constexpr const char* kName = "Blend";
  Tensor from, to;
  double keep = 0;
  double gain = 1;
  Tensor step;
  Operands operands() {
    return {reads(from), keep == 0 && !step ? writes(to) : updates(to), reads(step)};
  }
};

// `sum` is one f64.
struct SumSquares {
  static constexpr const char* kName = "SumSquares";
  Tensor values, sum;
  Operands operands() { return {reads(values), writes(sum)}; }
};

// Sums over all ranks, in place.
struct AllReduce {
  static constexpr const char* kName = "AllReduce";
  Tensor values;
  Operands operands() { return {updates(values)}; }
};

// Raises StepState::overflow if any gradient is infinite or NaN.
struct FindOverflow {
  static constexpr const char* kName = "FindOverflow";
  Tensor gradients, step;
  Operands operands() { return {reads(gradients), updates(step)}; }
};

// Skips the step after an overflow or a non-finite loss, and moves the loss scale. It sees only
// summed values, so all ranks decide alike. `squares` is the gradients' SumSquares, for clipping.
struct DecideStep {
  static constexpr const char* kName = "DecideStep";
  Tensor loss, stop_votes, step;
  LossScaling scaling;
  Optimizer optimizer;
  Tensor squares;
  Operands operands() { return {reads(loss), reads(stop_votes), updates(step), reads(squares)}; }
};

// One optimizer step, unless skipped. `first` is SGD's momentum or Adam's mean, `second` Adam's
// variance, and `copy` the weights in 16 bits. LARS has `squares`: the SumSquares of these
// weights, then of these gradients.
struct Update {
  static constexpr const char* kName = "Update";
  Tensor gradients, lr, step, weights, first, second, copy;
  Optimizer optimizer;
  double lr_factor = 1;
  Tensor squares;
  Operands operands() {
    return {reads(gradients), reads(lr),       reads(step),   updates(weights),
            updates(first),   updates(second), updates(copy), reads(squares)};
  }
};

// Makes the pending norm statistics the running ones, unless the step is skipped.
struct CommitStats {
  static constexpr const char* kName = "CommitStats";
  Tensor pending, step, running;
  Operands operands() { return {reads(pending), reads(step), updates(running)}; }
};

using Op =
    std::variant<Sample, Augment, Conv, ConvDgrad, ConvWgrad, BnStats, ConvStats, BnFinalize,
                 BnFold, BnApply, MaxPool, MaxPoolGrad, AvgPool, AvgPoolGrad, BnGradReduce,
                 BnGradApply, BiasGrad, CrossEntropy, Score, Convert, AllReduce, FindOverflow,
                 DecideStep, Update, CommitStats, DrawMask, Scale, Blend, SumSquares>;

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
