#include "plan/state_layout.h"

#include <limits>

#include "base/error.h"

namespace convoy {
namespace {

// Filters are aligned in the 16-bit copy too. Vectors are whole channel groups, which is enough
// for 16-byte accesses.
constexpr std::int64_t kFilterAlignment = kAlignment / 2;

}  // namespace

StateLayout::StateLayout(const Network& network, const StepConfig& config) {
  const std::vector<Parameter> parameters = parameters_of(network);
  for (std::size_t i = parameters.size(); i-- > 0;) {
    if (parameters[i].role == Role::filter) {
      Shape padded = parameters[i].shape;
      padded.n = round_up(padded.n, kChannelGroup);
      padded.c = round_up(padded.c, i == 0 ? config.image_channel_multiple : kChannelGroup);
      filter_elements_ =
          round_up(add_slot(parameters[i], padded, filter_elements_), kFilterAlignment);
    }
  }
  std::int64_t trainable = filter_elements_;
  std::int64_t statistics = 0;
  for (const Parameter& parameter : parameters) {
    if (parameter.role != Role::filter) {
      std::int64_t& end = parameter.role == Role::vector ? trainable : statistics;
      end = add_slot(parameter, {.c = round_up(parameter.shape.c, kChannelGroup)}, end);
    }
  }

  const DType master = master_type(config.precision);
  const DType compute = compute_type(config.precision);
  weights = reserve_flat(master, trainable);
  const bool adam = config.optimizer.kind != OptimizerKind::sgd;
  first_moment = reserve_flat(master, adam || config.optimizer.momentum != 0 ? trainable : 0);
  second_moment = reserve_flat(master, adam ? trainable : 0);
  running = reserve_flat(master, statistics);
  step = reserve(DType::f64, record_shape<StepState, double>());
  saved_bytes_ = bytes_;

  gradients = reserve_flat(master, trainable + kChannelGroup);
  loss = gradients.slice(trainable, 1);
  stop_votes = gradients.slice(trainable + 1, 1);
  const bool mixed = compute != master;
  filters = mixed ? reserve_flat(compute, filter_elements_) : weights.slice(0, filter_elements_);
  filter_gradients =
      mixed ? reserve_flat(compute, filter_elements_) : gradients.slice(0, filter_elements_);
  pending = reserve_flat(master, statistics);
  totals = reserve(DType::f64, record_shape<EvalTotals, double>());

  const Shape& image = network.image();
  pixel_scale = reserve_flat(master, image.c);
  pixel_shift = reserve_flat(master, image.c);
  reserve_batch(image, config);
}

std::int64_t StateLayout::add_slot(const Parameter& parameter, Shape padded, std::int64_t first) {
  slot_by_name_[parameter.name] = slots_.size();
  slots_.push_back({parameter, first, padded});
  return first + padded.elements();
}

Tensor StateLayout::reserve(DType type, Shape shape) {
  const Tensor tensor{kStateBuffer, bytes_, type, shape};
  bytes_ = round_up(tensor.end(), kAlignment);
  return tensor;
}

Tensor StateLayout::reserve_flat(DType type, std::int64_t elements) {
  if (elements > std::numeric_limits<int>::max()) {
    throw InputError(
        "the model has {} parameters, and the limit is 2^31; use smaller images or a ResNet",
        elements);
  }
  return elements == 0 ? Tensor{} : reserve(type, {.c = static_cast<int>(elements)});
}

void StateLayout::reserve_batch(Shape image, const StepConfig& config) {
  const bool resident = config.resident_samples > 0;
  batch.lr = reserve(DType::f64, {});
  batch.cursor = reserve(DType::i64, record_shape<Cursor, std::int64_t>());
  batch.labels = reserve(DType::i32, {.n = config.batch});
  batch.picks = reserve(DType::i32, record_shape<Pick, std::int32_t>(config.batch));
  image.n = resident ? config.resident_samples : config.batch;
  batch.images = reserve(DType::u8, image);
  const std::size_t sent_bytes = (resident ? batch.labels.offset : bytes_) - batch.lr.offset;
  batch.sent = {kStateBuffer,
                batch.lr.offset,
                DType::u8,
                {.n = static_cast<int>(sent_bytes / kAlignment), .c = kAlignment}};
  batch.all_labels = reserve_flat(DType::i32, config.resident_samples);
}

Tensor StateLayout::part(const Tensor& flat, const std::string& name) const {
  const Slot& slot = slots_[slot_by_name_.at(name)];
  return flat.view(slot.first, slot.padded);
}

NormState StateLayout::norm(const std::string& name) const {
  return {part(weights, name + ".weight"), part(weights, name + ".bias"),
          part(running, name + ".running_mean"), part(running, name + ".running_var")};
}

}  // namespace convoy
