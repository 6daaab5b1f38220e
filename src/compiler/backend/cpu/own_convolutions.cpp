#include "compiler/backend/cpu/own_convolutions.h"

#include <fmt/format.h>

#include "compiler/backend/cpu/onednn.h"
#include "kernels/cpu/conv/convolution.h"
#include "kernels/cpu/parallel.h"

namespace convoy {
namespace {

namespace conv = kernels::conv;

// Copying windows together pays only where they are long, or where oneDNN's code is weak.
bool beats_onednn(const conv::Problem& problem) {
  constexpr int kManyChannels = 64;
  constexpr int kLongWindow = 128;
  const Shape& w = problem.w;
  const bool wgrad = problem.pass == ConvPass::wgrad;
  if (conv::best_tile(problem) > 0 || conv::is_plain_product(problem)) {
    return true;
  }
  if (OneDnn::has_avx512()) {
    return w.c >= kManyChannels && (wgrad || w.h == 1);
  }
  return w.c >= kManyChannels || (wgrad && w.h * w.w * w.c >= kLongWindow);
}

}  // namespace

std::optional<Kernel> prepare_own_convolution(const ConvProblem& problem, const Tensor& sums) {
  const Window& window = problem.geometry.window;
  const int stride = window.rows.stride;
  const int pad = window.rows.before;
  const conv::Problem shapes{problem.pass,      problem.x.shape, problem.w.shape,
                             problem.y.shape,   stride,          pad,
                             problem.accumulate};
  if (window != Window::of(shapes.w.h, shapes.w.w, stride, pad) || !conv::is_supported(shapes) ||
      !beats_onednn(shapes)) {
    return std::nullopt;
  }
  const conv::Plan plan =
      conv::make_plan(shapes, conv::best_tile(shapes), kernels::cpu::thread_count());
  return Kernel{
      [=](const Launch& launch) {
        conv::run(plan, {launch.at<float>(problem.x), launch.at<float>(problem.w),
                         launch.at<float>(problem.y), launch.at<double>(sums), launch.scratch});
      },
      plan.scratch_bytes(), plan.tile > 0 ? fmt::format("winograd {0}x{0}", plan.tile) : "direct",
      static_cast<bool>(sums)};
}

}  // namespace convoy
