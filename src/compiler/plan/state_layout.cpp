#include "compiler/plan/state_layout.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/error.h"

namespace convoy {
namespace {

// Filters are aligned in the 16-bit copy too. Vectors are whole channel groups, which is enough
// for 16-byte accesses.
constexpr std::int64_t kFilterAlignment = kAlignment / 2;

Tensor state_bytes(std::size_t begin, std::size_t end) {
  return {kStateBuffer,
          begin,
          DType::u8,
          {.n = static_cast<int>(ceil_div(end - begin, kAlignment)), .c = kAlignment}};
}

// A filter in groups gets further groups, until it has whole channel groups on both sides.
Shape padded_filter(const Parameter& filter, const StepConfig& config) {
  Shape padded = filter.shape;
  if (filter.groups > 1) {
    const int each = padded.n / filter.groups;
    const int multiple = kChannelGroup / std::gcd(std::gcd(each, padded.c), kChannelGroup);
    padded.n = each * round_up(filter.groups, multiple);
  } else {
    padded.n = round_up(padded.n, kChannelGroup);
    padded.c =
        round_up(padded.c, filter.takes_bare_image ? config.image_channel_multiple : kChannelGroup);
  }
  return padded;
}

}  // namespace

MicroBatch MicroBatch::of(const StepConfig& config, int index) {
  const int parts = config.micro_batches;
  const auto part_of = [&](int batch) { return batch / parts + (index < batch % parts ? 1 : 0); };
  const int even = config.global_batch / config.ranks;
  const int spare = config.global_batch % config.ranks;
  return {index, index * (config.batch / parts) + std::min(index, config.batch % parts),
          part_of(config.batch),
          spare * part_of(even + 1) + (config.ranks - spare) * part_of(even)};
}

StateLayout::StateLayout(const Graph& network, const StepConfig& config)
    : micro_batches_(config.micro_batches) {
  const std::vector<Parameter> parameters = tensors_of(network);
  first_trained_ = round_up(add_parameters(parameters, true, 0, config), kFilterAlignment);
  const std::int64_t elements = add_parameters(parameters, false, first_trained_, config);
  std::int64_t statistics = 0;
  for (const Parameter& parameter : parameters) {
    if (parameter.role == Role::statistic) {
      statistics =
          add_slot(parameter, {.c = round_up(parameter.shape.c, kChannelGroup)}, statistics);
      first_tracked_ = parameter.frozen ? statistics : first_tracked_;
    }
  }

  const DType master = master_type(config.precision);
  const DType compute = compute_type(config.precision);
  weights = reserve_flat(master, elements);
  const bool adam = config.optimizer.kind != OptimizerKind::sgd;
  first_moment = reserve_flat(master, adam || config.optimizer.momentum != 0 ? elements : 0);
  second_moment = reserve_flat(master, adam ? elements : 0);
  running = reserve_flat(master, statistics);
  if (config.average_decay > 0) {
    average = reserve_flat(master, elements);
    average_running = reserve_flat(master, statistics);
  }
  step = reserve(DType::f64, record_shape<StepState, double>());
  saved_bytes_ = bytes_;
  clock = reserve(DType::i64, record_shape<StepClock, std::uint64_t>());

  filters = compute != master ? reserve_flat(compute, filter_elements_)
                              : weights.slice(0, filter_elements_);
  if (config.trains) {
    reserve_for_training(config);
  }
  reserve_outputs(network, config);
  const Shape& image = network.image();
  pixel_scale = reserve_flat(master, image.c);
  pixel_shift = reserve_flat(master, image.c);
  reserve_batch(image, network.classes(), config);
}

std::int64_t StateLayout::add_parameters(const std::vector<Parameter>& all, bool frozen,
                                         std::int64_t end, const StepConfig& config) {
  for (std::size_t i = all.size(); i-- > 0;) {
    if (all[i].role == Role::filter && all[i].frozen == frozen) {
      end = round_up(add_slot(all[i], padded_filter(all[i], config), end), kFilterAlignment);
    }
  }
  filter_elements_ = end;
  for (const Parameter& parameter : all) {
    if (parameter.role == Role::vector && parameter.frozen == frozen) {
      Shape padded = parameter.shape;
      padded.c = round_up(padded.c, kChannelGroup);
      end = add_slot(parameter, padded, end);
    }
  }
  return end;
}

void StateLayout::reserve_for_training(const StepConfig& config) {
  const DType master = weights.type;
  gradients = reserve_flat(master, weights.elements() + kChannelGroup);
  loss = gradients.slice(weights.elements(), 1);
  stop_votes = gradients.slice(weights.elements() + 1, 1);
  filter_gradients = filters.type != master && !config.wide_wgrad
                         ? reserve_flat(filters.type, filter_elements_)
                         : gradients.slice(0, filter_elements_);
  if (config.sums_in_bf16 && config.ranks > 1) {
    sent_gradients = filter_gradients.type == DType::bf16
                         ? filter_gradients
                         : reserve_flat(DType::bf16, filter_elements_);
  }
  for (const auto& [parameter, first, padded] : slots_) {
    for (std::size_t i = 0; parameter.uses.size() > 1 && i < parameter.uses.size(); ++i) {
      shared_gradients_[parameter.uses[i]] = reserve(gradients_for(parameter).type, padded);
    }
  }
  pending = reserve_flat(master, running ? running.elements() : 0);
  accumulated = reserve_flat(master, config.micro_batches > 1 ? gradients.elements() : 0);
  class_weights = reserve_flat(master, std::ssize(config.class_weights));
  if (config.sync_norms && config.ranks > 1) {
    std::int64_t widest = 0;
    for (const Slot& slot : slots_) {
      widest =
          std::max(widest, slot.parameter.role == Role::statistic ? slot.padded.elements() : 0);
    }
    norm_sums = reserve_flat(DType::f64, 2 * widest);
    norm_gradients = reserve_flat(master, 4 * widest);
  }
}

// A classifier that takes the image itself has no features to speak of.
void StateLayout::reserve_outputs(const Graph& network, const StepConfig& config) {
  logits =
      reserve(filters.type, {.n = config.batch, .c = round_up(network.classes(), kChannelGroup)});
  if (const Shape& shape = network.features(); network.has_features() && !config.trains) {
    features =
        reserve(filters.type, {config.batch, shape.h, shape.w, round_up(shape.c, kChannelGroup)});
  }
  outputs = state_bytes(logits.offset, bytes_);
}

std::int64_t StateLayout::add_slot(const Parameter& parameter, Shape padded, std::int64_t first) {
  for (const std::string& use : parameter.uses) {
    slot_by_use_[use] = slots_.size();
  }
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
        "the model has {} parameters, and the limit is 2^31; use smaller images or a smaller model",
        elements);
  }
  return elements == 0 ? Tensor{} : reserve(type, {.c = static_cast<int>(elements)});
}

void StateLayout::reserve_batch(Shape image, int outputs, const StepConfig& config) {
  const bool resident = config.resident_samples > 0;
  batch.lr = reserve(DType::f64, {});
  batch.cursor = reserve(DType::i64, record_shape<Cursor, std::int64_t>());
  batch.terms = reserve(DType::f64, record_shape<BatchTerms, double>());
  if (config.erases) {
    batch.erased = reserve(DType::i32, record_shape<Box, std::int32_t>(config.positions()));
  }
  if (config.trains && config.objective.task != Task::classes) {
    batch.targets = reserve(DType::f32, {.n = config.positions(), .c = outputs});
  }
  batch.labels = reserve(DType::i32, {.n = config.positions()});
  batch.picks = reserve(DType::i32, record_shape<Pick, std::int32_t>(config.positions()));
  const Shape evaluated = config.evaluation_image.value_or(image);
  std::vector<Shape> all = config.other_images;
  all.insert(all.end(), {image, evaluated});
  Shape largest = std::ranges::max(all, {}, &Shape::rows);
  largest.n = image.n = resident ? config.resident_samples : config.positions();
  batch.room = reserve(config.pixels, largest);
  batch.images = batch.room.view(0, image);
  batch.evaluation_images = batch.images_of(evaluated);
  batch.sent = state_bytes(batch.lr.offset, resident ? batch.labels.offset : bytes_);
  batch.all_labels = reserve_flat(DType::i32, config.resident_samples);
}

Tensor StateLayout::part(const Tensor& flat, const std::string& use) const {
  const Slot& slot = slots_[slot_by_use_.at(use)];
  const bool is_apart =
      shared_gradients_.contains(use) && flat.overlaps(gradients_for(slot.parameter));
  Tensor own = is_apart ? shared_gradients_.at(use) : flat.view(slot.first, slot.padded);
  own.padding = slot.padded.c - slot.parameter.shape.c;
  return own;
}

}  // namespace convoy
