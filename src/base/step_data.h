// The plain records that the host and a device exchange around a step.
#pragma once

#include <cstdint>

namespace convoy {

// Which stored image a batch position shows, and how it is augmented: the image is shifted, with
// black coming in at the edges, and then mirrored.
struct Pick {
  std::int32_t row = 0;
  std::int32_t shift_y = 0;
  std::int32_t shift_x = 0;
  std::int32_t flip = 0;
};

// crop-flip pads each side by this many black pixels, crops to the old size, and mirrors half.
inline constexpr int kCropPadding = 4;
inline constexpr std::int64_t kAlways = 1 << 23;

// All that decides which samples one rank's batch holds, and how they are augmented. All fields are
// 64-bit integers so that the record is also an i64 tensor.
struct Cursor {
  std::int64_t seed = 0;
  std::int64_t epoch = 0;
  std::int64_t shuffle = 0;
  std::int64_t shifts = 0;     // whether images are padded and cropped back
  std::int64_t flips = 0;      // how many of kAlways are mirrored
  std::int64_t samples = 0;    // in the split
  std::int64_t place = 0;      // of the batch's first position in the epoch's order
  std::int64_t first_row = 0;  // of the split among the images on the device
  std::int64_t wraps = 0;      // whether the order starts again after its end
};

// A part of an image.
struct Box {
  std::int32_t top = 0;
  std::int32_t left = 0;
  std::int32_t height = 0;
  std::int32_t width = 0;
};

// What holds for a whole global batch. Mixup and CutMix pair each position with the next. All
// fields are doubles so that the record is also an f64 tensor.
struct BatchTerms {
  double own_pixels = 1;  // a position's share of its own image, outside the cut
  double own_label = 1;
  double cut_top = 0;  // CutMix's box, which shows the partner
  double cut_left = 0;
  double cut_bottom = 0;
  double cut_right = 0;
  double loss_factor = 1;  // turns the mean over samples into one over class weights
};

// The label of a batch position that holds no sample.
inline constexpr std::int32_t kNoLabel = -1;

// A pooling winner that passes no gradient back, because ReLU cut the output off.
inline constexpr std::uint8_t kNoWinner = 255;

// What changes from step to step. It lives in device memory, since graph capture freezes a
// kernel's arguments. All fields are doubles so that the record is also an f64 tensor.
struct StepState {
  double loss_scale = 1;   // multiplies the next step's loss
  double clean_steps = 0;  // since the scale last changed
  double updates = 0;      // steps that were not skipped
  double overflow = 0;     // raised by FindOverflow, lowered by DecideStep

  // DecideStep's verdict on the current step.
  double loss = 0;
  double skipped = 0;
  double unscale = 1;            // undoes the scale that the gradients carry
  double first_correction = 1;   // Adam's 1 / (1 - beta1^t)
  double second_correction = 1;  // Adam's 1 / sqrt(1 - beta2^t)
  double stop = 0;               // whether some rank had asked to stop before the step
  double clip = 1;               // shrinks the gradients to the largest norm allowed
};

// Where a device's time in training steps has gone, by its own clock, in nanoseconds.
struct StepClock {
  std::uint64_t mark = 0;  // when it was last read
  std::uint64_t idle = 0;  // between steps
  std::uint64_t compute = 0;
  std::uint64_t waiting = 0;  // for all-reduces
};

// Which of those the time since the mark belongs to.
enum class Spent : std::uint8_t { idle, compute, waiting };

constexpr void advance(StepClock& clock, Spent spent, std::uint64_t now) {
  std::uint64_t& total = spent == Spent::idle      ? clock.idle
                         : spent == Spent::compute ? clock.compute
                                                   : clock.waiting;
  total += now > clock.mark ? now - clock.mark : 0;
  clock.mark = now;
}

// Dynamic loss scaling, with the defaults of torch.amp.GradScaler and a floor.
struct LossScaling {
  bool dynamic = false;
  double initial = 65536;
  double floor = 1;
  double ceiling = 0x1p32;
  int growth_interval = 2000;
};

enum class OptimizerKind : std::uint8_t { sgd, adam, adamw };

// The hyper-parameters that stay fixed for a run, named as in torch.optim.
struct Optimizer {
  OptimizerKind kind = OptimizerKind::sgd;
  double momentum = 0;
  bool nesterov = false;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;
  double trust = 0;         // LARS's coefficient, which makes SGD into LARS
  double largest_norm = 0;  // of all gradients together; 0 for no clipping
};

// torch.nn.BatchNorm2d's defaults.
inline constexpr double kNormEpsilon = 1e-5;
inline constexpr double kNormMomentum = 0.1;

}  // namespace convoy
