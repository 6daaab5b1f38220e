// The operations that move values. Each thread takes one channel group at a time.
#include "kernels/cuda/any_type.cuh"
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

// A pixel_grid over y. A group whose sources lie in step is one load, and any other is eight.
__global__ void __launch_bounds__(kBlockThreads, 2) regroup(Regroup op, int terms) {
  const int channel = thread_channel();
  const Shape& to = op.y.shape;
  int offsets[kChannelGroup];
  bool in_step = true;
#pragma unroll
  for (int i = 0; i < kChannelGroup; ++i) {
    offsets[i] = source_offset(op, Along::channels, channel + i);
    in_step = in_step && offsets[i] == offsets[0] + i;
  }
  for (std::int64_t row = first_row(); channel < to.c && row < to.rows(); row += row_step()) {
    const Pixel out = pixel_at(row, to);
    const std::int64_t pixel = op.x.shape.index(out.n, 0, 0) +
                               source_offset(op, Along::rows, out.y) +
                               source_offset(op, Along::columns, out.x);
    Group sum = {};
    for (int term = 0; term < terms; ++term) {
      const std::int64_t at = pixel + source_offset(op, Along::nothing, term);
      const Group value =
          in_step && (at + offsets[0]) % kChannelGroup == 0
              ? widened(op.x.type, fetch(op.x, at + offsets[0]))
              : make_group([&](int i) { return load_one(op.x.type, op.x.data, at + offsets[i]); });
      sum = make_group([&](int i) { return sum[i] + value[i]; });
    }
    store_real([&](int i) { return sum[i]; }, op.y, row * to.c + channel, channel);
  }
}

// A pixel_grid over the small map. Calls visit(its element, the large map's).
template <class Visit>
__device__ __forceinline__ void for_each_taken(const Shape& small, const Shape& large,
                                               const Window& window, Visit visit) {
  const int channel = thread_channel();
  for (std::int64_t row = first_row(); row < small.rows(); row += row_step()) {
    const Pixel at = pixel_at(row, small);
    visit(row * small.c + channel,
          large.index(at.n, window.rows.start(at.y), window.columns.start(at.x), channel));
  }
}

__global__ void __launch_bounds__(kBlockThreads, 4) subsample(Subsample op) {
  if (thread_channel() >= op.y.shape.c) {
    return;
  }
  const Group pivot = load<float>(op.pivot, thread_channel());
  for_each_taken(op.y.shape, op.x.shape, op.window, [&](std::int64_t to, std::int64_t from) {
    const Group x = widened(op.x.type, fetch(op.x, from));
    store_as(op.y.type, make_group([&](int i) { return x[i] - pivot[i]; }), op.y.data, to);
  });
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads, 4) subsample_gradient(SubsampleGrad op) {
  if (thread_channel() >= op.dy.shape.c) {
    return;
  }
  for_each_taken(op.dy.shape, op.dx.shape, op.window, [&](std::int64_t from, std::int64_t to) {
    const unsigned bits = op.mask ? __ldg(op.mask.get() + (to >> 3)) : 0xffU;
    const Group dy = load<T>(op.dy, from);
    const Group dx = unpack(*reinterpret_cast<const Packed<T>*>(static_cast<T*>(op.dx.data) + to));
    store<T>(make_group([&](int i) { return (bits >> i & 1) != 0 ? dx[i] + dy[i] : dx[i]; }), op.dx,
             to);
  });
}

// A flat_grid over y's elements.
__global__ void pack_filter(PackFilter op) {
  for (int at = first_item(); at < op.y.elements(); at += item_step()) {
    const std::int64_t from = packed_source(op, at);
    store_one(op.y.type, from < 0 ? 0.0F : load_one(op.x.type, op.x.data, from), op.y.data, at);
  }
}

}  // namespace

void run(const Subsample& op, cudaStream_t stream) {
  launch(subsample, pixel_grid(op.y.type, op.y.shape), stream, op);
}

void run(const SubsampleGrad& op, cudaStream_t stream) {
  with_element_type(op.dy.type, [&]<class T>(T) {
    launch(subsample_gradient<T>, pixel_grid(op.dy.type, op.dy.shape), stream, op);
  });
}

void run(const PackFilter& op, cudaStream_t stream) {
  launch(pack_filter, flat_grid(op.y.elements()), stream, op);
}

void run(const Regroup& op, cudaStream_t stream) {
  launch(regroup, pixel_grid(op.y.type, op.y.shape), stream, op, count_terms(op));
}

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
