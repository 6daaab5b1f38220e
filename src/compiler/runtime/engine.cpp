#include "compiler/runtime/engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/elements.h"
#include "base/error.h"
#include "compiler/lower/folds.h"
#include "compiler/lower/programs.h"
#include "compiler/plan/verify.h"
#include "compiler/runtime/host_state.h"
#include "compiler/runtime/replay_proof.h"

namespace convoy {
namespace {

// Where one of the batch's tensors lies in a host copy of what is sent; empty if it is not sent.
template <class T>
std::span<T> host_part(std::byte* host, const BatchTensors& batch, const Tensor& tensor) {
  if (!tensor.overlaps(batch.sent)) {
    return {};
  }
  return {reinterpret_cast<T*>(host + (tensor.offset - batch.sent.offset)),
          tensor.bytes() / sizeof(T)};
}

std::size_t result_bytes(const StateLayout& layout) {
  return layout.clock.end() - layout.step.offset;
}

std::deque<Executor> prepared(Backend& backend, std::vector<Program> programs) {
  std::deque<Executor> executors;
  for (Program& program : programs) {
    executors.emplace_back(backend, std::move(program));
  }
  return executors;
}

}  // namespace

Engine::Engine(Backend& backend, StepPlan plan, int slots)
    : backend_(backend),
      config_(std::move(plan.config)),
      classes_(plan.network.classes()),
      steps_in_flight_(backend.traits().steps_in_flight),
      folds_(describe_folds(plan.network, config_)),
      layout_(std::move(plan.layout)),
      images_{plan.network.image()},
      training_(prepared(backend, std::move(plan.training))),
      evaluation_(backend, std::move(plan.evaluation)),
      refresh_(backend, refresh_program(layout_)),
      arena_(backend.allocate(arena_bytes(), Place::device)),
      state_(backend, layout_),
      staging_(backend.allocate(layout_.batch.sent.bytes(), Place::device)),
      staged_(backend.create_event()),
      unstaged_(backend.create_event()) {
  images_.insert(images_.end(), config_.other_images.begin(), config_.other_images.end());
  for (Executor& step : training_) {
    step.bind(state_.base(), arena_.get());
    step.keep_time(reinterpret_cast<StepClock*>(state_.address(layout_.clock)));
  }
  evaluation_.bind(state_.base(), arena_.get());
  refresh_.bind(state_.base(), arena_.get());
  for (int i = 0; i < slots; ++i) {
    add_slot();
  }
}

std::size_t Engine::arena_bytes() const {
  std::size_t bytes = std::max(evaluation_.program().arena_bytes, refresh_.program().arena_bytes);
  for (const Executor& step : training_) {
    bytes = std::max(bytes, step.program().arena_bytes);
  }
  return bytes;
}

std::string Engine::collective_signature() const {
  std::string all;
  for (const Executor& step : training_) {
    all += convoy::collective_signature(step.program());
  }
  return all;
}

std::size_t Engine::device_bytes() const {
  return arena_bytes() + layout_.bytes() + layout_.batch.sent.bytes();
}

FastPaths Engine::fast_paths() const {
  FastPaths paths = backend_.fast_paths();
  const Executor& step = training_.front();
  const std::vector<Instruction>& all = step.program().instructions;
  int norms = 0;
  int fused = 0;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const bool forward = std::string_view(all[i].phase) == "forward";  // and not recomputed
    const Op& op = all[i].op;
    norms +=
        forward && (std::holds_alternative<BnStats>(op) || std::holds_alternative<ConvStats>(op))
            ? 1
            : 0;
    fused += forward && step.kernel(i).fused ? 1 : 0;
  }
  if (norms > 0) {
    const int passes = config_.micro_batches;
    paths.kept.push_back(
        fmt::format("{} of {} norms have their statistics fused into a convolution", fused / passes,
                    norms / passes));
  }
  if (config_.folding != Folding::none && config_.fusion != Fusion::none) {
    paths.kept.insert(paths.kept.end(), folds_.begin(), folds_.end());
  }
  if (backend_.traits().captures) {
    const auto graphs = std::ranges::count_if(training_, &Executor::is_captured);
    paths.kept.push_back(
        graphs == 0 ? "a step's kernels are launched one by one"
                    : fmt::format("a step is one CUDA graph{}, proved against eager launch",
                                  training_.size() > 1 ? fmt::format(" at {} of its {} sizes",
                                                                     graphs, training_.size())
                                                       : ""));
  }
  return paths;
}

void Engine::add_slot() {
  const BatchTensors& batch = layout_.batch;
  slots_.push_back({backend_.allocate(batch.sent.bytes(), Place::host),
                    backend_.allocate(result_bytes(layout_), Place::host),
                    backend_.allocate(layout_.outputs.bytes(), Place::host),
                    backend_.create_event()});
  std::byte* host = slots_.back().batch.get();
  std::memset(host, 0, batch.sent.bytes());
  batches_.push_back({host_part<std::uint8_t>(host, batch, batch.room),
                      host_part<std::int32_t>(host, batch, batch.labels),
                      host_part<Pick>(host, batch, batch.picks),
                      host_part<Cursor>(host, batch, batch.cursor).data(),
                      host_part<BatchTerms>(host, batch, batch.terms).data(),
                      host_part<Box>(host, batch, batch.erased),
                      host_part<float>(host, batch, batch.targets)});
  *batches_.back().terms = {};
}

std::vector<std::byte> Engine::initial_state(const NamedTensors& weights) const {
  std::vector<std::byte> bytes(layout_.saved_bytes());
  HostState host(layout_, bytes.data());
  host.set_weights(weights);
  host.set_averages(weights);
  host.step() = {.loss_scale = config_.scaling.dynamic ? config_.scaling.initial : 1};
  return bytes;
}

// Libraries load modules and connect to peers on first use, which capture forbids. Warming up and
// proving come before the state is loaded, which leaves nothing to restore.
void Engine::capture(Executor& executor, const Shape& image, const std::string& subject) {
  if (executor.program().instructions.empty()) {
    return;
  }
  state_.clear();
  state_.write_record(layout_.batch.cursor, Cursor{.samples = config_.batch});
  executor.run();
  state_.finish();
  const Work ready = [&] {
    backend_.clear(arena_.get(), arena_bytes(), Lane::compute);
    refresh_.run();
  };
  executor.capture(subject, [&](const Work& replay) {
    return find_replay_fault(
        {state_, layout_, config_, classes_, &executor != &evaluation_,
         layout_.batch.images_of(image), ready},
        [&] { executor.launch_all(); }, replay);
  });
}

void Engine::start(std::vector<std::byte> host, const Normalisation& normalisation) {
  if (config_.capture) {
    for (std::size_t i = 0; i < images_.size(); ++i) {
      const Shape& image = images_[i];
      capture(training_[i], image,
              images_.size() == 1 ? "the training step"
                                  : fmt::format("the training step at {}x{}", image.h, image.w));
    }
    capture(evaluation_, layout_.batch.evaluation_images.shape, "evaluation");
  }
  // The host's copy goes before the rest is touched, or a start would take more memory than a step.
  state_.copy_from_host(std::exchange(host, {}).data());
  state_.clear(layout_.saved_bytes());
  refresh_.run();

  std::vector<double> scale;
  std::vector<double> shift;
  for (std::size_t c = 0; c < normalisation.mean.size(); ++c) {
    scale.push_back(1 / (255 * normalisation.std.at(c)));
    shift.push_back(-normalisation.mean[c] / normalisation.std[c]);
  }
  state_.write_values(layout_.pixel_scale, scale);
  state_.write_values(layout_.pixel_shift, shift);
  state_.write_values(layout_.class_weights, config_.class_weights);
}

void Engine::train_on(const Shape& image) {
  const auto found = std::ranges::find(images_, image);
  if (found == images_.end()) {
    throw Error("train_on: there is no program for images of {}", describe_map(image));
  }
  size_ = found - images_.begin();
}

void Engine::train(int slot, double lr) {
  host_part<double>(slots_[slot].batch.get(), layout_.batch, layout_.batch.lr)[0] = lr;
  const ScopedRange range(backend_, "train");
  run(training(), layout_.batch.images_of(images_[size_]), slot);
}

void Engine::evaluate(int slot) {
  const ScopedRange range(backend_, "evaluate");
  run(evaluation_, layout_.batch.evaluation_images, slot);
}

// The vote is summed with the gradients, and nothing ever clears it.
void Engine::vote_to_stop() { state_.write_values(layout_.stop_votes, std::vector{1.0}); }

// A captured program reads its batch from a fixed address. So the upload goes to a staging buffer,
// beside the previous step, and only a copy within the device precedes the step itself.
void Engine::run(Executor& executor, const Tensor& images, int slot) {
  const BatchSlot& host = slots_[slot];
  const bool evaluating = &executor == &evaluation_;
  const Tensor& batch = layout_.batch.sent;
  const std::size_t bytes = std::min(batch.end(), images.end()) - batch.offset;
  backend_.await(unstaged_, Lane::transfer);
  backend_.copy(staging_.get(), host.batch.get(), bytes, Direction::upload, Lane::transfer);
  backend_.signal(staged_, Lane::transfer);

  backend_.await(staged_, Lane::compute);
  backend_.copy(state_.address(batch), staging_.get(), bytes, Direction::within_device,
                Lane::compute);
  backend_.signal(unstaged_, Lane::compute);
  executor.run();
  backend_.copy(host.result.get(), state_.address(layout_.step), result_bytes(layout_),
                Direction::download, Lane::compute);
  if (evaluating) {
    backend_.copy(host.outputs.get(), state_.address(layout_.outputs), layout_.outputs.bytes(),
                  Direction::download, Lane::compute);
  }
  backend_.signal(host.done, Lane::compute);
}

StepState Engine::collect(int slot) {
  const ScopedRange range(backend_, "wait");
  backend_.wait(slots_[slot].done);
  return *reinterpret_cast<const StepState*>(slots_[slot].result.get());
}

StepClock Engine::clock(int slot) const {
  return *reinterpret_cast<const StepClock*>(slots_[slot].result.get() +
                                             (layout_.clock.offset - layout_.step.offset));
}

std::vector<double> Engine::output(int slot, const Tensor& tensor, int position) const {
  const Tensor own = tensor.samples(position, 1);
  return read_elements(own.type, slots_[slot].outputs.get() + (own.offset - layout_.outputs.offset),
                       own.elements());
}

}  // namespace convoy
