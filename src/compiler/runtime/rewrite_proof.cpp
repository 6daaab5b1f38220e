// One program holds both twins. It makes their data on the device, from small tensors that are
// broadcast, and sums their differences there, so a proof at the real shapes moves little.
//
// The plain twin runs in fp32, on values that the compute type holds exactly. Otherwise it would
// round between its operations, and so cut off and pick other elements than the rewritten one.
#include "compiler/runtime/rewrite_proof.h"

#include <fmt/format.h>

#include <cmath>

#include "base/elements.h"
#include "compiler/lower/rewrites.h"
#include "compiler/plan/lowering.h"
#include "compiler/runtime/executor.h"
#include "kernels/common/random.h"

namespace convoy {
namespace {

constexpr int kFewestRows = 64;  // of the data, for steady statistics

using Timer = std::function<void(const Work&)>;

// A tensor of both twins, by the sums of squares of each channel.
struct Comparison {
  std::string what;
  Tensor error, plain;
  double floor;  // what counts as a large sum of squares, even where the plain one is small
};

// The twins have their own data, and no use for the state's room for images.
StepConfig without_batch(StepConfig config) {
  config.batch = config.global_batch = 1;
  return config;
}

class Twins {
 public:
  // Or else with one of the two alone, in the compute type, for timing.
  Twins(const Graph& block, const StepConfig& config, bool alone)
      : block_(block),
        config_(config),
        state_(block, without_batch(config)),
        image_(state_.bytes()) {
    for (const Slot& slot : state_.slots()) {
      const bool is_statistic = slot.parameter.role == Role::statistic;
      const bool is_shift = slot.parameter.name.ends_with(".bias");
      fill(state_.part(is_statistic ? state_.running : state_.weights, slot.parameter.name),
           [&](double draw) { return is_shift ? draw - 0.5 : draw + 0.5; });
    }
    const Graph fused = rewritten(block, config);
    if (alone) {
      lower(fused, config);
      return;
    }
    StepConfig plain_config = config;
    plain_config.precision = Precision::fp32;
    const std::vector<Tensor> plain = lower(block, plain_config);
    const std::vector<Tensor> ours = lower(fused, config);
    for (std::size_t i = 0; i < plain.size(); ++i) {
      compare(names_[i], ours[i], plain[i]);
    }
  }

  std::size_t state_bytes() const { return image_.size(); }
  const Program& program() const { return program_; }

  // Runs the program once, and lets `use` run it again.
  std::optional<std::string> find_fault(Backend& backend, Executor& executor, const Timer& use) {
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

 private:
  Tensor reserve(Shape shape) {
    const int channels = std::exchange(shape.c, round_up(shape.c, kChannelGroup));
    const Tensor tensor{kStateBuffer, image_.size(), DType::f32, shape, shape.c - channels};
    image_.resize(round_up(tensor.end(), kAlignment));
    return tensor;
  }

  void fill(const Tensor& tensor, const std::function<double(double)>& from_draw) {
    const kernels::Random random(0, kernels::Purpose::synthetic, tensor.offset);
    std::vector<double> values(tensor.elements());
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] =
          std::cmp_less(i % tensor.shape.c, tensor.channels()) ? from_draw(random.uniform(i)) : 0;
    }
    write_elements(tensor.type, values, &image_[tensor.offset]);
  }

  // (a + b) * c, which vary by sample, row and column. The results have at most eight bits. The
  // same node gets the same values in both twins.
  Tensor noise_for(int node, DType type) {
    const Shape& shape = block_[node].shape;
    const Shape lines{config_.batch, shape.h, 1, shape.c};
    if (!factors_.contains(node)) {
      auto& [a, b, c] = factors_[node] = {reserve({.n = config_.batch, .c = shape.c}),
                                          reserve({.h = shape.h, .c = shape.c}),
                                          reserve({.w = shape.w, .c = shape.c})};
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

  // All that the block gives: its output, and in training the gradients.
  std::vector<Tensor> lower(const Graph& graph, const StepConfig& config) {
    const DType type = compute_type(config.precision);
    const Pass pass{config, state_, MicroBatch::of(config, 0), program_};
    Lowering lowering(graph, pass, config.trains ? Mode::training : Mode::evaluation);
    std::vector<int> inputs;
    for (int i = 0; i < block_.size(); ++i) {
      if (!block_[i].op) {
        lowering.feed(inputs.emplace_back(i), noise_for(i, type), config.trains);
      }
    }
    std::vector<Tensor> results = {lowering.forward()};
    names_ = {"the output"};
    if (!config.trains) {
      return results;
    }
    lowering.backward(noise_for(block_.size() - 1, type));
    for (const int input : inputs) {
      results.push_back(lowering.gradient_of_input(input));
      names_.emplace_back("the gradient of an input");
    }
    for (const Slot& slot : state_.slots()) {
      if (slot.parameter.role == Role::vector) {
        const Tensor gradient = state_.part(state_.gradients, slot.parameter.name);
        program_.add("copy", Blend{gradient, results.emplace_back(lowering.like(gradient))});
        names_.push_back("the gradient of " + slot.parameter.name);
      }
    }
    return results;
  }

  void compare(const std::string& what, const Tensor& ours, const Tensor& plain) {
    const Shape& shape = plain.shape;
    const Shape by_channel{.c = plain.channels()};
    const Tensor negated =
        program_.add_padded(DType::f32, {shape.n, shape.h, shape.w, by_channel.c});
    const Tensor error = program_.add_padded(DType::f32, {shape.n, shape.h, shape.w, by_channel.c});
    const auto rows = static_cast<double>(config_.batch * block_.image().rows());
    // A parameter's gradient sums the roundings of all rows, and may itself be near zero.
    comparisons_.push_back(
        {what, reserve(by_channel), reserve(by_channel), shape.rows() > 1 ? rows : 4 * rows});
    program_.add("compare", Scale{plain, {}, negated, -1});
    program_.add("compare", Add{ours, negated, error});
    program_.add("compare", SumProducts{error, error, comparisons_.back().error});
    program_.add("compare", SumProducts{plain, plain, comparisons_.back().plain});
  }

  // The data is of about size 1. These comparisons are false for NaN.
  std::optional<std::string> judge(const Comparison& comparison) const {
    const DType type = compute_type(config_.precision);
    const double allowed = type == DType::bf16 ? 0x1p-6 : type == DType::f16 ? 0x1p-9 : 1e-4;
    const auto read = [&](const Tensor& sums) {
      return read_elements(sums.type, &image_[sums.offset], sums.channels());
    };
    const std::vector<double> errors = read(comparison.error);
    const std::vector<double> sizes = read(comparison.plain);
    for (std::size_t c = 0; c < errors.size(); ++c) {
      if (!(errors[c] <= allowed * allowed * (sizes[c] + comparison.floor))) {
        return fmt::format("channel {} of {} is off by {:.3g}, where its norm is {:.3g}", c,
                           comparison.what, std::sqrt(errors[c]), std::sqrt(sizes[c]));
      }
    }
    return std::nullopt;
  }

  const Graph& block_;
  const StepConfig& config_;
  StateLayout state_;
  std::vector<std::byte> image_;  // of the state, and of what is reserved behind it
  Program program_;
  std::map<int, std::array<Tensor, 3>> factors_;
  std::vector<std::string> names_;
  std::vector<Comparison> comparisons_;
};

// With a smaller batch if the two twins do not fit.
StepConfig fitted(Backend& backend, const Graph& block, StepConfig config) {
  for (;; config.global_batch = config.batch /= 2) {
    const Twins twins(block, config, false);
    const Executor executor(backend, twins.program());
    if (config.batch < 4 ||
        twins.state_bytes() + executor.program().arena_bytes <= backend.free_bytes()) {
      return config;
    }
  }
}

std::optional<std::string> run_block(Backend& backend, const Graph& block, const StepConfig& config,
                                     const Timer& use = {}) {
  Twins twins(block, config, static_cast<bool>(use));
  Executor executor(backend, twins.program());
  return twins.find_fault(backend, executor, use);
}

}  // namespace

std::vector<RewriteProof> rewrite_proofs(Backend& backend, const Graph& network,
                                         const StepConfig& config) {
  std::map<std::string, RewriteProof> by_block;
  const std::vector<RewriteSite> sites = rewrite_sites(network, config);
  for (const RewriteSite& site : sites) {
    const Graph& block = site.block;
    const int batch =
        std::max(MicroBatch::of(config, 0).count,
                 static_cast<int>(ceil_div<std::int64_t>(kFewestRows, block.image().rows())));
    const StepConfig alone{.batch = batch,
                           .global_batch = batch,
                           .precision = config.precision,
                           .barred_rewrites = config.barred_rewrites,
                           .trains = config.trains};
    std::string key = fmt::format("{} of {} {}", config.trains ? "training" : "evaluation", batch,
                                  name_of(config.precision));
    for (const Node& node : block.nodes()) {
      key += fmt::format(", {}{}", node.settings, describe_map(node.shape));
    }
    RewriteProof proof{site.rewrite, block.nodes().back().label, key, [&backend, block, alone] {
                         return run_block(backend, block, fitted(backend, block, alone));
                       }};
    const auto weight = [&](const RewriteSite& other) {
      return other.rewrite == site.rewrite ? other.block.image().elements() : 0;
    };
    // The largest block takes most of the time.
    if (site.raced && &site == &*std::ranges::max_element(sites, {}, weight)) {
      proof.with_block = [&backend, site, alone](bool rewritten, const Timer& use) {
        StepConfig own = fitted(backend, site.block, alone);
        if (!rewritten) {
          own.barred_rewrites.insert(site.rewrite);
        }
        run_block(backend, site.block, own, use);
      };
    }
    by_block.try_emplace(key, std::move(proof));
  }
  std::vector<RewriteProof> proofs;
  proofs.reserve(by_block.size());
  for (auto& [key, proof] : by_block) {
    proofs.push_back(std::move(proof));
  }
  return proofs;
}

}  // namespace convoy
