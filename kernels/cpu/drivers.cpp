// The CPU's map and reduce drivers. They take the tensors a tile at a time: some whole pixels of
// one line, or a part of one wide pixel. Only the innermost loop is an operation's own.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/drivers.cpp"
#include <hwy/foreach_target.h>

#include <numeric>

#include "kernels/cpu/floats-inl.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/sum_chunks.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

template <class Arithmetic, std::size_t... Input>
void compute_floats(const Arithmetic& given, const float* const* inputs, float* HWY_RESTRICT first,
                    float* HWY_RESTRICT second, int count, std::index_sequence<Input...> /*all*/) {
  const Arithmetic arithmetic = given;
  const float* const from[] = {inputs[Input]...};
  for (int i = 0; i < count; ++i) {
    const auto results = Form<Arithmetic>::at(arithmetic, from[Input][i]...);
    first[i] = results[0];
    if constexpr (Form<Arithmetic>::kOutputs > 1) {
      second[i] = results[1];
    }
  }
}

struct Tile {
  Place place;  // of its first pixel
  int row;
  int pixels;
  int channel;
  int width;

  int floats() const { return pixels * width; }
};

// An input's tiles as dense floats. What is broadcast along a line is spelled out once, and kept.
class TileReader {
 public:
  const float* read(const Strided& input, const Tile& tile) {
    const std::int64_t first = input.offset(tile.place) + (input.spreads ? 0 : tile.channel);
    const std::int64_t step = input.strides[kWalkAxes - 1];
    if (!input.spreads && (step == tile.width || tile.pixels == 1)) {
      held_ = 0;
      return as_floats(input.type, input.data, first, tile.floats(), floats_);
    }
    if (step == 0 && first == first_ && tile.floats() <= held_) {
      return floats_;
    }
    for (int pixel = 0; pixel < tile.pixels; ++pixel) {
      float* to = floats_ + std::ptrdiff_t{pixel} * tile.width;
      *to = input.fallback;
      if (input.data != nullptr) {
        read_floats(input.type, input.data, first + pixel * step, input.spreads ? 1 : tile.width,
                    to);
      }
      if (input.spreads) {
        std::fill_n(to, tile.width, float{*to});
      }
    }
    first_ = first;
    held_ = tile.floats();
    return floats_;
  }

 private:
  alignas(64) float floats_[kTileFloats];
  std::int64_t first_ = 0;
  int held_ = 0;
};

// One thread's way through an operation.
class TileWorker {
 public:
  TileWorker(const DrivenOp& op, const Walk& walk) : op_(op), walk_(walk) {}

  // The first tile of a range of rows, and the one after a tile. Past the end it has no pixels.
  Tile first(int row, int end) const {
    const Place place = walk_.place(row);
    const int left = std::min(end - row, walk_.extents[kWalkAxes - 1] - place.at[kWalkAxes - 1]);
    return {place, row, std::min(left, std::max(kTileFloats / walk_.width, 1)), 0,
            std::min(walk_.width, kTileFloats)};
  }
  Tile next(Tile tile, int end) const {
    tile.channel += tile.width;
    tile.width = std::min(walk_.width - tile.channel, kTileFloats);
    return tile.width > 0 ? tile : first(tile.row + tile.pixels, end);
  }

  // Leaves the tile's results in results(), or the first of them in `direct` if that is given.
  void compute(const Tile& tile, float* direct = nullptr) {
    const float* inputs[Walk::kMostInputs] = {};
    for (int i = 0; i < Walk::kMostInputs && walk_.inputs[i].width > 0; ++i) {
      inputs[i] = readers_[i].read(walk_.inputs[i], tile);
    }
    float* outputs[] = {direct != nullptr ? direct : results_[0], results_[1]};
    const auto loop = [&]<class Arithmetic>(const Arithmetic& arithmetic) {
      compute_floats(arithmetic, inputs, outputs[0], outputs[1], tile.floats(),
                     typename Form<Arithmetic>::Inputs());
    };
    std::visit(loop, op_);
    const int real = walk_.channels - tile.channel;
    for (int at = 0; real < tile.width && at < tile.floats(); at += tile.width) {
      for (float* output : outputs) {
        std::fill(output + at + real, output + at + tile.width, 0.0F);
      }
    }
  }

  const float* results(int output, int at = 0) const { return results_[output] + at; }

 private:
  const DrivenOp& op_;
  const Walk& walk_;
  TileReader readers_[Walk::kMostInputs];
  alignas(64) float results_[Walk::kMostOutputs][kTileFloats];
};

void map_rows(const DrivenOp& op, const Walk& walk, int begin, int end) {
  TileWorker worker(op, walk);
  const Strided& output = walk.outputs[0];
  for (Tile tile = worker.first(begin, end); tile.pixels > 0; tile = worker.next(tile, end)) {
    const std::int64_t at = output.offset(tile.place) + tile.channel;
    if (output.type == DType::f32) {
      worker.compute(tile, static_cast<float*>(output.data) + at);
    } else {
      worker.compute(tile);
      write_floats(worker.results(0), tile.floats(), output.type, output.data, at);
    }
  }
}

float sum_of_floats(const float* terms, int count) {
  float sums[kChannelGroup] = {};
  for (int at = 0; at < count; at += kChannelGroup) {
    add_floats(sums, terms + at, 1, kChannelGroup);
  }
  return ((sums[0] + sums[4]) + (sums[1] + sums[5])) + ((sums[2] + sums[6]) + (sums[3] + sums[7]));
}

// The first stage, where each row has its own sums.
void sum_rows(const DrivenOp& op, const Walk& walk, const SumChunks& chunks, int begin, int end) {
  TileWorker worker(op, walk);
  for (Tile tile = worker.first(begin, end); tile.pixels > 0; tile = worker.next(tile, end)) {
    worker.compute(tile);
    for (int pixel = 0; pixel < tile.pixels; ++pixel) {
      for (int term = 0; term < chunks.terms; ++term) {
        float& sum = *chunks.partials(tile.row + pixel, term);
        sum = (tile.channel > 0 ? sum : 0) +
              sum_of_floats(worker.results(term, pixel * tile.width), tile.width);
      }
    }
  }
}

// The first stage, where each chunk of rows has a sum for each channel.
void sum_columns(const DrivenOp& op, const Walk& walk, const SumChunks& chunks, int begin,
                 int end) {
  TileWorker worker(op, walk);
  for (int chunk = begin; chunk < end; ++chunk) {
    std::fill_n(chunks.partials(chunk, 0), chunks.terms * walk.width, 0.0F);
    const int first = chunk % chunks.each * chunks.rows;
    const int row = chunk / chunks.each * walk.segment_rows + first;
    const int last = row + std::min(chunks.rows, walk.segment_rows - first);
    for (Tile tile = worker.first(row, last); tile.pixels > 0; tile = worker.next(tile, last)) {
      worker.compute(tile);
      for (int term = 0; term < chunks.terms; ++term) {
        for (int at = 0; at < tile.floats(); at += tile.width) {
          add_floats(chunks.partials(chunk, term) + tile.channel, worker.results(term, at), 1,
                     tile.width);
        }
      }
    }
  }
}

// The second stage, for one term of one segment.
template <class Arithmetic>
void finish_segment(const Arithmetic& arithmetic, const Walk& walk, const SumChunks& chunks,
                    int segment, int term) {
  const Strided& output = walk.outputs[term];
  const std::int64_t first = output.offset(walk.place(segment * walk.segment_rows));
  const int span = walk.sums_rows() ? 1 : walk.span;
  float result = 0;
  for (int c = 0; c < output.width; ++c) {
    if (c >= output.channels) {
      result = 0;
    } else if (c % span == 0) {
      double sum = 0;
      for (int chunk = segment * chunks.each; chunk < (segment + 1) * chunks.each; ++chunk) {
        const float* partials = chunks.partials(chunk, term) + c;
        sum = std::accumulate(partials, partials + span, sum);
      }
      result = Form<Arithmetic>::result(arithmetic, static_cast<float>(sum), walk.count());
    }
    write_float(result, output.type, output.data, first + c);
  }
}

void finish_segments(const DrivenOp& op, const Walk& walk, const SumChunks& chunks, int begin,
                     int end) {
  std::visit(
      [&]<class Kind>(const Kind& kind) {
        if constexpr (Sums<Kind>) {
          for (int item = begin * chunks.terms; item < end * chunks.terms; ++item) {
            finish_segment(kind, walk, chunks, item / chunks.terms, item % chunks.terms);
          }
        }
      },
      op);
}

}  // namespace convoy::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::cpu {
namespace {

HWY_EXPORT(map_rows);
HWY_EXPORT(sum_rows);
HWY_EXPORT(sum_columns);
HWY_EXPORT(finish_segments);

// Calls kernel(arguments..., begin, end).
void share_out(int count, std::int64_t weight, auto kernel, const auto&... arguments) {
  parallel_ranges(count, weight, [&](std::int64_t begin, std::int64_t end) {
    kernel(arguments..., static_cast<int>(begin), static_cast<int>(end));
  });
}

}  // namespace

std::size_t scratch_bytes(const DrivenOp& op) {
  const Walk walk = walk_of(op);
  return walk.terms > 0 ? SumChunks(walk, nullptr).bytes() : 0;
}

void run(const DrivenOp& op, void* scratch) {
  const Walk walk = walk_of(op);
  if (walk.terms == 0) {
    share_out(walk.rows, walk.width, HWY_DYNAMIC_DISPATCH(map_rows), op, walk);
    return;
  }
  const SumChunks chunks(walk, scratch);
  share_out(chunks.count, std::int64_t{chunks.rows} * walk.width,
            walk.sums_rows() ? HWY_DYNAMIC_DISPATCH(sum_rows) : HWY_DYNAMIC_DISPATCH(sum_columns),
            op, walk, chunks);
  share_out(walk.segments(), std::int64_t{chunks.each} * chunks.width * kChannelGroup,
            HWY_DYNAMIC_DISPATCH(finish_segments), op, walk, chunks);
}

}  // namespace convoy::kernels::cpu
#endif
