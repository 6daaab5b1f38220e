#include "run/train/batch_source.h"

#include <algorithm>

#include "data/augment/mixing.h"

namespace convoy {
namespace {

constexpr std::int64_t kUploadBytes = std::int64_t{32} << 20;

void upload_split(const Split& split, std::int64_t first_row, Engine& engine, Activity& activity) {
  const BatchTensors& batch = engine.layout().batch;
  Shape chunk = split.header().image;
  const std::int64_t image_bytes = chunk.elements();
  Bytes buffer;
  for (std::int64_t first = 0; first < split.size(); first += chunk.n) {
    chunk.n = static_cast<int>(std::min(ceil_div(kUploadBytes, image_bytes), split.size() - first));
    std::vector<std::uint8_t> pixels(chunk.elements());
    std::vector<std::int32_t> labels(chunk.n);
    split.scan(first, first + chunk.n, buffer, [&](const StoredSample& stored) {
      split.check(stored);
      std::ranges::copy(stored.bytes, &pixels[(stored.sample - first) * image_bytes]);
      labels[stored.sample - first] = stored.label;
    });
    activity.enter(Phase::loading);
    const std::int64_t row = first_row + first;
    engine.state().write_bytes(batch.images.view(row * image_bytes, chunk),
                               std::as_bytes(std::span(pixels)));
    engine.state().write_bytes(batch.all_labels.slice(row, chunk.n),
                               std::as_bytes(std::span(labels)));
  }
}

}  // namespace

void upload_resident_data(const Dataset& data, Engine& engine, Activity& activity) {
  if (!engine.holds_dataset()) {
    return;
  }
  upload_split(data.train(), 0, engine, activity);
  if (const Split* val = data.val()) {
    upload_split(*val, data.train().size(), engine, activity);
  }
}

BatchSource::BatchSource(Engine& engine, const Dataset& data, const Split& split,
                         const Transform& transform, const Sampler& sampler, std::int64_t steps,
                         int workers, Reading reading)
    : slots_(engine.batches()),
      config_(engine.config()),
      split_(split),
      image_(transform.image),
      sampler_(sampler),
      first_row_(&split == data.val() ? data.train().size() : 0) {
  if (!engine.holds_dataset()) {
    loader_.emplace(split, transform, sampler, steps, slots_, workers, reading);
  }
  for (std::size_t i = 0; sampler.trains() && i < config_.class_weights.size(); ++i) {
    usual_weight_ += config_.class_weights[i] * static_cast<double>(split.class_counts()[i]) /
                     static_cast<double>(split.size());
  }
}

int BatchSource::acquire(std::int64_t step) {
  const int slot = slot_of(step);
  if (loader_) {
    loader_->await(step);
  }
  const HostBatch& batch = slots_[slot];
  *batch.cursor = sampler_.cursor(step);
  batch.cursor->first_row = first_row_;
  if (sampler_.trains()) {
    draw_regularisers(batch);
    fill_targets(batch);
  }
  return slot;
}

void BatchSource::draw_regularisers(const HostBatch& batch) const {
  const Augmentation& augmentation = sampler_.sampling().augmentation;
  const Share& share = sampler_.share();
  for (int position = 0; position < std::ssize(batch.erased); ++position) {
    batch.erased[position] = draw_erasure(*batch.cursor, position, augmentation.erasing, image_);
  }
  *batch.terms = draw_mixing(augmentation, *batch.cursor, share.global_batch, image_);
  // As in PyTorch, the loss is a mean over the classes' weights unless the targets are mixed.
  if (!config_.class_weights.empty() && config_.objective.task == Task::classes &&
      !augmentation.mixes()) {
    batch.terms->loss_factor = loss_factor(*batch.cursor);
  }
}

// Where a rank has not got the labels of the other ranks' samples, the split's mean stands for
// them.
double BatchSource::loss_factor(const Cursor& cursor) const {
  if (sampler_.sampling().blocks || !split_.indexes().fits()) {
    return 1 / usual_weight_;
  }
  const Share& share = sampler_.share();
  double total = 0;
  for (int place = 0; place < share.global_batch; ++place) {
    total += config_.class_weights[split_.label(sampler_.sample_at(cursor, place - share.first))];
  }
  return share.global_batch / total;
}

void BatchSource::fill_targets(const HostBatch& batch) const {
  const auto& [mean, std] = config_.objective.scale;
  const std::size_t width = split_.header().classes.size();
  for (int position = 0; position * width < batch.targets.size(); ++position) {
    const std::span row = batch.targets.subspan(position * width, width);
    split_.targets(sampler_.sample_at(*batch.cursor, position), row);
    for (std::size_t i = 0; i < mean.size(); ++i) {
      row[i] = static_cast<float>((row[i] - mean[i]) / std[i]);
    }
  }
}

void BatchSource::release() {
  if (loader_) {
    loader_->release();
  }
}

}  // namespace convoy
