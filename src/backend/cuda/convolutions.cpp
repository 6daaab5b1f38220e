#include "backend/cuda/convolutions.h"

#include <limits>

#include "backend/cuda/cudnn_kernel.h"
#include "backend/cuda/fusion_proof.h"
#include "backend/cuda/own_kernel.h"

namespace convoy::cuda {
namespace {

constexpr std::size_t kPlansToTime = 10;
constexpr std::size_t kFusedPlansToTime = 2;  // each may have to be compiled
constexpr double kNoBar = std::numeric_limits<double>::infinity();
constexpr const char* kNotFused = "apart";

cudnnHandle_t create_handle() {
  cudnnHandle_t handle = nullptr;
  check(cudnnCreate(&handle), "cudnnCreate");
  return handle;
}

std::string device_and_versions(const Gpu& gpu) {
  return fmt::format("{} {}sm cudnn{} cuda{}", gpu.name, gpu.multiprocessors, cudnnGetVersion(),
                     CUDART_VERSION);
}

// The plan whose kernel is the fastest of those that beat `bar` seconds and pass `is_right`.
std::optional<ConvPlan> race(const std::vector<ConvPlan>& plans,
                             const std::function<Kernel(const ConvPlan&)>& make_kernel,
                             Testbed& testbed, double bar,
                             const std::function<bool(const Kernel&)>& is_right) {
  std::optional<ConvPlan> winner;
  for (const ConvPlan& plan : plans) {
    const Kernel kernel = make_kernel(plan);
    if (const double seconds = testbed.seconds(kernel, bar); seconds < bar && is_right(kernel)) {
      bar = seconds;
      winner = plan;
    }
  }
  return winner;
}

}  // namespace

Convolutions::Convolutions(cudaStream_t stream, const Gpu& gpu, const CudaOptions& options,
                           bool writes_cache)
    : stream_(stream),
      deterministic_(options.deterministic),
      handle_(create_handle()),
      cache_(options.engine_cache, device_and_versions(gpu), writes_cache) {
  check(cudnnSetStream(handle_.get(), stream), "cudnnSetStream");
}

Kernel Convolutions::prepare(const ConvProblem& problem) {
  const std::string signature = signature_of(problem);
  if (!plans_.contains(signature)) {
    plans_.emplace(signature, choose(problem, signature));
  }
  return kernel(plans_.at(signature), problem);
}

Kernel Convolutions::prepare(const ConvStats& op) {
  const ConvProblem problem = problem_of(op.conv);
  const std::string signature = signature_of(problem) + " with statistics";
  if (!fused_plans_.contains(signature)) {
    fused_plans_.emplace(signature, choose_fused(op, signature));
  }
  const std::optional<ConvPlan>& plan = fused_plans_.at(signature);
  return plan ? kernel(*plan, problem, op.sums) : apart(op);
}

Kernel Convolutions::kernel(const ConvPlan& plan, const ConvProblem& problem,
                            const Tensor& sums) const {
  return cudnn_kernel(plan, problem, sums, handle_.get(), stream_);
}

Kernel Convolutions::apart(const ConvStats& op) {
  return in_sequence(prepare(problem_of(op.conv)), own_kernel(op.statistics(), stream_));
}

std::optional<ConvPlan> Convolutions::first_plan(const ConvProblem& problem,
                                                 const PlanRequest& request) const {
  const std::vector<ConvPlan> plans = list_plans(problem, {handle_.get()}, request);
  return plans.empty() ? std::nullopt : std::optional(plans.front());
}

ConvPlan Convolutions::choose(const ConvProblem& problem, const std::string& signature) {
  std::optional<ConvPlan> plan;
  if (deterministic_) {
    plan = first_plan(problem, {.deterministic = true});
  } else if (const std::string known = cache_.find(signature); !known.empty()) {
    plan = first_plan(problem, {.name = known});
  }
  if (!plan && !deterministic_) {
    plan = fastest(problem);
    if (plan) {
      cache_.remember(signature, plan->name);
    }
  }
  if (!plan) {
    throw InputError(
        "cuDNN has no working engine for the convolution {}; lower the batch size, or try another "
        "--precision",
        signature);
  }
  return *plan;
}

std::optional<ConvPlan> Convolutions::choose_fused(const ConvStats& op,
                                                   const std::string& signature) {
  const std::string known = cache_.find(signature);
  if (deterministic_ || !is_16_bit(op.conv.y.type) || known == kNotFused) {
    return std::nullopt;
  }
  if (!known.empty()) {
    if (auto plan = first_plan(problem_of(op.conv), {.statistics = true, .name = known})) {
      return plan;
    }
  }
  std::optional<ConvPlan> plan = fastest_fused(op);
  cache_.remember(signature, plan ? plan->name : kNotFused);
  return plan;
}

std::optional<ConvPlan> Convolutions::fastest(ConvProblem problem) {
  const std::vector<ConvPlan> plans = list_plans(problem, {handle_.get()}, {.most = kPlansToTime});
  Testbed testbed({&problem.x, &problem.w, &problem.y}, stream_);
  return race(
      plans, [&](const ConvPlan& plan) { return kernel(plan, problem); }, testbed, kNoBar,
      [](const Kernel& /*kernel*/) { return true; });
}

std::optional<ConvPlan> Convolutions::fastest_fused(ConvStats op) {
  const std::vector<ConvPlan> plans = list_plans(problem_of(op.conv), {handle_.get()},
                                                 {.most = kFusedPlansToTime, .statistics = true});
  if (plans.empty()) {
    return std::nullopt;
  }
  apart(op);  // times the plain convolution now, before this testbed takes memory
  Testbed testbed({&op.conv.x, &op.conv.w, &op.conv.y, &op.sums}, stream_);
  const Kernel trusted = apart(op);
  const Kernel statistics = own_kernel(op.statistics(), stream_);
  return race(
      plans, [&](const ConvPlan& plan) { return kernel(plan, problem_of(op.conv), op.sums); },
      testbed, testbed.seconds(trusted, kNoBar),
      [&](const Kernel& fused) {
        return fusion_is_right(op, fused, trusted, statistics, testbed);
      });
}

}  // namespace convoy::cuda
