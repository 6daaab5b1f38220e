// The operations that move values, a pixel of the output at a time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/rearrange.cpp"
#include <hwy/foreach_target.h>

#include <cmath>

#include "kernels/cpu/floats-inl.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

// A part of one pixel of y, as a weighted sum of runs of channels.
class PixelSum {
 public:
  PixelSum(const Tensor& y, int channel)
      : channel_(channel), count_(std::min(y.shape.c - channel, kTileFloats)) {
    std::fill_n(sums_, count_, 0.0F);
  }

  void add(const Piece& piece, std::int64_t row, float weight) {
    const int first = std::max(piece.to, channel_);
    const int count = std::min(piece.to + piece.count, channel_ + count_) - first;
    if (count > 0) {
      const std::int64_t at = row * piece.x.shape.c + piece.from + first - piece.to;
      add_floats(sums_ + first - channel_, as_floats(piece.x.type, piece.x.data, at, count, spare_),
                 weight, count);
    }
  }

  void divide(float divisor) {
    for (int i = 0; i < count_; ++i) {
      sums_[i] /= divisor;
    }
  }

  void write(const Tensor& y, std::int64_t row) const {
    write_floats(sums_, count_, y.type, y.data, row * y.shape.c + channel_);
  }

 private:
  int channel_;
  int count_;
  alignas(64) float sums_[kTileFloats];
  alignas(64) float spare_[kTileFloats];
};

constexpr int kRowsTogether = 16;

// The usual case, in which pieces are whole channel groups. Between two of their ends, the same
// pieces lie over every channel.
template <class T>
void splice_groups(const Splice& op, std::int64_t begin, std::int64_t end) {
  const int width = op.y.shape.c;
  for (int first = 0, last = 0; first < width; first = last) {
    last = width;
    const T* sources[Splice::kMostPieces];
    std::int64_t steps[Splice::kMostPieces];
    int count = 0;
    for (const Piece& piece : op.pieces) {
      if (first < piece.to) {
        last = std::min(last, piece.to);
      } else if (first < piece.to + piece.count) {
        last = std::min(last, piece.to + piece.count);
        sources[count] = static_cast<const T*>(piece.x.data) + piece.from - piece.to;
        steps[count++] = piece.x.shape.c;
      }
    }
    for (std::int64_t row = begin; row < end; ++row) {
      T* to = static_cast<T*>(op.y.data) + row * width;
      for (int c = first; c < last; c += kLanes) {
        const Lanes lanes = lanes_of(last - c);
        Floats sum = splat(0);
        for (int i = 0; i < count; ++i) {
          const T* from = sources[i] + row * steps[i] + c;
          __builtin_prefetch(from + kRowsTogether * steps[i], 0, 2);
          sum = hn::Add(sum, load(from, lanes));
        }
        __builtin_prefetch(to + c + std::int64_t{kRowsTogether} * width, 1, 2);
        store(sum, to + c, lanes);
      }
    }
  }
}

void splice_rows(const Splice& op, std::int64_t begin, std::int64_t end) {
  if (std::ranges::all_of(op.pieces, [&](const Piece& piece) {
        return (piece.to | piece.count) % kChannelGroup == 0 &&
               (!piece.x || piece.x.type == op.y.type);
      })) {
    with_element_type(op.y.type, [&]<class T>(T) {
      for (std::int64_t row = begin; row < end; row += kRowsTogether) {
        splice_groups<T>(op, row, std::min(row + kRowsTogether, end));
      }
    });
    return;
  }
  for (std::int64_t row = begin; row < end; ++row) {
    for (int channel = 0; channel < op.y.shape.c; channel += kTileFloats) {
      PixelSum sum(op.y, channel);
      for (const Piece& piece : op.pieces) {
        sum.add(piece, row, 1);
      }
      sum.write(op.y, row);
    }
  }
}

void resample_rows(const Resample& op, std::int64_t begin, std::int64_t end) {
  const Shape& from = op.x.shape;
  const Shape& to = op.y.shape;
  const Piece whole{op.x, 0, 0, from.c};
  // An average is summed and then divided. It often lies just between two 16-bit values, and an
  // inexact weight such as a third would decide that tie.
  const bool averages = !op.is_gradient && is_average(op.filter);
  const Taps down(op, op.window.rows, from.h, to.h);
  const Taps across(op, op.window.columns, from.w, to.w);
  for (std::int64_t row = begin; row < end; ++row) {
    const std::int64_t n = row / to.w / to.h;
    const auto y = static_cast<int>(row / to.w % to.h);
    const auto x = static_cast<int>(row % to.w);
    const Range rows = down.sources(y);
    const Range columns = across.sources(x);
    for (int channel = 0; channel < to.c; channel += kTileFloats) {
      PixelSum sum(op.y, channel);
      for (int in_y = rows.begin; in_y < rows.end; ++in_y) {
        for (int in_x = columns.begin; in_x < columns.end; ++in_x) {
          if (const float weight = averages ? 1 : down.weight(y, in_y) * across.weight(x, in_x);
              weight != 0) {
            sum.add(whole, (n * from.h + in_y) * from.w + in_x, weight);
          }
        }
      }
      if (averages) {
        sum.divide(std::round(1 / (down.weight(y, rows.begin) * across.weight(x, columns.begin))));
      }
      sum.write(op.y, row);
    }
  }
}

// For one tile of channels, whose sources within a pixel of x are the same in every row.
template <class T>
void regroup_tile(const Regroup& op, int channel, std::int64_t begin, std::int64_t end) {
  const Shape& to = op.y.shape;
  const int width = std::min(to.c - channel, kTileFloats);
  const int count = std::min(op.y.channels() - channel, width);
  int offsets[kTileFloats] = {};
  bool in_step = true;
  for (int i = 0; i < count; ++i) {
    offsets[i] = source_offset(op, Along::channels, channel + i);
    in_step = in_step && offsets[i] == offsets[0] + i;
  }
  const int terms = count_terms(op);
  alignas(64) float sums[kTileFloats];
  alignas(64) float spare[kTileFloats];
  T picked[kTileFloats];
  for (std::int64_t row = begin; row < end; ++row) {
    const auto line = static_cast<int>(row / to.w);
    const T* pixel = static_cast<const T*>(op.x.data) + op.x.shape.index(line / to.h, 0, 0) +
                     source_offset(op, Along::rows, line % to.h) +
                     source_offset(op, Along::columns, static_cast<int>(row % to.w));
    std::fill_n(sums, width, 0.0F);
    for (int term = 0; term < terms; ++term) {
      const T* from = pixel + source_offset(op, Along::nothing, term);
      for (int i = 0; i < count && !in_step; ++i) {
        picked[i] = from[offsets[i]];
      }
      add_floats(sums, as_floats(op.x.type, in_step ? from + offsets[0] : picked, 0, count, spare),
                 1, count);
    }
    write_floats(sums, width, op.y.type, op.y.data, row * to.c + channel);
  }
}

void regroup_rows(const Regroup& op, std::int64_t begin, std::int64_t end) {
  with_element_type(op.x.type, [&]<class T>(T) {
    for (int channel = 0; channel < op.y.shape.c; channel += kTileFloats) {
      regroup_tile<T>(op, channel, begin, end);
    }
  });
}

// Calls visit(element of the small map, element of the large, channel, lanes) for some of the small
// one's rows.
HWY_INLINE void for_each_taken(const Shape& small, const Shape& large, const Window& window,
                               std::int64_t begin, std::int64_t end, auto visit) {
  for (std::int64_t row = begin; row < end; ++row) {
    const auto line = static_cast<int>(row / small.w);
    const std::int64_t taken = large.index(line / small.h, window.rows.start(line % small.h),
                                           window.columns.start(static_cast<int>(row % small.w)));
    for (int c = 0; c < small.c; c += kLanes) {
      visit(row * small.c + c, taken + c, c, lanes_of(small.c - c));
    }
  }
}

HWY_FLATTEN void subsample_rows(Subsample op, std::int64_t begin, std::int64_t end) {
  for_each_taken(op.y.shape, op.x.shape, op.window, begin, end,
                 [&](std::int64_t to, std::int64_t from, int c, Lanes lanes) HWY_ATTR {
                   store(hn::Sub(load(op.x, from, lanes), load(op.pivot, c, lanes)), op.y, to,
                         lanes);
                 });
}

HWY_FLATTEN void scatter_rows(SubsampleGrad op, std::int64_t begin, std::int64_t end) {
  for_each_taken(op.dy.shape, op.dx.shape, op.window, begin, end,
                 [&](std::int64_t from, std::int64_t to, int /*c*/, Lanes lanes) HWY_ATTR {
                   Floats term = load(op.dy, from, lanes);
                   if (op.mask) {
                     term = hn::IfThenElseZero(load_mask(op.mask, to, lanes), term);
                   }
                   store(hn::Add(load(op.dx, to, lanes), term), op.dx, to, lanes);
                 });
}

}  // namespace convoy::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::cpu {

HWY_EXPORT(splice_rows);
HWY_EXPORT(resample_rows);
HWY_EXPORT(regroup_rows);
HWY_EXPORT(subsample_rows);
HWY_EXPORT(scatter_rows);

void run(const Splice& op) {
  parallel_kernel(op.y.shape.rows(), op.y.shape.c, HWY_DYNAMIC_DISPATCH(splice_rows), op);
}

void run(const Resample& op) {
  parallel_kernel(op.y.shape.rows(), op.y.shape.c, HWY_DYNAMIC_DISPATCH(resample_rows), op);
}

void run(const Regroup& op) {
  parallel_kernel(op.y.shape.rows(), std::int64_t{op.y.shape.c} * count_terms(op),
                  HWY_DYNAMIC_DISPATCH(regroup_rows), op);
}

void run(const Subsample& op) {
  parallel_kernel(op.y.shape.rows(), op.y.shape.c, HWY_DYNAMIC_DISPATCH(subsample_rows), op);
}

void run(const SubsampleGrad& op) {
  parallel_kernel(op.dy.shape.rows(), op.dy.shape.c, HWY_DYNAMIC_DISPATCH(scatter_rows), op);
}

void run(const PackFilter& op) {
  for (int at = 0; at < op.y.elements(); ++at) {
    const std::int64_t from = packed_source(op, at);
    write_float(from < 0 ? 0 : read_float(op.x.type, op.x.data, from), op.y.type, op.y.data, at);
  }
}

}  // namespace convoy::kernels::cpu
#endif
