// Convolutions whose groups are too narrow to pay for copying windows together or transforming
// them.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/conv/grouped.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/conv/ring-inl.h"
#include "kernels/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::conv::HWY_NAMESPACE {
namespace {

// Odd words have sums of their own, or there would be too few to hide the instructions' latency.
template <int kRun, class T, Ending kEnding, bool kPairs>
HWY_NOINLINE HWY_FLATTEN void filter_groups(const TargetLine line, const float* filter,
                                            const Problem& p, const Tensor& target) {
  constexpr int kTogether = kLanes == 16 ? 2 : 1;
  write_line<kRun, T, kEnding>(
      line, p, target, [&](int pixel, const Column& column, Floats* sums) HWY_ATTR {
        Floats odd[kRun];
#pragma GCC unroll 8
        for (int i = 0; i < kRun; ++i) {
          odd[i] = splat(0);
        }
        line.for_each_tap(
            pixel, column, [&](const float* sources, std::int64_t at, auto taps) HWY_ATTR {
              const float* weights = filter + at;
              for (int word = 0; word < line.columns.words; word += kTogether) {
#pragma GCC unroll 2
                for (int own = 0; own < kTogether; ++own, ++sources, weights += kLanes) {
                  add_taps<kRun, kPairs>(taps, sources, weights, line.weight_step,
                                         own == 0 ? sums : odd,
                                         [](const float* x) HWY_ATTR { return splat_word(x); });
                }
              }
            });
#pragma GCC unroll 8
        for (int i = 0; i < kRun && kTogether > 1; ++i) {
          sums[i] = hn::Add(sums[i], odd[i]);
        }
      });
}

template <class T, Ending kEnding, bool kPairs>
void filter_line(const TargetLine& line, const float* filter, const Problem& p,
                 const Tensor& target) {
  (line.prefers_seven() ? filter_groups<7, T, kEnding, kPairs>
                        : filter_groups<kLongestRun, T, kEnding, kPairs>)(line, filter, p, target);
}

template <int kRun, class T>
HWY_NOINLINE HWY_FLATTEN void correlate_groups(const TargetLine line, const Tensor& dy,
                                               float* sums) {
  correlate_line<kRun, T>(line, dy, sums, line.columns.words,
                          [](const float* x) HWY_ATTR { return splat_word(x); });
}

void pack_filter(const Plan& plan, const Part& part, const Columns& columns) {
  const Tensor& w = part.problem.w;
  const std::int64_t window = w.shape.index(1, 0, 0);
  const int outputs = w.shape.n / columns.groups;
  columns.for_each([&](const Column& column) {
    float* to = part.filter + column.weights;
    const int width = std::min(column.left, kLanes);
    if (part.problem.pass == ConvPass::forward) {
      pack_columns(
          {w.data, w.type, column.channel * window, window, width, static_cast<int>(window)},
          plan.has_pairs(), to, kLanes, part.wide);
      return;
    }
    const std::int64_t first = w.shape.index(column.channel / columns.width * outputs, 0, 0,
                                             column.channel % columns.width);
    for (std::int64_t tap = 0; tap < columns.taps; ++tap) {
      pack_rows({w.data, w.type, first + tap * w.shape.c, window, outputs, width}, plan.has_pairs(),
                to + tap * columns.tap_floats(), kLanes);
    }
  });
}

void write_gradient(const Part& part, const Columns& columns) {
  const Tensor& dw = part.problem.w;
  const auto window = static_cast<int>(dw.shape.index(1, 0, 0));
  const std::int64_t stride = round_up(window, kLanes);
  float* spare = part.wide + kLanes * stride;
  columns.for_each([&](const Column& column) {
    const int width = std::min(column.left, kLanes);
    pack_columns({part.filter, DType::f32, column.weights, kLanes, window, width}, false, part.wide,
                 stride, spare);
    for (std::int64_t k = 0; k < width; ++k) {
      write_floats(part.wide + k * stride, window, dw.type, dw.data, (column.channel + k) * window);
    }
  });
}

}  // namespace

void grouped_part(const Plan& plan, const Part& part) {
  const Problem& p = part.problem;
  Lines lines(plan, part);
  if (p.pass == ConvPass::wgrad) {
    lines.learn([&](const TargetLine& line, float* sums) {
      with_element_type(p.y.type, [&]<class T>(T) {
        (line.prefers_seven() ? correlate_groups<7, T>
                              : correlate_groups<kLongestRun, T>)(line, p.y, sums);
      });
    });
    write_gradient(part, lines.columns());
    return;
  }
  if (!part.same_panels) {
    pack_filter(plan, part, lines.columns());
  }
  const Tensor target = Lattice::of(p).target;
  lines.for_each([&](const TargetLine& line, std::int64_t /*index*/) {
    with_ending(p, [&]<class T, Ending kEnding>() {
      constexpr bool kMayPair = CONVOY_AVX512 && std::is_same_v<T, Bf16>;
      (plan.has_pairs() ? filter_line<T, kEnding, kMayPair>
                        : filter_line<T, kEnding, false>)(line, part.filter, p, target);
    });
  });
  hwy::FlushStream();
}

}  // namespace convoy::kernels::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::conv {

HWY_EXPORT(grouped_part);

void run_grouped(const Plan& plan, const Part& part) {
  HWY_DYNAMIC_DISPATCH(grouped_part)(plan, part);
}

}  // namespace convoy::kernels::conv
#endif
