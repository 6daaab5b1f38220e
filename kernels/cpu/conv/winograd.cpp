// 3x3 convolutions of stride 1, with one matrix product for each position of a transformed tile.
//
// Transformed tiles lie as [position][tile][channel], and a transformed filter as
// [panel][position][depth][column]. The data gradient is a convolution of dy with the flipped
// filter.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/conv/winograd.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>

#include "kernels/cpu/conv/transforms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::conv::HWY_NAMESPACE {
namespace {

constexpr auto kEveryColumn = [](int /*j*/) { return true; };

struct Map {
  float* values;
  Shape shape;
};

// Matrices side by side, one for each position.
struct Stack {
  float* values;
  std::int64_t row;  // strides
  std::int64_t position;

  Stack(float* memory, std::int64_t rows, std::int64_t row_stride)
      : values(memory), row(row_stride), position(staggered(rows * row_stride)) {}
  float* at(int index) const { return values + index * position; }
};

// Walks over the tiles that cover a map.
template <int kTile>
struct Tile {
  Tile(const Shape& map, std::int64_t index) : height(map.h), width(map.w) {
    const int across = ceil_div(width, kTile);
    const int down = ceil_div(height, kTile);
    x = static_cast<int>(index % across) * kTile;
    y = static_cast<int>(index / across % down) * kTile;
    n = static_cast<int>(index / across / down);
  }

  void next() {
    x = x + kTile >= width ? 0 : x + kTile;
    y = x > 0 ? y : y + kTile >= height ? 0 : y + kTile;
    n += x == 0 && y == 0 ? 1 : 0;
  }

  int height, width;
  int x, y, n;
};

// Fetches the share that goes with one vector of a tile from the next row of tiles, whose new
// pixels lie together. The processor's own prefetcher loses track among the transforms' many
// streams.
template <int kForWriting, int kTile>
HWY_INLINE void fetch_below(const Map& map, const Tile<kTile>& tile, int pad, int channel) {
  const float* share = map.values + map.shape.index(tile.n, tile.y + kTile + pad, tile.x * kTile,
                                                    channel * kTile * kTile);
#pragma GCC unroll 16
  for (int i = 0; i < kTile * kTile * kLanes; i += kLineFloats) {
    __builtin_prefetch(share + i, kForWriting, 2);
  }
}

template <int kTile>
class Winograd {
  using F = Minimal<kTile>;
  static constexpr int kSide = kTile + 2;
  static constexpr int kPositions = kSide * kSide;

 public:
  Winograd(const Plan& plan, const Part& part)
      : plan_(plan),
        p_(plan.problem),
        part_(part),
        input_{part.operands.x, p_.x},
        output_{part.operands.y, p_.y},
        pad_(p_.pad) {
    if (p_.pass == ConvPass::dgrad) {
      std::swap(input_, output_);
      pad_ = 2 - pad_;
    }
  }

  void run() const {
    const bool learns = p_.pass == ConvPass::wgrad;
    const bool one_block = part_.end_row - part_.first_row <= plan_.block_rows;
    for (int first = part_.first_column; first < part_.end_column; first += plan_.chunk_columns) {
      const int columns = std::min(plan_.chunk_columns, part_.end_column - first);
      for (int i = 0; i < columns && !learns; i += kPanel) {
        transform_filter(first + i, panel(i, columns));
      }
      std::fill_n(part_.spare, std::max(p_.x.w * p_.x.c, p_.y.w * p_.y.c), 0.0F);
      for (std::int64_t row = part_.first_row; row < part_.end_row; row += plan_.block_rows) {
        const auto rows =
            static_cast<int>(std::min<std::int64_t>(plan_.block_rows, part_.end_row - row));
        const Stack deep(part_.deep, plan_.block_rows,
                         learns ? staggered(plan_.depth) : plan_.depth);
        if (const Block all{row, rows, 0, plan_.depth}; !one_block || first == part_.first_column) {
          learns ? transform_tiles<kTile, F::a>(output_, 0, all, deep)
                 : transform_tiles<kSide, F::bt>(input_, pad_, all, deep);
        }
        learns ? add_to_filter({row, rows, first, columns}, deep)
               : apply_filter({row, rows, first, columns}, deep);
      }
      for (int i = 0; i < columns && learns; i += kPanel) {
        restore_filter(first + i, panel(i, columns));
      }
    }
  }

 private:
  // Its rows are as long as it has columns.
  Stack panel(int offset, int chunk_columns) const {
    const std::int64_t floats = kPositions * staggered(std::int64_t{plan_.depth} * kPanel);
    return {part_.filter + offset / kPanel * floats, plan_.depth,
            std::min(kPanel, chunk_columns - offset)};
  }

  HWY_NOINLINE HWY_FLATTEN void transform_filter(int first_column, const Stack to) const {
    const std::int64_t channels = p_.w.c;
    const float* from = part_.operands.w + 8 * channels + first_column;
    std::int64_t tap = -channels;
    std::int64_t step = 9 * channels;
    if (p_.pass == ConvPass::forward) {
      transpose_panel(part_.operands.w + first_column * step, static_cast<int>(to.row),
                      static_cast<int>(step), part_.spare);
      from = part_.spare;
      tap = channels * to.row;
      step = to.row;
    }
    for (int k = 0; k < plan_.depth; ++k) {
      for (int c = 0; c < to.row; c += kLanes) {
        const float* in = from + k * step + c;
        float* out = to.values + k * to.row + c;
        transform_square<3, kSide, F::g>(
            kEveryColumn, [&](int i, int j) HWY_ATTR { return load(in + (3 * i + j) * tap); },
            [&](int /*i*/, int /*j*/, Floats value) HWY_ATTR {
              store(value, out);
              out += to.position;
            });
      }
    }
  }

  HWY_NOINLINE HWY_FLATTEN void restore_filter(int first_column, const Stack from) const {
    const Shape shape = p_.w;
    for (int k = 0; k < shape.n; ++k) {
      for (int c = 0; c < from.row; c += kLanes) {
        const float* in = from.values + k * from.row + c;
        float* out = part_.operands.w + shape.index(k, 0, 0, first_column + c);
        transform_square<kSide, 3, F::gt>(
            kEveryColumn,
            [&](int i, int j) HWY_ATTR { return load(in + (kSide * i + j) * from.position); },
            [&](int /*i*/, int /*j*/, Floats value) HWY_ATTR {
              store(value, out);
              out += shape.c;
            });
      }
    }
  }

  // Squares of kSize, which start `pad` before each tile. Rows beyond the map are read from zeros.
  template <int kSize, Line<kSide> (*kTransform)(const Line<kSize>&)>
  HWY_NOINLINE HWY_FLATTEN void transform_tiles(const Map map, int pad, const Block block,
                                                const Stack to) const {
    const std::int64_t channels = map.shape.c;
    Tile<kTile> tile(output_.shape, block.first_row);
    for (int t = 0; t < block.rows; ++t, tile.next()) {
      const float* rows[kSize];
      for (int i = 0; i < kSize; ++i) {
        const int y = tile.y - pad + i;
        rows[i] =
            y >= 0 && y < map.shape.h ? map.values + map.shape.index(tile.n, y, 0) : part_.spare;
      }
      const int left = tile.x - pad;
      for (int c = 0; c < block.columns; c += kLanes) {
        const std::int64_t at = left * channels + block.first_column + c;
        if (block.columns == channels) {
          fetch_below<0>(map, tile, pad, c);
        }
        float* out = to.values + t * to.row + c;
        transform_square<kSize, kSide, kTransform>(
            [&](int j) { return left + j >= 0 && left + j < map.shape.w; },
            [&](int i, int j) HWY_ATTR { return load(rows[i] + (at + j * channels)); },
            [&](int /*i*/, int /*j*/, Floats value) HWY_ATTR {
              store(value, out);
              out += to.position;
            });
      }
    }
  }

  template <bool kAccumulates, bool kMeasures>
  HWY_NOINLINE HWY_FLATTEN void restore_tiles(const Stack from, const Block block) const {
    const Shape shape = output_.shape;
    const Tile<kTile> first(shape, block.first_row);
    for (int c = 0; c < block.columns; c += kLanes) {
      Tile<kTile> tile = first;
      Moments moments{splat(0)};
      for (int t = 0; t < block.rows; ++t, tile.next()) {
        const float* in = from.values + t * from.row + c;
        float* out = output_.values + shape.index(tile.n, tile.y, tile.x, block.first_column + c);
        if (shape.c <= 4 * kLineFloats) {
          fetch_below<1>(output_, tile, 0, block.first_column + c);
        }
        const auto write = [&](int i, int j, Floats value) HWY_ATTR {
          if (tile.y + i < shape.h && tile.x + j < shape.w) {
            float* to = out + shape.index(0, i, j);
            store(kAccumulates ? hn::Add(value, load(to)) : value, to);
            if (kMeasures) {
              moments.pivot = t == 0 && i == 0 && j == 0 ? value : moments.pivot;
              moments.add(value);
            }
          }
        };
        transform_square<kSide, kTile, F::at>(
            kEveryColumn,
            [&](int i, int j) HWY_ATTR { return load(in + (kSide * i + j) * from.position); },
            write);
      }
      if (kMeasures) {
        double* sums = part_.operands.sums + block.first_column + c;
        moments.add_to(sums, sums + shape.c);
      }
    }
  }

  void apply_filter(const Block& block, const Stack& tiles) const {
    for (int i = 0; i < block.columns; i += kPanel) {
      const Stack filter = panel(i, block.columns);
      const auto width = static_cast<int>(filter.row);
      const Stack products(part_.wide, plan_.block_rows, width);
      for (int at = 0; at < kPositions; ++at) {
        multiply({block.rows, width, plan_.depth, tiles.at(at), tiles.row, 1, filter.at(at), width,
                  products.at(at), width, false, filter.at(at + 1), filter.position});
      }
      const Block own{block.first_row, block.rows, block.first_column + i, width};
      if (p_.accumulate) {
        restore_tiles<true, false>(products, own);
      } else {
        part_.operands.sums != nullptr ? restore_tiles<false, true>(products, own)
                                       : restore_tiles<false, false>(products, own);
      }
    }
  }

  void add_to_filter(const Block& block, const Stack& gradients) const {
    const Stack tiles(part_.wide, plan_.block_rows, staggered(block.columns));
    transform_tiles<kSide, F::bt>(input_, pad_, block, tiles);
    for (int at = 0; at < kPositions; ++at) {
      for (int i = 0; i < block.columns; i += kPanel) {
        const Stack filter = panel(i, block.columns);
        multiply({plan_.depth, static_cast<int>(filter.row), block.rows, gradients.at(at), 1,
                  gradients.row, tiles.at(at) + i, tiles.row, filter.at(at), filter.row,
                  block.first_row > part_.first_row,
                  i == 0 ? gradients.at(at + 1) : tiles.at(at + 1),
                  i == 0 ? gradients.position : tiles.position});
      }
    }
  }

  const Plan& plan_;
  const Problem& p_;
  const Part& part_;
  Map input_;
  Map output_;
  int pad_;
};

}  // namespace

void winograd_part(const Plan& plan, const Part& part) {
  plan.tile == 4 ? Winograd<4>(plan, part).run() : Winograd<2>(plan, part).run();
}

}  // namespace convoy::kernels::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::conv {

HWY_EXPORT(winograd_part);

void run_winograd(const Plan& plan, const Part& part) {
  HWY_DYNAMIC_DISPATCH(winograd_part)(plan, part);
}

}  // namespace convoy::kernels::conv
#endif
