// Depthwise convolutions of any window.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/conv/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/conv/ring-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::conv::HWY_NAMESPACE {
namespace {

template <int kRun, class T, Ending kEnding>
HWY_NOINLINE HWY_FLATTEN void filter_channels(const TargetLine line, const float* filter,
                                              const Problem& p, const Tensor& target) {
  write_line<kRun, T, kEnding>(
      line, p, target, [&](int pixel, const Column& column, Floats* sums) HWY_ATTR {
        line.for_each_tap(
            pixel, column, [&](const float* sources, std::int64_t at, auto taps) HWY_ATTR {
              add_taps<kRun, false>(taps, sources, filter + at, line.weight_step, sums,
                                    [](const float* x) HWY_ATTR { return load(x); });
            });
      });
}

template <int kRun, class T>
HWY_NOINLINE HWY_FLATTEN void correlate_channels(const TargetLine line, const Tensor& dy,
                                                 float* sums) {
  correlate_line<kRun, T>(line, dy, sums, 1, [](const float* x) HWY_ATTR { return load(x); });
}

// Calls visit(place in w, its float in the part's filter).
void for_each_weight(const Part& part, auto visit) {
  const std::int64_t taps = part.problem.window.taps();
  for (int c = 0; c < part.problem.x.shape.c; ++c) {
    for (int tap = 0; tap < taps; ++tap) {
      visit(c * taps + tap, part.filter[(c / kLanes * taps + tap) * kLanes + c % kLanes]);
    }
  }
}

}  // namespace

void depthwise_part(const Plan& plan, const Part& part) {
  const Problem& p = part.problem;
  Lines lines(plan, part);
  if (p.pass == ConvPass::wgrad) {
    lines.learn([&](const TargetLine& line, float* sums) {
      with_element_type(p.y.type, [&]<class T>(T) {
        (line.prefers_seven() ? correlate_channels<7, T>
                              : correlate_channels<kLongestRun, T>)(line, p.y, sums);
      });
    });
    for_each_weight(part,
                    [&](std::int64_t at, float sum) { write_float(sum, p.w.type, p.w.data, at); });
    return;
  }
  if (!part.same_panels) {
    std::fill_n(part.filter, lines.columns().floats(), 0.0F);
    for_each_weight(
        part, [&](std::int64_t at, float& weight) { weight = read_float(p.w.type, p.w.data, at); });
  }
  const Tensor target = Lattice::of(p).target;
  lines.for_each([&](const TargetLine& line, std::int64_t /*index*/) {
    with_ending(p, [&]<class T, Ending kEnding>() {
      (line.prefers_seven()
           ? filter_channels<7, T, kEnding>
           : filter_channels<kLongestRun, T, kEnding>)(line, part.filter, p, target);
    });
  });
  hwy::FlushStream();
}

}  // namespace convoy::kernels::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::conv {

HWY_EXPORT(depthwise_part);

void run_depthwise(const Plan& plan, const Part& part) {
  HWY_DYNAMIC_DISPATCH(depthwise_part)(plan, part);
}

}  // namespace convoy::kernels::conv
#endif
