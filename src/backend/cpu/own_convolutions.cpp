#include "backend/cpu/own_convolutions.h"

#include <fmt/format.h>

#include "kernels/conv/convolution.h"
#include "kernels/cpu/parallel.h"

namespace convoy {
namespace {

namespace conv = kernels::conv;

// Copying windows together pays only where they are long, or where oneDNN's code is weak.
bool beats_onednn(const conv::Problem& problem) {
  constexpr int kManyChannels = 64;
  if (getenv("OWN")) return true;
  if (conv::best_tile(problem) > 0 || conv::is_plain_product(problem)) {
    return true;
  }
  return problem.w.c >= kManyChannels && (problem.pass == ConvPass::wgrad || problem.w.h == 1);
}

}  // namespace

std::optional<Kernel> prepare_own_convolution(const ConvProblem& problem, const Tensor& sums) {
  const conv::Problem shapes{problem.pass,      problem.x.shape,         problem.w.shape,
                             problem.y.shape,   problem.geometry.stride, problem.geometry.pad,
                             problem.accumulate};
  if (!conv::is_supported(shapes) || !beats_onednn(shapes) || getenv("DNNL")) {
    return std::nullopt;
  }
  const conv::Plan plan =
      conv::make_plan(shapes, conv::best_tile(shapes), kernels::cpu::thread_count());
  return Kernel{
      [=](const Launch& launch) {
        conv::run(plan, {launch.at<float>(problem.x), launch.at<float>(problem.w),
                         launch.at<float>(problem.y), launch.at<double>(sums), launch.scratch});
      },
      plan.scratch_bytes(), plan.tile > 0 ? fmt::format("winograd {0}x{0}", plan.tile) : "direct"};
}

}  // namespace convoy
