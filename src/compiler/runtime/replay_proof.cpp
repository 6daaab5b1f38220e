#include "compiler/runtime/replay_proof.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/elements.h"
#include "kernels/common/random.h"

// Engines that add with atomics never give the same bits twice, and a deep network amplifies the
// difference by a factor that nobody can say beforehand. So it is measured, by a second eager step
// and by one whose weights are off by a rounding.

namespace convoy {
namespace {

constexpr float kBranchWeight = 0.1F;
constexpr double kRate = 0.05;

using Floats = std::vector<float>;

// A result, folded onto a few sums. That keeps distances, and NaN, without keeping the tensor.
struct Sketch {
  std::string name;
  std::array<double, 251> sums{};

  template <class Values>
  Sketch(std::string what, const Values& values) : name(std::move(what)) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      sums[i % sums.size()] += values[i];
    }
  }
};

double distance(const Sketch& a, const Sketch& b) {
  double squares = 0;
  for (std::size_t i = 0; i < a.sums.size(); ++i) {
    squares += (a.sums[i] - b.sums[i]) * (a.sums[i] - b.sums[i]);
  }
  return std::sqrt(squares);
}

// How far a replay may stray. The rounding's effect is mostly that of ReLUs that flip, and in bf16
// reaches a third of a gradient, so a lost one, which is off by its whole size, must not hide in
// four times that. If forward has repeated itself exactly, none has flipped.
double allowance(double size, double by_rounding, double by_chance, bool same_forward) {
  const double loose = 0.01 * size + std::clamp(0.6 * size, 2 * by_rounding, 4 * by_rounding);
  return same_forward ? std::min(loose, 0.1 * size + 4 * by_chance) : loose;
}

kernels::Random draws(std::uint64_t stream) { return {0, kernels::Purpose::synthetic, stream}; }

// Weights that keep any network's values in range: small filters, and all else from 0.5 to 1.
// Residual branches are weak, or a rounding would change a deep network's gradients altogether.
struct Start {
  Floats weights;
  Floats running;

  explicit Start(const StateLayout& layout)
      : weights(layout.weights.elements()),
        running(layout.running ? layout.running.elements() : 0) {
    const kernels::Random random = draws(0);
    for (const auto& [parameter, first, padded] : layout.slots()) {
      Floats& flat = parameter.role == Role::statistic ? running : weights;
      const float reach = 2 / std::sqrt(static_cast<float>(padded.h * padded.w * padded.c));
      const float weight = parameter.ends_branch ? kBranchWeight : 1;
      for (std::int64_t i = first; i < first + padded.elements(); ++i) {
        const float draw = random.uniform(i);
        flat[i] = parameter.role == Role::filter ? reach * (draw - 0.5F) : weight * (1 + draw) / 2;
      }
    }
  }

  void nudge(float by) {
    const kernels::Random random = draws(1);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      weights[i] *= random.uniform(i) < 0.5F ? 1 - by : 1 + by;
    }
  }
};

class Stepper {
 public:
  explicit Stepper(const ReplayRig& rig) : rig_(rig), state_(rig.state), layout_(rig.layout) {}

  std::vector<Sketch> step(const Work& launch, const Start& start, int batch) {
    state_.clear();
    load_weights(start);
    load_batch(batch);
    rig_.ready();
    launch();
    return rig_.trains ? training_results(start) : evaluation_results();
  }

 private:
  template <class T>
  void write(const Tensor& tensor, const std::vector<T>& values) {
    state_.write_bytes(tensor, std::as_bytes(std::span(values)));
  }
  void fill(const Tensor& tensor, double value) {
    state_.write_values(tensor, std::vector(tensor.elements(), value));
  }
  Floats read(const Tensor& tensor) const {
    const std::vector<std::byte> bytes = state_.read_bytes(tensor);
    Floats values(bytes.size() / sizeof(float));
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(values.data()));
    return values;
  }

  void load_weights(const Start& start) {
    write(layout_.weights, start.weights);
    write(layout_.average, start.weights);
    write(layout_.running, start.running);
    write(layout_.average_running, start.running);
    state_.write_record(layout_.step, StepState{});
    fill(layout_.pixel_scale, 1.0 / 64);
    fill(layout_.pixel_shift, -2);
    fill(layout_.class_weights, 1);
  }

  void load_batch(int number) {
    const BatchTensors& batch = layout_.batch;
    const Tensor& all = rig_.images;
    const Tensor images = all.samples(0, std::min(all.shape.n, rig_.config.positions()));
    const kernels::Random random = draws(2 + number);
    std::vector<std::uint8_t> pixels(images.elements());
    for (std::size_t i = 0; i < pixels.size(); ++i) {
      pixels[i] = random.below(i, 256);
    }
    images.type == DType::u8 ? write(images, pixels)
                             : write(images, std::vector<float>(pixels.begin(), pixels.end()));
    std::vector<Pick> picks(rig_.config.positions());
    std::vector<std::int32_t> labels(picks.size());
    for (int i = 0; i < std::ssize(picks); ++i) {
      picks[i].row = i % images.shape.n;
      labels[i] = (i + number) % rig_.classes;
    }
    write(batch.picks, picks);
    write(batch.labels, labels);
    Floats targets(batch.targets ? batch.targets.elements() : 0);
    for (std::size_t i = 0; i < targets.size(); ++i) {
      targets[i] = static_cast<float>(random.below(i, 2));
    }
    write(batch.targets, targets);
    labels.resize(images.shape.n);
    write(batch.all_labels.slice(0, images.shape.n), labels);
    state_.write_record(batch.cursor, Cursor{.seed = number, .samples = rig_.config.batch});
    state_.write_record(batch.terms, BatchTerms{});
    fill(batch.lr, kRate / (1 + number));
  }

  Sketch change(const char* name, const Tensor& tensor, const Floats& before) const {
    Floats values = read(tensor);
    std::ranges::transform(values, before, values.begin(), std::minus{});
    return {name, values};
  }

  // Norms and biases count as one, since a few values may stray little by luck.
  std::vector<Sketch> training_results(const Start& start) const {
    const double loss = state_.read_record<StepState>(layout_.step).loss;
    std::vector<Sketch> all = {{"the loss", std::array{loss}}};
    const Floats gradients = read(layout_.gradients.slice(0, layout_.weights.elements()));
    for (const auto& [parameter, first, padded] : layout_.slots()) {
      if (parameter.role == Role::filter) {
        all.emplace_back("the gradient of " + parameter.name,
                         std::span(gradients).subspan(first, padded.elements()));
      }
    }
    all.emplace_back("the gradient of norms and biases",
                     std::span(gradients).subspan(layout_.filter_elements()));
    all.push_back(change("the update", layout_.weights, start.weights));
    all.push_back(change("the moving average", layout_.average, start.weights));
    all.push_back(change("the running statistics", layout_.running, start.running));
    return all;
  }

  std::vector<Sketch> evaluation_results() const {
    const Tensor& logits = layout_.logits;
    const std::vector<std::byte> bytes = state_.read_bytes(logits);
    return {{"the output", read_elements(logits.type, bytes.data(), logits.elements())}};
  }

  const ReplayRig& rig_;
  DeviceState& state_;
  const StateLayout& layout_;
};

}  // namespace

std::optional<std::string> find_replay_fault(const ReplayRig& rig, const Work& eager,
                                             const Work& replay) {
  Stepper stepper(rig);
  Start start(rig.layout);
  const std::vector<Sketch> expected = stepper.step(eager, start, 0);
  // What a replay keeps from the one before, or from its capture, then belongs to another batch.
  stepper.step(replay, start, 1);
  const std::vector<Sketch> got = stepper.step(replay, start, 0);
  const std::vector<Sketch> again = stepper.step(eager, start, 0);
  start.nudge(rig.config.precision == Precision::bf16 ? 0x1p-8F : 0x1p-10F);
  const std::vector<Sketch> nudged = stepper.step(eager, start, 0);

  const bool same_loss = got.front().sums == expected.front().sums;
  const Sketch nothing("", Floats());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double size = distance(expected[i], nothing);
    const double allowed = allowance(size, distance(nudged[i], expected[i]),
                                     distance(again[i], expected[i]), same_loss);
    const double error = distance(got[i], expected[i]);
    // A model that overflows even so is judged by the rest of its results.
    if (std::isfinite(allowed) && !(error <= allowed)) {
      return fmt::format("{} differs from an eager launch's by {:.2g} of its size",
                         expected[i].name, error / size);
    }
  }
  return std::nullopt;
}

}  // namespace convoy
