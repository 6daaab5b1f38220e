// A convolution of any window and stride as a matrix product. A row of the matrix is one output
// pixel's window, and is copied together only a block at a time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/conv/direct.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>

#include "kernels/cpu/conv/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::conv::HWY_NAMESPACE {
namespace {

// Walks over the output's pixels, and tells where each one's window starts in x.
struct Walker {
  Walker(const Problem& problem, std::int64_t row)
      : p(problem),
        x(static_cast<int>(row % p.y.w)),
        y(static_cast<int>(row / p.y.w % p.y.h)),
        n(static_cast<int>(row / p.y.w / p.y.h)) {}

  int top() const { return y * p.stride - p.pad; }
  int left() const { return x * p.stride - p.pad; }
  void next() {
    x = x + 1 == p.y.w ? 0 : x + 1;
    y = x > 0 ? y : y + 1 == p.y.h ? 0 : y + 1;
    n += x == 0 && y == 0 ? 1 : 0;
  }

  const Problem& p;
  int x, y, n;
};

// These two may write up to a vector too much, and the first may read as much, up to `limit`.
HWY_INLINE void copy_run(const float* from, int count, float* to, const float* limit) {
  if (HWY_UNLIKELY(limit - from < count + kLanes)) {
    std::copy_n(from, count, to);
    return;
  }
  for (int i = 0; i < count; i += kLanes) {
    store(load(from + i), to + i);
  }
}

HWY_INLINE void zero_run(int count, float* to) {
  for (int i = 0; i < count; i += kLanes) {
    store(splat(0), to + i);
  }
}

// The block's columns are here the elements of a window.
void gather_windows(const Problem& p, const float* x, const Block& block, float* to,
                    std::int64_t stride) {
  const int run = p.w.w * p.x.c;  // one row of a window
  const int line = p.x.w * p.x.c;
  const int end = std::min(block.first_column + block.columns, p.w.h * run);
  const int first_tap = block.first_column / run;
  const float* limit = x + p.x.elements();
  Walker pixel(p, block.first_row);
  for (int row = 0; row < block.rows; ++row, pixel.next(), to += stride) {
    for (int tap = first_tap, at = block.first_column; at < end; ++tap) {
      const int count = std::min(end, (tap + 1) * run) - at;
      const int y = pixel.top() + tap;
      const int start = pixel.left() * p.x.c + at - tap * run;
      float* out = to + (at - block.first_column);
      if (y >= 0 && y < p.x.h && start >= 0 && start + count <= line) {
        copy_run(x + p.x.index(pixel.n, y, 0, start), count, out, limit);
      } else {
        zero_run(count, out);
        const int before = std::max(-start, 0);
        if (const int inside = std::min(count, line - start) - before;
            y >= 0 && y < p.x.h && inside > 0) {
          std::copy_n(x + p.x.index(pixel.n, y, 0, start + before), inside, out + before);
        }
      }
      at += count;
    }
    zero_run(block.first_column + block.columns - end, to + (end - block.first_column));
  }
}

// The reverse of that, for one panel.
void add_windows(const Problem& p, const float* from, const Block& block, float* dx) {
  for (int i = 0; i < block.columns; i += kLanes) {
    const int tap = (block.first_column + i) / p.x.c;
    const int channel = (block.first_column + i) % p.x.c;
    const int down = tap / p.w.w;
    const int across = tap % p.w.w;
    Walker pixel(p, block.first_row);
    for (int row = 0; row < block.rows; ++row, pixel.next()) {
      const int y = pixel.top() + down;
      const int x = pixel.left() + across;
      if (y >= 0 && y < p.x.h && x >= 0 && x < p.x.w) {
        float* to = dx + p.x.index(pixel.n, y, x, channel);
        store(hn::Add(load(to), load(from + std::int64_t{row} * block.columns + i)), to);
      }
    }
  }
}

void copy_rows(const float* from, std::int64_t from_stride, int rows, int columns, float* to,
               std::int64_t to_stride) {
  for (int row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
    int i = 0;
    for (; i + kLanes <= columns; i += kLanes) {
      store(load(from + i), to + i);
    }
    for (; i < columns; ++i) {
      to[i] = from[i];
    }
  }
}

void add_moments(const Product& product, double* sums, int channels) {
  for (int i = 0; i < product.columns; i += kLanes) {
    Moments moments{load(product.c + i)};
    for (int row = 0; row < product.rows; ++row) {
      moments.add(load(product.c + row * product.c_row + i));
    }
    moments.add_to(sums + i, sums + channels + i);
  }
}

class Direct {
 public:
  Direct(const Plan& plan, const Part& part)
      : plan_(plan),
        p_(plan.problem),
        part_(part),
        on_(part.operands),
        window_(p_.w.h * p_.w.w * p_.w.c),
        plain_(is_plain_product(p_)) {}

  void run() const {
    if (p_.pass == ConvPass::dgrad && !plain_ && !p_.accumulate) {
      const std::int64_t image = p_.x.elements() / p_.x.n;
      std::fill(on_.x + part_.first_row / plan_.row_unit * image,
                on_.x + part_.end_row / plan_.row_unit * image, 0.0F);
    }
    for (int first = part_.first_column; first < part_.end_column; first += plan_.chunk_columns) {
      const int columns = std::min(plan_.chunk_columns, part_.end_column - first);
      if (p_.pass != ConvPass::wgrad) {
        move_filter(first, columns);
      }
      for (std::int64_t row = part_.first_row; row < part_.end_row; row += plan_.block_rows) {
        const Block block{
            row, static_cast<int>(std::min<std::int64_t>(plan_.block_rows, part_.end_row - row)),
            first, columns};
        p_.pass == ConvPass::wgrad ? add_to_filter(block) : apply_filter(block);
      }
      if (p_.pass == ConvPass::wgrad) {
        move_filter(first, columns);
      }
    }
  }

 private:
  float* panel(int offset) const { return part_.filter + std::int64_t{offset} * plan_.depth; }

  // Between w and the chunk's panels.
  void move_filter(int first, int columns) const {
    for (int i = 0; i < columns; i += kPanel) {
      const int width = std::min(kPanel, columns - i);
      if (p_.pass == ConvPass::forward) {
        transpose_panel(on_.w + std::int64_t{first + i} * window_, width, window_, panel(i));
      } else if (p_.pass == ConvPass::dgrad) {
        copy_rows(on_.w + first + i, window_, plan_.depth, width, panel(i), width);
      } else {
        copy_rows(panel(i), width, plan_.depth, std::min(width, window_ - first - i),
                  on_.w + first + i, window_);
      }
    }
  }

  void apply_filter(const Block& block) const {
    const bool forward = p_.pass == ConvPass::forward;
    const bool scatters = !forward && !plain_;
    Product product{.rows = block.rows, .depth = plan_.depth, .a_row = plan_.depth, .a_step = 1};
    const float* next_rows = nullptr;
    if (forward && !plain_) {
      product.a = part_.deep;
      product.a_row = staggered(window_ + kLanes);
      gather_windows(p_, on_.x, {block.first_row, block.rows, 0, window_}, part_.deep,
                     product.a_row);
    } else {
      product.a = (forward ? on_.x : on_.y) + block.first_row * plan_.depth;
      next_rows = product.a + std::int64_t{block.rows} * plan_.depth;
    }
    for (int i = 0; i < block.columns; i += kPanel) {
      const int column = block.first_column + i;
      product.b = panel(i);
      product.b_step = product.columns = std::min(kPanel, block.columns - i);
      product.c = scatters ? part_.wide
                           : (forward ? on_.y : on_.x) + block.first_row * plan_.columns + column;
      product.c_row = scatters ? product.columns : plan_.columns;
      product.accumulate = p_.accumulate && !scatters;
      const bool last = i + kPanel >= block.columns;
      product.ahead = last ? next_rows : panel(i + kPanel);
      product.ahead_floats = std::int64_t{plan_.depth} * (!last                  ? kPanel
                                                          : next_rows != nullptr ? block.rows
                                                                                 : 0);
      multiply(product);
      if (scatters) {
        add_windows(p_, part_.wide, {block.first_row, block.rows, column, product.columns}, on_.x);
      } else if (on_.sums != nullptr) {
        add_moments(product, on_.sums + column, plan_.columns);
      }
    }
  }

  void add_to_filter(const Block& block) const {
    const std::int64_t dy_stride = staggered(plan_.depth);
    const std::int64_t x_stride = staggered(block.columns + kLanes);
    const float* dy = on_.y + block.first_row * plan_.depth;
    const std::int64_t dy_floats = std::int64_t{block.rows} * plan_.depth;
    copy_rows(dy, plan_.depth, block.rows, plan_.depth, part_.deep, dy_stride);
    gather_windows(p_, on_.x, block, part_.wide, x_stride);
    for (int i = 0; i < block.columns; i += kPanel) {
      const int width = std::min(kPanel, block.columns - i);
      multiply({plan_.depth, width, block.rows, part_.deep, 1, dy_stride, part_.wide + i, x_stride,
                panel(i), width, block.first_row > part_.first_row, dy + dy_floats,
                i + kPanel >= block.columns ? dy_floats : 0});
    }
  }

  const Plan& plan_;
  const Problem& p_;
  const Part& part_;
  const Operands& on_;
  int window_;  // elements
  bool plain_;
};

}  // namespace

void direct_part(const Plan& plan, const Part& part) { Direct(plan, part).run(); }

}  // namespace convoy::kernels::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::conv {

HWY_EXPORT(direct_part);

void run_direct(const Plan& plan, const Part& part) {
  HWY_DYNAMIC_DISPATCH(direct_part)(plan, part);
}

}  // namespace convoy::kernels::conv
#endif
