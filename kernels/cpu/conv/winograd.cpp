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
template <int kForWriting, int kTile, class T>
HWY_INLINE void fetch_below(const T* values, const Shape& map, const Tile<kTile>& tile, int pad,
                            int channel) {
  const T* share =
      values + map.index(tile.n, tile.y + kTile + pad, tile.x * kTile, channel * kTile * kTile);
#pragma GCC unroll 16
  for (std::size_t i = 0; i < std::size_t{kTile} * kTile * kLanes;
       i += kLineFloats * sizeof(float) / sizeof(T)) {
    __builtin_prefetch(share + i, kForWriting, 2);
  }
}

// Adjacent channels of a map.
struct Channels {
  int first;
  int count;
};

template <int kTile>
class Winograd {
  using F = Minimal<kTile>;
  static constexpr int kSide = kTile + 2;
  static constexpr int kPositions = kSide * kSide;

 public:
  Winograd(const Plan& plan, const Part& part)
      : plan_(plan),
        p_(part.problem),
        part_(part),
        input_(p_.x),
        output_(p_.y),
        pad_(p_.window.rows.before) {
    if (p_.pass == ConvPass::dgrad) {
      std::swap(input_, output_);
      pad_ = 2 - pad_;
    }
  }

  void run() const {
    const bool learns = p_.pass == ConvPass::wgrad;
    const Chunk& chunk = part_.panels;
    const Rows rows = part_.share_of(plan_.rows, plan_.block_rows);
    const bool has_tiles =
        part_.same_rows && rows.end - rows.first <= plan_.block_rows && p_.groups() == 1;
    for (int index = chunk.first; index < chunk.end && !learns && !part_.same_panels; ++index) {
      transform_filter(plan_.panel(index), filter_of(chunk, index));
    }
    std::fill_n(part_.spare, std::max(p_.x.shape.index(0, 1, 0), p_.y.shape.index(0, 1, 0)), 0.0F);
    const int first_group = plan_.panel(chunk.first).group;
    const Channels deep{first_group * plan_.depth,
                        (plan_.panel(chunk.end - 1).group + 1 - first_group) * plan_.depth};
    const Stack stack(part_.deep, plan_.block_rows, staggered(deep.count));
    for (std::int64_t row = rows.first; row < rows.end; row += plan_.block_rows) {
      const Block block{row,
                        static_cast<int>(std::min<std::int64_t>(plan_.block_rows, rows.end - row))};
      if (!has_tiles) {
        learns ? transform<kTile, F::a>(output_, 0, block, deep, stack)
               : transform<kSide, F::bt>(input_, pad_, block, deep, stack);
      }
      learns ? add_to_filter(chunk, block, stack, row == rows.first)
             : apply_filter(chunk, block, stack);
    }
    for (int index = chunk.first; index < chunk.end && learns; ++index) {
      restore_filter(plan_.panel(index), filter_of(chunk, index));
    }
  }

 private:
  // Its rows are as long as it has columns.
  Stack filter_of(const Chunk& chunk, int index) const {
    return {part_.filter + (index - chunk.first) * plan_.panel_room, plan_.depth,
            plan_.panel(index).width};
  }

  int column_of(const Panel& panel) const { return panel.group * plan_.columns + panel.first; }

  HWY_NOINLINE HWY_FLATTEN void transform_filter(const Panel& panel, const Stack to) const {
    const Tensor& w = p_.w;
    const float* from = part_.spare;
    std::int64_t tap = plan_.depth * to.row;
    std::int64_t step = to.row;
    if (p_.pass == ConvPass::forward) {
      pack_columns({w.data, w.type, w.shape.index(column_of(panel), 0, 0), w.shape.index(1, 0, 0),
                    panel.width, 9 * plan_.depth},
                   false, part_.spare, to.row, part_.spare + 9 * tap);
    } else {
      pack_rows({w.data, w.type, w.shape.index(panel.group * plan_.depth, 0, 0, panel.first),
                 w.shape.c, 9 * plan_.depth, panel.width},
                false, part_.spare, to.row);
      from += 8 * to.row;
      tap = -to.row;
      step = 9 * to.row;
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

  HWY_NOINLINE HWY_FLATTEN void restore_filter(const Panel& panel, const Stack from) const {
    const Tensor dw = p_.w;
    for (int k = 0; k < plan_.depth; ++k) {
      for (int c = 0; c < from.row; c += kLanes) {
        const float* in = from.values + k * from.row + c;
        std::int64_t at = dw.shape.index(panel.group * plan_.depth + k, 0, 0, panel.first + c);
        transform_square<kSide, 3, F::gt>(
            kEveryColumn,
            [&](int i, int j) HWY_ATTR { return load(in + (kSide * i + j) * from.position); },
            [&](int /*i*/, int /*j*/, Floats value) HWY_ATTR {
              store(value, dw, at, {});
              at += dw.shape.c;
            });
      }
    }
  }

  template <int kSize, Line<kSide> (*kTransform)(const Line<kSize>&)>
  void transform(const Tensor& map, int pad, const Block& block, Channels channels,
                 const Stack& to) const {
    with_element_type(map.type, [&]<class T>(T) {
      transform_tiles<kSize, kTransform>(static_cast<const T*>(map.data), map.shape, pad, block,
                                         channels, to);
    });
  }

  // Squares of kSize, which start `pad` before each tile. Rows beyond the map are read from zeros.
  template <int kSize, Line<kSide> (*kTransform)(const Line<kSize>&), class T>
  HWY_NOINLINE HWY_FLATTEN void transform_tiles(const T* values, const Shape map, int pad,
                                                const Block block, const Channels channels,
                                                const Stack to) const {
    const std::int64_t pixel = map.c;
    Tile<kTile> tile(output_.shape, block.first_row);
    for (int t = 0; t < block.rows; ++t, tile.next()) {
      const T* rows[kSize];
      for (int i = 0; i < kSize; ++i) {
        const int y = tile.y - pad + i;
        rows[i] = y >= 0 && y < map.h ? values + map.index(tile.n, y, 0)
                                      : reinterpret_cast<const T*>(part_.spare);
      }
      const int left = tile.x - pad;
      for (int c = 0; c < channels.count; c += kLanes) {
        const std::int64_t at = left * pixel + channels.first + c;
        if (channels.count == pixel) {
          fetch_below<0>(values, map, tile, pad, c);
        }
        float* out = to.values + t * to.row + c;
        transform_square<kSize, kSide, kTransform>(
            [&](int j) { return left + j >= 0 && left + j < map.w; },
            [&](int i, int j) HWY_ATTR { return load(rows[i] + (at + j * pixel)); },
            [&](int /*i*/, int /*j*/, Floats value) HWY_ATTR {
              store(value, out);
              out += to.position;
            });
      }
    }
  }

  template <class T, Ending kEnding>
  HWY_NOINLINE HWY_FLATTEN void restore_tiles(const Stack from, const Block block,
                                              int first_channel) const {
    const Shape shape = output_.shape;
    T* values = static_cast<T*>(output_.data);
    const Tile<kTile> first(shape, block.first_row);
    for (int c = 0; c < from.row; c += kLanes) {
      Tile<kTile> tile = first;
      Moments moments;
      for (int t = 0; t < block.rows; ++t, tile.next()) {
        const float* in = from.values + t * from.row + c;
        T* out = values + shape.index(tile.n, tile.y, tile.x, first_channel + c);
        if (shape.c <= 4 * kLineFloats) {
          fetch_below<1>(values, shape, tile, 0, first_channel + c);
        }
        const int height = std::min(kTile, shape.h - tile.y);
        const int width = std::min(kTile, shape.w - tile.x);
        transform_square<kSide, kTile, F::at>(
            kEveryColumn,
            [&](int i, int j) HWY_ATTR { return load(in + (kSide * i + j) * from.position); },
            [&](int i, int j, Floats value) HWY_ATTR {
              if (i == 0 && j == 0) {
                moments.expect(value, height * width);
              }
              if (i < height && j < width) {
                put<T, kEnding>(value, out + shape.index(0, i, j), {}, moments);
              }
            });
      }
      if constexpr (kEnding == Ending::measures) {
        moments.add_to(p_, first_channel + c);
      }
    }
  }

  // Where a panel's group begins among those of its chunk.
  std::int64_t depth_before(const Chunk& chunk, const Panel& panel) const {
    return std::int64_t{panel.group - plan_.panel(chunk.first).group} * plan_.depth;
  }

  void apply_filter(const Chunk& chunk, const Block& block, const Stack& tiles) const {
    for (int index = chunk.first; index < chunk.end; ++index) {
      const Panel panel = plan_.panel(index);
      const Stack filter = filter_of(chunk, index);
      const Stack products(part_.wide, plan_.block_rows, panel.width);
      const std::int64_t before = depth_before(chunk, panel);
      for (int at = 0; at < kPositions; ++at) {
        multiply({block.rows, panel.width, plan_.depth, tiles.at(at) + before, tiles.row, 1,
                  filter.at(at), panel.width, products.at(at), panel.width, false,
                  filter.at(at + 1), filter.position});
      }
      with_ending(p_, [&]<class T, Ending kEnding>() {
        restore_tiles<T, kEnding>(products, block, column_of(panel));
      });
    }
  }

  void add_to_filter(const Chunk& chunk, const Block& block, const Stack& gradients,
                     bool is_first) const {
    const Panel last = plan_.panel(chunk.end - 1);
    const int first = column_of(plan_.panel(chunk.first));
    const Channels channels{first, column_of(last) + last.width - first};
    const Stack tiles(part_.wide, plan_.block_rows, staggered(channels.count));
    transform<kSide, F::bt>(input_, pad_, block, channels, tiles);
    for (int at = 0; at < kPositions; ++at) {
      for (int index = chunk.first; index < chunk.end; ++index) {
        const Panel panel = plan_.panel(index);
        const Stack filter = filter_of(chunk, index);
        const Stack& next = index == chunk.first ? gradients : tiles;
        multiply({plan_.depth, panel.width, block.rows,
                  gradients.at(at) + depth_before(chunk, panel), 1, gradients.row,
                  tiles.at(at) + column_of(panel) - first, tiles.row, filter.at(at), filter.row,
                  !is_first, next.at(at + 1), next.position});
      }
    }
  }

  const Plan& plan_;
  const Problem& p_;
  const Part& part_;
  Tensor input_;
  Tensor output_;
  int pad_;
};

}  // namespace

void winograd_part(const Plan& plan, const Part& part) {
  plan.tile() == 4 ? Winograd<4>(plan, part).run() : Winograd<2>(plan, part).run();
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
