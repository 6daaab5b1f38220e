// Splice and Resample. Each thread gathers one channel group of the output at a time.
#include "kernels/cuda/group.cuh"
#include "kernels/cuda/kernels.h"

namespace convoy::kernels::cuda {
namespace {

// What a piece has for a group of the output. Unless the two are in step, it takes single elements.
template <class T>
__device__ __forceinline__ Group load_piece(const Piece& piece, std::int64_t row, int channel) {
  const int first = channel - piece.to;
  if (first <= -kChannelGroup || first >= piece.count || piece.count == 0) {
    return {};
  }
  const std::int64_t at = row * piece.x.shape.c + piece.from + first;
  if (first >= 0 && first + kChannelGroup <= piece.count && at % kChannelGroup == 0) {
    return load<T>(piece.x, at);
  }
  return make_group([&](int i) {
    return first + i >= 0 && first + i < piece.count
               ? static_cast<float>(static_cast<const T*>(piece.x.data)[at + i])
               : 0.0F;
  });
}

// A pixel_grid over y.
template <class T>
__global__ void __launch_bounds__(kBlockThreads, 2) splice(Splice op) {
  const int channel = thread_channel();
  const Shape& shape = op.y.shape;
  for (std::int64_t row = first_row(); channel < shape.c && row < shape.rows(); row += row_step()) {
    Group sum = {};
#pragma unroll
    for (int piece = 0; piece < Splice::kMostPieces; ++piece) {
      const Group term = load_piece<T>(op.pieces[piece], row, channel);
      sum = make_group([&](int i) { return sum[i] + term[i]; });
    }
    store<T>(sum, op.y, row * shape.c + channel);
  }
}

// A pixel_grid over y.
template <class T>
__global__ void __launch_bounds__(kBlockThreads, 2) resample(Resample op) {
  const int channel = thread_channel();
  const Shape& from = op.x.shape;
  const Shape& to = op.y.shape;
  const Taps down(op, op.window.rows, from.h, to.h);
  const Taps across(op, op.window.columns, from.w, to.w);
  for (std::int64_t row = first_row(); channel < to.c && row < to.rows(); row += row_step()) {
    const Pixel out = pixel_at(row, to);
    const Range rows = down.sources(out.y);
    const Range columns = across.sources(out.x);
    Group sum = {};
    for (int y = rows.begin; y < rows.end; ++y) {
      const float row_weight = down.weight(out.y, y);
      for (int x = columns.begin; x < columns.end; ++x) {
        if (const float weight = row_weight * across.weight(out.x, x); weight != 0) {
          const Group value = load<T>(op.x, from.index(out.n, y, x, channel));
          sum = make_group([&](int i) { return fmaf(weight, value[i], sum[i]); });
        }
      }
    }
    store<T>(sum, op.y, row * to.c + channel);
  }
}

}  // namespace

void run(const Splice& op, cudaStream_t stream) {
  with_element_type(op.y.type, [&]<class T>(T) {
    launch(splice<T>, pixel_grid(op.y.type, op.y.shape), stream, op);
  });
}

void run(const Resample& op, cudaStream_t stream) {
  with_element_type(op.y.type, [&]<class T>(T) {
    launch(resample<T>, pixel_grid(op.y.type, op.y.shape), stream, op);
  });
}

}  // namespace convoy::kernels::cuda
