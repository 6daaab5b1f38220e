// The plain twin runs in fp32, on values that the compute type holds exactly. Otherwise it would
// round between its operations, and so cut off and pick other elements than the rewritten one.
#include "compiler/runtime/twins.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <numeric>

#include "base/elements.h"
#include "compiler/lower/programs.h"
#include "compiler/lower/rewrites.h"
#include "compiler/nodes/activation.h"
#include "compiler/nodes/convolution.h"
#include "compiler/plan/finishes.h"
#include "kernels/common/random.h"

namespace convoy {
namespace {

// The twins have their own data, and no use for the state's room for images.
StepConfig without_batch(StepConfig config) {
  config.batch = config.global_batch = 1;
  return config;
}

StateLayout with_master_filters(StateLayout state) {
  state.filters = state.weights.slice(0, state.filter_elements());
  state.filter_gradients = state.gradients.slice(0, state.filter_elements());
  return state;
}

}  // namespace

Twins::Twins(const Graph& block, const StepConfig& config, bool alone)
    : block_(block), config_(config), state_(block, without_batch(config)), image_(state_.bytes()) {
  fill_parameters();
  const Graph fused = rewritten(block, config);
  if (alone) {
    lower(fused, config, state_);
    return;
  }
  StepConfig plain_config = config;
  plain_config.precision = Precision::fp32;
  const std::vector<Tensor> plain = lower(block, plain_config, with_master_filters(state_));
  const std::vector<Tensor> ours = lower(fused, config, state_);
  for (std::size_t i = 0; i < plain.size(); ++i) {
    compare(kinds_[i], ours[i], plain[i]);
  }
}

std::optional<std::string> Twins::find_fault(Backend& backend, Executor& executor,
                                             const Timer& use) {
  const Allocation state = backend.allocate(image_.size(), Place::device);
  const Allocation arena = backend.allocate(executor.program().arena_bytes, Place::device);
  const Event done = backend.create_event();
  backend.copy(state.get(), image_.data(), image_.size(), Direction::upload, Lane::compute);
  backend.clear(arena.get(), executor.program().arena_bytes, Lane::compute);
  executor.bind(state.get(), arena.get());
  executor.run();
  backend.copy(image_.data(), state.get(), image_.size(), Direction::download, Lane::compute);
  backend.drain(Lane::compute, done);
  if (use) {
    use([&] { executor.run(); });
  }
  for (const Comparison& comparison : comparisons_) {
    if (auto fault = judge(comparison)) {
      return fault;
    }
  }
  return std::nullopt;
}

Tensor Twins::reserve(DType type, Shape shape) {
  const Tensor tensor{kStateBuffer, image_.size(), type, shape};
  image_.resize(round_up(tensor.end(), kAlignment));
  return tensor;
}

Tensor Twins::reserve_padded(Shape shape) {
  const int channels = std::exchange(shape.c, round_up(shape.c, kChannelGroup));
  Tensor tensor = reserve(DType::f32, shape);
  tensor.padding = shape.c - channels;
  return tensor;
}

void Twins::fill(const Tensor& tensor, const std::function<double(double)>& from_draw) {
  const kernels::Random random(0, kernels::Purpose::synthetic, tensor.offset);
  std::vector<double> values(tensor.elements());
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] =
        std::cmp_less(i % tensor.shape.c, tensor.channels()) ? from_draw(random.uniform(i)) : 0;
  }
  write_elements(tensor.type, values, &image_[tensor.offset]);
}

// A filter has four bits, and keeps the size of its input within a factor of two.
void Twins::fill_parameters() {
  for (const Slot& slot : state_.slots()) {
    const Parameter& parameter = slot.parameter;
    if (parameter.role != Role::filter) {
      const bool is_shift = parameter.name.ends_with(".bias");
      fill(state_.part(parameter.role == Role::statistic ? state_.running : state_.weights,
                       parameter.name),
           [&](double draw) { return is_shift ? draw - 0.5 : draw + 0.5; });
      continue;
    }
    Tensor master = state_.part(state_.weights, parameter.name);
    master.shape.n = parameter.shape.n;
    const double unit = std::exp2(-3 - std::floor(std::log2(parameter.shape.index(1, 0, 0)) / 2));
    fill(master, [&](double draw) { return unit * (2 * std::floor(16 * draw) - 15); });
    const Tensor copy = state_.part(state_.filters, parameter.name);
    write_elements(copy.type, read_elements(master.type, &image_[master.offset], master.elements()),
                   &image_[copy.offset]);
  }
}

// (a + b) * c, which vary by sample, row and column. The results have at most eight bits. The
// same node gets the same values in both twins.
Tensor Twins::noise_for(int node, DType type) {
  const Shape& shape = block_[node].shape;
  const Shape lines{config_.batch, shape.h, 1, shape.c};
  if (!factors_.contains(node)) {
    auto& [a, b, c] = factors_[node] = {reserve_padded({.n = config_.batch, .c = shape.c}),
                                        reserve_padded({.h = shape.h, .c = shape.c}),
                                        reserve_padded({.w = shape.w, .c = shape.c})};
    for (const Tensor& term : {a, b}) {
      fill(term, [](double draw) { return std::floor(15 * draw) - 7; });
    }
    fill(c, [](double draw) { return (2 * std::floor(16 * draw) - 15) / 64; });
  }
  const auto& [a, b, c] = factors_.at(node);
  const Tensor sums = program_.add_padded(DType::f32, lines);
  const Tensor noise = program_.add_padded(type, {lines.n, shape.h, shape.w, shape.c});
  program_.add("noise", Add{a, b, sums});
  program_.add("noise", Multiply{sums, c, noise});
  return noise;
}

// A few images of noise, shifted and mirrored, by the path that a batch takes.
Tensor Twins::images_for(const Graph& graph, const StepConfig& config) {
  constexpr int kImages = 3;
  const auto [n, h, w, c] = block_.image();
  if (!augment_.images) {
    augment_ = {reserve(DType::u8, {kImages, h, w, c}),
                reserve(DType::i32, record_shape<Pick, std::int32_t>(config.batch)),
                reserve(DType::f32, {.c = c}), reserve(DType::f32, {.c = c})};
    fill(augment_.images, [](double draw) { return std::floor(256 * draw); });
    fill(augment_.scale, [](double /*draw*/) { return 1.0 / 64; });
    fill(augment_.shift, [](double /*draw*/) { return -2.0; });
    for (int i = 0; i < config.batch; ++i) {
      const Pick pick{i % kImages, i % 5 - 2, i % 7 - 3, i % 2};
      std::memcpy(&image_[augment_.picks.offset + i * sizeof pick], &pick, sizeof pick);
    }
  }
  Augment augment = augment_;
  std::tie(augment.y, augment.patches) =
      input_for(graph, {config.batch, h, w, c}, config, program_);
  program_.add("noise", augment);
  return augment.y;
}

// Behind a filter the twins round differently, and a ReLU then cuts off other elements near zero.
// So their gradient is made small there.
Tensor Twins::output_gradient(DType type) {
  const Tensor noise = noise_for(block_.size() - 1, type);
  if (!before_relu_) {
    return noise;
  }
  Tensor product = program_.add_tensor(type, noise.shape);
  product.padding = noise.padding;
  program_.add("noise", Multiply{noise, before_relu_, product});
  return product;
}

// All that the block gives: its output, and in training the gradients and running statistics.
std::vector<Tensor> Twins::lower(const Graph& graph, const StepConfig& config,
                                 const StateLayout& state) {
  const DType type = compute_type(config.precision);
  const Pass pass{config, state, MicroBatch::of(config, 0), program_};
  const std::size_t begin = program_.instructions.size();
  Lowering lowering(graph, pass, config.trains ? Mode::training : Mode::evaluation);
  std::vector<int> inputs;
  for (int i = 0; i < block_.size(); ++i) {
    if (block_.is_image(i) && block_[i + 1].as<ConvNode>() != nullptr) {
      lowering.feed(i, images_for(graph, config));
    } else if (!block_[i].op) {
      lowering.feed(inputs.emplace_back(i), noise_for(i, type), config.trains);
    }
  }
  std::vector<Tensor> results = {lowering.forward()};
  kinds_ = {{"the output"}};
  if (!config.trains) {
    return results;
  }
  const bool is_plain = &graph == &block_;
  if (const Node& last = block_.nodes().back();
      is_plain && has_filters() && last.as<ReluNode>() != nullptr) {
    before_relu_ = lowering.result_of(last.inputs.front());
  }
  lowering.backward(output_gradient(type));
  if (!is_plain) {
    merge_finishes(program_, begin);
  }
  for (const int input : inputs) {
    results.push_back(lowering.gradient_of_input(input));
    kinds_.push_back({"the gradient of an input"});
  }
  for (const Slot& slot : state.slots()) {
    const Parameter& parameter = slot.parameter;
    const bool is_statistic = parameter.role == Role::statistic;
    const Tensor result =
        state.part(is_statistic ? state.pending : state.gradients_for(parameter), parameter.name);
    results.push_back(is_plain ? lowering.like(result) : result);
    if (is_plain) {  // the other twin writes to the same place
      program_.add("copy", Blend{result, results.back()});
    }
    kinds_.push_back(
        {is_statistic ? parameter.name : "the gradient of " + parameter.name, is_statistic});
  }
  return results;
}

void Twins::compare(const Kind& kind, const Tensor& ours, const Tensor& plain) {
  const Shape& shape = plain.shape;
  const Shape by_channel{.c = plain.channels()};
  const Tensor negated = program_.add_padded(DType::f32, {shape.n, shape.h, shape.w, by_channel.c});
  const Tensor error = program_.add_padded(DType::f32, {shape.n, shape.h, shape.w, by_channel.c});
  const auto rows = static_cast<double>(config_.batch * block_.image().rows());
  // A parameter's gradient sums the roundings of all rows, and may itself be near zero. Those
  // of a folded filter are alike in every row, so they add up to more.
  const bool is_sum = shape.rows() == 1 && !kind.is_statistic;
  comparisons_.push_back({kind.name, reserve_padded(by_channel), reserve_padded(by_channel),
                          kind.is_statistic ? 1
                          : is_sum          ? 4 * rows
                                            : rows,
                          is_sum && has_filters() ? 4.0 : 1.0});
  program_.add("compare", Scale{plain, {}, negated, -1});
  program_.add("compare", Add{ours, negated, error});
  program_.add("compare", SumProducts{error, error, comparisons_.back().error});
  program_.add("compare", SumProducts{plain, plain, comparisons_.back().plain});
}

// The data is of about size 1. A filter mixes channels, and with them their roundings, so there
// each is also judged by the mean of all. These comparisons are false for NaN.
std::optional<std::string> Twins::judge(const Comparison& comparison) const {
  const DType type = compute_type(config_.precision);
  const bool has_ten_bits =
      type == DType::f16 || (has_filters() && config_.precision == Precision::tf32);
  const double allowed = comparison.leeway * (type == DType::bf16 ? 0x1p-6
                                              : has_ten_bits      ? 0x1p-9
                                                                  : 1e-4);
  const auto read = [&](const Tensor& sums) {
    return read_elements(sums.type, &image_[sums.offset], sums.channels());
  };
  const std::vector<double> errors = read(comparison.error);
  const std::vector<double> sizes = read(comparison.plain);
  const double mean = std::reduce(sizes.begin(), sizes.end()) / static_cast<double>(sizes.size());
  const double floor = comparison.floor + (has_filters() ? mean : 0);
  for (std::size_t c = 0; c < errors.size(); ++c) {
    if (!(errors[c] <= allowed * allowed * (sizes[c] + floor))) {
      return fmt::format("channel {} of {} is off by {:.3g}, where its norm is {:.3g}", c,
                         comparison.what, std::sqrt(errors[c]), std::sqrt(sizes[c]));
    }
  }
  return std::nullopt;
}

}  // namespace convoy
