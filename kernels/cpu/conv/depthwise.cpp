// Depthwise convolutions of any window. The lines that a line of the target reads lie in a ring, as
// floats between zeros, so the inner loops know nothing of types or edges. They take one vector of
// channels along a run of pixels.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/conv/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/conv/lattice.h"
#include "kernels/cpu/conv/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::conv::HWY_NAMESPACE {
namespace {

class Ring {
 public:
  Ring(const Plan& plan, const Part& part, const Tensor& source)
      : problem_(part.problem),
        source_(source),
        lines_(std::min(part.problem.window.rows.reach(), source.shape.h)),
        pixel_(staggered(source.shape.c)),
        line_(pixel_ * plan.columns),
        origin_(part.deep + pixel_ * part.problem.window.columns.reach()) {
    for (int i = 0; i < lines_ && !part.same_panels; ++i) {
      std::fill(part.deep + i * line_, origin_ + i * line_, 0.0F);
      std::fill(origin_ + i * line_ + source.shape.w * pixel_, part.deep + (i + 1) * line_, 0.0F);
    }
  }

  std::int64_t pixel() const { return pixel_; }
  float* line(int y) const { return origin_ + y % lines_ * line_; }

  // Has it hold an image's lines from `first` on, as far as the map has them. They never go back.
  void advance(int n, int first, int end) {
    const Shape& map = source_.shape;
    for (int y = std::max({first, 0, n == image_ ? end_ : 0}); y < std::min(end, map.h); ++y) {
      const Slab pixels{source_.data, source_.type, map.index(n, y, 0), map.c, map.w, map.c};
      problem_.prologue.present ? activate_rows(problem_, pixels, false, line(y), pixel_)
                                : pack_rows(pixels, false, line(y), pixel_);
    }
    image_ = n;
    end_ = end;
  }

  // The memory of the lines that come next.
  const char* ahead() const {
    const Shape& map = source_.shape;
    return static_cast<const char*>(source_.data) +
           map.index(image_, std::clamp(end_, 0, map.h), 0) * size_of(source_.type);
  }

 private:
  const Problem& problem_;
  Tensor source_;
  int lines_;
  std::int64_t pixel_;  // strides
  std::int64_t line_;
  float* origin_;
  int image_ = -1;
  int end_ = 0;
};

// One phase of one line of the target.
struct Line {
  struct TapRow {
    const float* sources;  // the first tap's, for the first pixel
    std::int64_t weights;  // likewise, within one vector of channels
  };
  const TapRow* rows;
  int row_count;
  int taps;  // in each row
  std::int64_t tap_step, weight_step, source_step;
  int pixels, channels;
  std::int64_t first, target_step;  // in the target
  std::int64_t vector_weights;
  const char* ahead;  // what is fetched meanwhile
  std::int64_t ahead_bytes;

  // Calls visit(sources, weights) for each tap of a run.
  HWY_INLINE void for_each_tap(int pixel, int channel, auto visit) const {
    for (int r = 0; r < row_count; ++r) {
      const float* sources = rows[r].sources + pixel * source_step + channel;
      std::int64_t weights = rows[r].weights + channel / kLanes * vector_weights;
      for (int s = 0; s < taps; ++s, sources += tap_step, weights += weight_step) {
        visit(sources, weights);
      }
    }
  }
};

// Spreads the fetching of a line's `ahead` over its runs.
class Fetcher {
 public:
  Fetcher(const Line& line, int run)
      : next_(line.ahead),
        each_(ceil_div<std::int64_t>(
            line.ahead_bytes / 64,
            std::int64_t{ceil_div(line.pixels, run)} * ceil_div(line.channels, kLanes))) {}

  HWY_INLINE void fetch_some() {
    for (std::int64_t i = 0; i < each_; ++i, next_ += 64) {
      __builtin_prefetch(next_, 0, 2);
    }
  }

 private:
  const char* next_;
  std::int64_t each_;
};

template <int kRun, class T, Ending kEnding>
HWY_NOINLINE HWY_FLATTEN void filter_line(const Line line, const float* filter, const Problem& p,
                                          const Tensor& target) {
  const std::int64_t below = target.shape.index(0, 1, 0);
  const bool streams = should_stream(matrix_of(target));
  Fetcher fetcher(line, kRun);
  for (int c = 0; c < line.channels; c += kLanes) {
    const Lanes lanes = lanes_of(line.channels - c);
    T* to = static_cast<T*>(target.data) + line.first + c;
    Moments moments;
    for (int pixel = 0; pixel < line.pixels; pixel += kRun) {
      fetcher.fetch_some();
      Floats sums[kRun];
#pragma GCC unroll 8
      for (int i = 0; i < kRun; ++i) {
        sums[i] = splat(0);
      }
      line.for_each_tap(pixel, c, [&](const float* sources, std::int64_t at) HWY_ATTR {
        const Floats weight = load(filter + at);
#pragma GCC unroll 8
        for (int i = 0; i < kRun; ++i) {
          sums[i] = hn::MulAdd(load(sources + i * line.source_step), weight, sums[i]);
        }
      });
      moments.expect(sums[0], std::min(kRun, line.pixels - pixel));
#pragma GCC unroll 8
      for (int i = 0; i < kRun; ++i, to += line.target_step) {
        if (pixel + i < line.pixels) {
          put<T, kEnding>(sums[i], to, lanes, moments, streams, below);
        }
      }
    }
    if constexpr (kEnding == Ending::measures) {
      moments.add_to(p, c, line.channels - c);
    }
  }
}

template <int kRun, class T>
HWY_NOINLINE HWY_FLATTEN void correlate_line(const Line line, const Tensor& dy, float* sums) {
  const std::int64_t below = dy.shape.index(0, 1, 0);
  Fetcher fetcher(line, kRun);
  for (int c = 0; c < line.channels; c += kLanes) {
    const Lanes lanes = lanes_of(line.channels - c);
    const T* from = static_cast<const T*>(dy.data) + line.first + c;
    for (int pixel = 0; pixel < line.pixels; pixel += kRun) {
      fetcher.fetch_some();
      Floats gradients[kRun];
#pragma GCC unroll 8
      for (int i = 0; i < kRun; ++i, from += line.target_step) {
        __builtin_prefetch(from + below, 0, 2);
        gradients[i] = pixel + i < line.pixels ? load(from, lanes) : splat(0);
      }
      line.for_each_tap(pixel, c, [&](const float* sources, std::int64_t at) HWY_ATTR {
        Floats halves[] = {load(sums + at), splat(0)};
#pragma GCC unroll 8
        for (int i = 0; i < kRun; ++i) {
          halves[i % 2] =
              hn::MulAdd(load(sources + i * line.source_step), gradients[i], halves[i % 2]);
        }
        store(hn::Add(halves[0], halves[1]), sums + at);
      });
    }
  }
}

class Depthwise {
 public:
  Depthwise(const Plan& plan, const Part& part)
      : plan_(plan),
        part_(part),
        p_(part.problem),
        ring_(plan, part, Lattice::of(p_).source),
        floats_(std::int64_t{p_.window.taps()} * round_up(p_.x.shape.c, kLanes)) {}

  void filter() {
    if (!part_.same_panels) {
      std::fill_n(part_.filter, floats_, 0.0F);
      for_each_weight(
          [&](std::int64_t at, float& weight) { weight = read_float(p_.w.type, p_.w.data, at); });
    }
    const Tensor target = Lattice::of(p_).target;
    for_each_line([&](const Line& line, std::int64_t /*index*/) {
      with_ending(p_, [&]<class T, Ending kEnding>() {
        (prefers_seven(line)
             ? filter_line<7, T, kEnding>
             : filter_line<kLongestRun, T, kEnding>)(line, part_.filter, p_, target);
      });
    });
  }

  // Long sums have two stages.
  void learn() {
    const int lines_together = ceil_div(2048, p_.y.shape.w);
    const auto settle = [&]() HWY_ATTR {
      for (std::int64_t at = 0; at < floats_; at += kLanes) {
        add_to(part_.filter + at, load(part_.wide + at));
        store(splat(0), part_.wide + at);
      }
    };
    std::fill_n(part_.filter, floats_, 0.0F);
    std::fill_n(part_.wide, floats_, 0.0F);
    for_each_line([&](const Line& line, std::int64_t index) {
      with_element_type(p_.y.type, [&]<class T>(T) {
        (prefers_seven(line) ? correlate_line<7, T> : correlate_line<kLongestRun, T>)(line, p_.y,
                                                                                      part_.wide);
      });
      if (index % lines_together == 0) {
        settle();
      }
    });
    settle();
    for_each_weight(
        [&](std::int64_t at, float sum) { write_float(sum, p_.w.type, p_.w.data, at); });
  }

 private:
  // The maps of a 224-pixel image are multiples of it.
  static bool prefers_seven(const Line& line) {
    return round_up(line.pixels, 7) < round_up(line.pixels, kLongestRun);
  }

  // Calls visit(place in w, its float). Those lie as [vector of channels][tap][lane].
  void for_each_weight(auto visit) const {
    const std::int64_t taps = p_.window.taps();
    for (int c = 0; c < p_.x.shape.c; ++c) {
      for (int tap = 0; tap < taps; ++tap) {
        visit(c * taps + tap, part_.filter[(c / kLanes * taps + tap) * kLanes + c % kLanes]);
      }
    }
  }

  void for_each_line(auto visit) {
    const auto& [down, across] = p_.window;
    const bool back = p_.pass == ConvPass::dgrad;
    const int height = (back ? p_.x : p_.y).shape.h;
    const int phases = back ? across.stride : 1;
    auto* tap_rows = reinterpret_cast<Line::TapRow*>(part_.spare);
    const Rows rows = part_.share_of(plan_.rows, 1);
    for (std::int64_t index = rows.first; index < rows.end; ++index) {
      const auto n = static_cast<int>(index / height);
      const auto y = static_cast<int>(index % height);
      const int end = back ? (y + down.before) / down.stride + 1 : down.start(y) + down.reach();
      ring_.advance(n, end - down.reach(), end);
      for (int phase = 0; phase < phases; ++phase) {
        const Lattice lattice = Lattice::of(p_, back ? y % down.stride * phases + phase : 0);
        if (lattice.across.count > 0) {
          visit(line_of(lattice, n, back ? y / down.stride : y, tap_rows), index);
        }
      }
    }
  }

  Line line_of(const Lattice& lattice, int n, int i, Line::TapRow* rows) const {
    const auto& [source, target, down, across] = lattice;
    const std::int64_t pixel = ring_.pixel();
    int count = 0;
    for (int r = 0; r < down.taps; ++r) {
      if (const int y = down.source(i, r); y >= 0 && y < source.shape.h) {
        rows[count++] = {
            ring_.line(y) + across.sources.first * pixel,
            std::int64_t{down.weights[r] * p_.w.shape.w + across.weights.first} * kLanes};
      }
    }
    return {rows,
            count,
            across.taps,
            across.tap_reach * pixel,
            std::int64_t{across.weights.step} * kLanes,
            across.sources.step * pixel,
            across.count,
            target.shape.c,
            target.shape.index(n, down.targets[i], across.targets.first),
            std::int64_t{across.targets.step} * target.shape.c,
            std::int64_t{p_.window.taps()} * kLanes,
            ring_.ahead(),
            across.targets.first > 0
                ? 0
                : static_cast<std::int64_t>(source.shape.index(0, down.sources.step, 0) *
                                            size_of(source.type))};
  }

  const Plan& plan_;
  const Part& part_;
  const Problem& p_;
  Ring ring_;
  std::int64_t floats_;  // of the filter
};

}  // namespace

void depthwise_part(const Plan& plan, const Part& part) {
  Depthwise depthwise(plan, part);
  part.problem.pass == ConvPass::wgrad ? depthwise.learn() : depthwise.filter();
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
