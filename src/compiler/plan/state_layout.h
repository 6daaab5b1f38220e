// Where everything that outlives a program lies in the state buffer.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/task.h"
#include "compiler/graph/parameters.h"
#include "compiler/plan/ops.h"

namespace convoy {

// Whether to use the rewrites that the back end gains from, all of them, or none.
enum class Fusion : std::uint8_t { automatic, all, none };

// Where to fold norms and biases into the 1x1 convolutions before them: nowhere, where that moves
// fewer bytes, or wherever it would with enough pixels.
enum class Folding : std::uint8_t { none, gainful, all };

// All that shapes a step, apart from the network.
struct StepConfig {
  int batch = 1;  // this rank's share
  int global_batch = 1;
  int ranks = 1;
  Precision precision = Precision::fp32;
  int image_channel_multiple = 1;  // the back end's wish for the first convolution
  bool fuse_statistics = false;    // and whether it wants ConvStats
  bool prologues = false;          // these two as its Traits allow
  bool wide_wgrad = false;
  Folding folding = Folding::none;  // and these three
  int mask_multiple = kChannelGroup;
  bool packs_stem = false;
  int resident_samples = 0;  // how many live on the device; 0 if batches come from the host
  bool capture = true;       // whether to replay a recording, where the back end can make one
  Optimizer optimizer;
  bool decay_vectors = true;  // whether weight decay reaches norms and biases
  LossScaling scaling;
  std::size_t bucket_bytes = std::size_t{25} << 20;
  bool sums_in_bf16 = false;  // whether the filters' gradients go between ranks in that type

  Fusion fusion = Fusion::automatic;
  std::set<std::string> barred_rewrites;  // the same on all ranks
  int micro_batches = 1;
  bool recompute = false;
  bool sync_norms = false;
  double classifier_lr_factor = 1;
  double layer_decay = 1;             // of the learning rate, with each layer below the classifier
  double average_decay = 0;           // of the weights' moving average; 0 for none
  double average_warm_up_after = -1;  // as Blend has it
  Objective objective;
  double label_smoothing = 0;
  std::vector<double> class_weights;      // empty if all are 1
  bool mixes = false;                     // mixup or CutMix
  bool erases = false;                    // random erasing
  DType pixels = DType::u8;               // of a batch: u8 or f32, with white at 255
  std::optional<Shape> evaluation_image;  // where it is not the network's
  std::vector<Shape> other_images;        // that it trains on too, each with a program of its own
  bool trains = true;                     // false for a model that is only evaluated

  // A batch that is mixed brings along the partner of its last sample.
  int positions() const { return batch + (mixes ? 1 : 0); }
};

// The samples of a rank's batch that go through the network together.
struct MicroBatch {
  int index = 0;
  int first = 0;
  int count = 0;
  int global_count = 0;  // on all ranks together

  static MicroBatch of(const StepConfig& config, int index);
};

// A parameter's place in the flat buffers, in elements.
struct Slot {
  Parameter parameter;
  std::int64_t first = 0;
  Shape padded;  // the padding holds zeros, and training keeps it so
};

// `sent` covers what the host sends for each step, so that it goes up in one copy. With a resident
// dataset that ends before the labels, and `images` and `all_labels` are the whole dataset's.
struct BatchTensors {
  Tensor sent, lr, cursor, terms, erased, targets, labels, picks, images, all_labels;
  Tensor evaluation_images;  // the same memory as `images`
  Tensor room;               // and all of that memory, which holds the largest images

  // `images`, where each has this shape.
  Tensor images_of(Shape image) const {
    image.n = images.shape.n;
    return room.view(0, image);
  }
};

// The flat buffers hold what is frozen first, then the filters in the order in which backward
// finishes them, and then the vectors. So a bucket is one range, and only a prefix needs a 16-bit
// copy.
class StateLayout {
 public:
  StateLayout(const Graph& network, const StepConfig& config);

  std::size_t bytes() const { return bytes_; }
  // The state starts with all that a checkpoint needs: weights, moments, averages and so on.
  std::size_t saved_bytes() const { return saved_bytes_; }
  std::int64_t filter_elements() const { return filter_elements_; }
  // Where the elements that train start: in the flat buffers, and in the statistics.
  std::int64_t first_trained() const { return first_trained_; }
  std::int64_t first_tracked() const { return first_tracked_; }
  int micro_batches() const { return micro_batches_; }
  const std::vector<Slot>& slots() const { return slots_; }

  // The part of a flat buffer that belongs to the parameter that a node calls so. Each use of a
  // shared one has a gradient of its own, outside the buffer.
  Tensor part(const Tensor& flat, const std::string& use) const;
  // The buffer into which backward writes the parameter's gradient.
  const Tensor& gradients_for(const Parameter& parameter) const {
    return parameter.role == Role::filter ? filter_gradients : gradients;
  }

  Tensor weights;
  // `loss` and `stop_votes` are stored at its end, so the last all-reduce sums them too.
  Tensor gradients;
  Tensor loss;
  Tensor stop_votes;                   // zero until a rank asks to stop
  Tensor first_moment, second_moment;  // as far as the optimizer has them
  Tensor filters, filter_gradients;    // parts of the buffers above, unless they have 16 bits
  Tensor sent_gradients;               // the filters', if they are summed in bf16
  Tensor running, pending;             // norm statistics; absent without norms
  Tensor step;                         // a StepState
  Tensor clock;                        // a StepClock, right behind it
  Tensor average, average_running;     // moving averages of `weights` and `running`
  Tensor accumulated;                  // the `gradients` of earlier micro-batches
  Tensor norm_sums, norm_gradients;    // what one synchronised norm sums over the ranks
  Tensor class_weights;
  Tensor outputs, logits, features;  // of evaluation; the first covers the other two, and
                                     // a network that trains has no features
  Tensor pixel_scale, pixel_shift;
  BatchTensors batch;

 private:
  std::int64_t add_slot(const Parameter& parameter, Shape padded, std::int64_t first);
  std::int64_t add_parameters(const std::vector<Parameter>& all, bool frozen, std::int64_t end,
                              const StepConfig& config);
  void reserve_for_training(const StepConfig& config);
  void reserve_outputs(const Graph& network, const StepConfig& config);
  Tensor reserve(DType type, Shape shape);
  Tensor reserve_flat(DType type, std::int64_t elements);
  void reserve_batch(Shape image, int outputs, const StepConfig& config);

  std::size_t bytes_ = 0;
  std::size_t saved_bytes_ = 0;
  std::int64_t filter_elements_ = 0;
  std::int64_t first_trained_ = 0;
  std::int64_t first_tracked_ = 0;
  int micro_batches_;
  std::vector<Slot> slots_;
  std::map<std::string, std::size_t> slot_by_use_;
  std::map<std::string, Tensor> shared_gradients_;
};

// The shape of the tensor that holds records, such as a StepState or Picks.
template <class Record, class Field>
constexpr Shape record_shape(int count = 1) {
  return {.n = count, .c = sizeof(Record) / sizeof(Field)};
}

}  // namespace convoy
