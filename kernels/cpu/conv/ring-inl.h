// What depthwise convolutions share with those of narrow groups. The lines that a line of the
// target reads lie in a ring, as words between zeros, so the inner loops know nothing of types or
// edges. They take one vector of channels along a run of pixels.
#if defined(CONVOY_KERNELS_CONV_RING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOY_KERNELS_CONV_RING_INL_H
#undef CONVOY_KERNELS_CONV_RING_INL_H
#else
#define CONVOY_KERNELS_CONV_RING_INL_H
#endif

#include <cstring>

#include "kernels/cpu/conv/lattice.h"
#include "kernels/cpu/conv/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::conv::HWY_NAMESPACE {

class Ring {
 public:
  Ring(const Plan& plan, const Part& part, const Tensor& source)
      : problem_(part.problem),
        source_(source),
        pairs_(plan.has_pairs()),
        lines_(std::min(part.problem.window.rows.reach(), source.shape.h)),
        pixel_(staggered(plan.words(source.shape.c))),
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
      if (problem_.prologue.present) {
        activate_rows(problem_, pixels, pairs_, line(y), pairs_ ? 2 * pixel_ : pixel_);
      } else if (pairs_) {
        for (int x = 0; x < map.w; ++x) {
          std::memcpy(line(y) + x * pixel_,
                      static_cast<const Bf16*>(source_.data) + map.index(n, y, x),
                      map.c * sizeof(Bf16));
        }
      } else {
        pack_rows(pixels, false, line(y), pixel_);
      }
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
  bool pairs_;
  int lines_;
  std::int64_t pixel_;  // strides
  std::int64_t line_;
  float* origin_;
  int image_ = -1;
  int end_ = 0;
};

// One vector of the target's channels.
struct Column {
  int channel;
  int left;              // channels of its group, from here on
  std::int64_t sources;  // where it begins to read in a pixel of the ring
  std::int64_t weights;  // and in the filter, which lies as [vector][tap][word][lane]
};

// The target's vectors. A depthwise convolution is one group here, whose lanes each read their own.
struct Columns {
  int groups;
  int width;  // of a group
  int words;  // that each vector reads at a tap
  int taps;
  bool depthwise;

  static Columns of(const Plan& plan) {
    const Problem& p = plan.problem;
    const Lattice lattice = Lattice::of(p);
    if (plan.method == Method::depthwise) {
      return {1, p.x.shape.c, 1, p.window.taps(), true};
    }
    return {p.groups(), lattice.target.shape.c / p.groups(),
            plan.words(lattice.source.shape.c / p.groups()), p.window.taps(), false};
  }

  int count() const { return groups * ceil_div(width, kLanes); }
  std::int64_t tap_floats() const { return std::int64_t{words} * kLanes; }
  std::int64_t floats() const { return tap_floats() * taps * count(); }

  HWY_INLINE void for_each(auto visit) const {
    std::int64_t weights = 0;
    for (int group = 0; group < groups; ++group) {
      for (int c = 0; c < width; c += kLanes, weights += taps * tap_floats()) {
        visit(Column{group * width + c, width - c, depthwise ? c : group * words, weights});
      }
    }
  }
};

// Adjacent taps, whose sources lie `step` apart, and kStride times that for adjacent pixels.
template <int kCount, int kStride>
struct TapRun {
  static constexpr int kTaps = kCount;
  std::int64_t step;

  // Calls use(read(source), tap, pixel) for every product of a run, and reads each source once.
  template <int kRun>
  HWY_INLINE void for_each_product(const float* sources, auto read, auto use) const {
#pragma GCC unroll 17
    for (int source = 0; source < (kRun - 1) * kStride + kTaps; ++source, sources += step) {
      const Floats value = read(sources);
#pragma GCC unroll 3
      for (int tap = 0; tap < kTaps; ++tap) {
        if (const int start = source - tap;
            start >= 0 && start % kStride == 0 && start / kStride < kRun) {
          use(value, tap, start / kStride);
        }
      }
    }
  }
};

// One phase of one line of the target.
struct TargetLine {
  struct TapRow {
    const float* sources;  // the first tap's, for the first pixel
    std::int64_t weights;  // likewise, within one vector of channels
  };
  Columns columns;
  const TapRow* rows;
  int row_count;
  int taps;  // in each row
  std::int64_t tap_step, weight_step, source_step;
  int pixels;
  std::int64_t first, target_step;  // in the target
  const char* ahead;                // what is fetched meanwhile
  std::int64_t ahead_bytes;

  // The maps of a 224-pixel image are multiples of it.
  bool prefers_seven() const { return round_up(pixels, 7) < round_up(pixels, kLongestRun); }

  // Calls visit(sources, weights, TapRun) for all taps of a run. Where a row has three adjacent
  // ones, they come together, and each value that is read serves several.
  HWY_INLINE void for_each_tap(int pixel, const Column& column, auto visit) const {
    for (int r = 0; r < row_count; ++r) {
      const float* sources = rows[r].sources + pixel * source_step + column.sources;
      std::int64_t weights = rows[r].weights + column.weights;
      if (kLanes == 16 && taps == 3 && source_step == tap_step) {
        visit(sources, weights, TapRun<kLanes == 16 ? 3 : 1, 1>{tap_step});
      } else if (kLanes == 16 && taps == 3 && source_step == 2 * tap_step) {
        visit(sources, weights, TapRun<kLanes == 16 ? 3 : 1, kLanes == 16 ? 2 : 1>{tap_step});
      } else {
        for (int s = 0; s < taps; ++s, sources += tap_step, weights += weight_step) {
          visit(sources, weights, TapRun<1, 1>{source_step});
        }
      }
    }
  }
};

// Spreads the fetching of a line's `ahead` over its runs.
class Fetcher {
 public:
  Fetcher(const TargetLine& line, int run)
      : next_(line.ahead),
        each_(ceil_div<std::int64_t>(
            line.ahead_bytes / 64,
            std::int64_t{ceil_div(line.pixels, run)} * line.columns.count())) {}

  HWY_INLINE void fetch_some() {
    for (std::int64_t i = 0; i < each_; ++i, next_ += 64) {
      __builtin_prefetch(next_, 0, 2);
    }
  }

 private:
  const char* next_;
  std::int64_t each_;
};

// Adds one word's products with some taps to a run's sums.
template <int kRun, bool kPairs, class Taps>
HWY_INLINE void add_taps(const Taps& taps, const float* sources, const float* weights,
                         std::int64_t weight_step, Floats* sums, auto read) {
  Floats own[Taps::kTaps];
#pragma GCC unroll 3
  for (int tap = 0; tap < Taps::kTaps; ++tap) {
    own[tap] = load(weights + tap * weight_step);
  }
  taps.template for_each_product<kRun>(sources, read, [&](Floats x, int tap, int i) HWY_ATTR {
    sums[i] = add_products<kPairs>(own[tap], x, sums[i]);
  });
}

// Writes a line of the target. sum_run(pixel, column, sums) adds up a run's taps.
template <int kRun, class T, Ending kEnding>
HWY_INLINE void write_line(const TargetLine& line, const Problem& p, const Tensor& target,
                           auto sum_run) {
  const std::int64_t below = target.shape.index(0, 1, 0);
  const bool streams = should_stream(matrix_of(target)) && line.columns.width % kLanes == 0;
  Fetcher fetcher(line, kRun);
  line.columns.for_each([&](const Column& column) HWY_ATTR {
    const Lanes lanes = lanes_of(column.left);
    T* to = static_cast<T*>(target.data) + line.first + column.channel;
    Moments moments;
    for (int pixel = 0; pixel < line.pixels; pixel += kRun) {
      fetcher.fetch_some();
      Floats sums[kRun];
#pragma GCC unroll 8
      for (int i = 0; i < kRun; ++i) {
        sums[i] = splat(0);
      }
      sum_run(pixel, column, sums);
      moments.expect(sums[0], std::min(kRun, line.pixels - pixel));
#pragma GCC unroll 8
      for (int i = 0; i < kRun; ++i, to += line.target_step) {
        if (pixel + i < line.pixels) {
          put<T, kEnding>(sums[i], to, lanes, moments, streams, below);
        }
      }
    }
    if constexpr (kEnding == Ending::measures) {
      moments.add_to(p, column.channel, column.left);
    }
  });
}

// Adds a line's products to the weight gradient. read(address) is a vector of what x has there.
template <int kRun, class T>
HWY_INLINE void correlate_line(const TargetLine& line, const Tensor& dy, float* sums, int words,
                               auto read) {
  const std::int64_t below = dy.shape.index(0, 1, 0);
  Fetcher fetcher(line, kRun);
  line.columns.for_each([&](const Column& column) HWY_ATTR {
    const Lanes lanes = lanes_of(column.left);
    const T* from = static_cast<const T*>(dy.data) + line.first + column.channel;
    for (int pixel = 0; pixel < line.pixels; pixel += kRun) {
      fetcher.fetch_some();
      Floats gradients[kRun];
#pragma GCC unroll 8
      for (int i = 0; i < kRun; ++i, from += line.target_step) {
        __builtin_prefetch(from + below, 0, 2);
        gradients[i] = pixel + i < line.pixels ? load(from, lanes) : splat(0);
      }
      line.for_each_tap(pixel, column,
                        [&]<class Taps>(const float* sources, std::int64_t at, Taps taps) HWY_ATTR {
                          for (int word = 0; word < words; ++word, ++sources, at += kLanes) {
                            Floats own[Taps::kTaps];
#pragma GCC unroll 3
                            for (int tap = 0; tap < Taps::kTaps; ++tap) {
                              own[tap] = load(sums + at + tap * line.weight_step);
                            }
                            taps.template for_each_product<kRun>(
                                sources, read, [&](Floats x, int tap, int i) HWY_ATTR {
                                  own[tap] = hn::MulAdd(x, gradients[i], own[tap]);
                                });
#pragma GCC unroll 3
                            for (int tap = 0; tap < Taps::kTaps; ++tap) {
                              store(own[tap], sums + at + tap * line.weight_step);
                            }
                          }
                        });
    }
  });
}

// A part's way over the lines of its target.
class Lines {
 public:
  Lines(const Plan& plan, const Part& part)
      : plan_(plan),
        part_(part),
        p_(part.problem),
        columns_(Columns::of(plan)),
        ring_(plan, part, Lattice::of(p_).source) {}

  const Columns& columns() const { return columns_; }

  // Calls visit(line, its index).
  void for_each(auto visit) {
    const auto& [down, across] = p_.window;
    const bool back = p_.pass == ConvPass::dgrad;
    const int height = (back ? p_.x : p_.y).shape.h;
    const int phases = back ? across.stride : 1;
    const Rows rows = part_.share_of(plan_.rows, 1);
    for (std::int64_t index = rows.first; index < rows.end; ++index) {
      const auto n = static_cast<int>(index / height);
      const auto y = static_cast<int>(index % height);
      const int end = back ? (y + down.before) / down.stride + 1 : down.start(y) + down.reach();
      ring_.advance(n, end - down.reach(), end);
      for (int phase = 0; phase < phases; ++phase) {
        const Lattice lattice = Lattice::of(p_, back ? y % down.stride * phases + phase : 0);
        if (lattice.across.count > 0) {
          visit(line_of(lattice, n, back ? y / down.stride : y), index);
        }
      }
    }
  }

  // Leaves the weight gradient in the part's `filter`. correlate(line, sums) adds to it, in two
  // stages, since those sums are long.
  void learn(auto correlate) {
    const int lines_together = ceil_div(512, p_.y.shape.w);
    std::fill_n(part_.filter, columns_.floats(), 0.0F);
    std::fill_n(part_.wide, columns_.floats(), 0.0F);
    for_each([&](const TargetLine& line, std::int64_t index) {
      correlate(line, part_.wide);
      if (index % lines_together == 0) {
        settle();
      }
    });
    settle();
  }

 private:
  void settle() const {
    for (std::int64_t at = 0, end = columns_.floats(); at < end; at += kLanes) {
      add_to(part_.filter + at, load(part_.wide + at));
      store(splat(0), part_.wide + at);
    }
  }

  TargetLine line_of(const Lattice& lattice, int n, int i) const {
    const auto& [source, target, down, across] = lattice;
    const std::int64_t pixel = ring_.pixel();
    auto* rows = reinterpret_cast<TargetLine::TapRow*>(part_.spare);
    int count = 0;
    for (int r = 0; r < down.taps; ++r) {
      if (const int y = down.source(i, r); y >= 0 && y < source.shape.h) {
        const int tap = down.weights[r] * p_.w.shape.w + across.weights.first;
        rows[count++] = {ring_.line(y) + across.sources.first * pixel, tap * columns_.tap_floats()};
      }
    }
    const auto new_bytes = static_cast<std::int64_t>(source.shape.index(0, down.sources.step, 0) *
                                                     size_of(source.type));
    return {.columns = columns_,
            .rows = rows,
            .row_count = count,
            .taps = across.taps,
            .tap_step = across.tap_reach * pixel,
            .weight_step = across.weights.step * columns_.tap_floats(),
            .source_step = across.sources.step * pixel,
            .pixels = across.count,
            .first = target.shape.index(n, down.targets[i], across.targets.first),
            .target_step = std::int64_t{across.targets.step} * target.shape.c,
            .ahead = ring_.ahead(),
            .ahead_bytes = across.targets.first > 0 ? 0 : new_bytes};
  }

  const Plan& plan_;
  const Part& part_;
  const Problem& p_;
  Columns columns_;
  Ring ring_;
};

}  // namespace convoy::kernels::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
