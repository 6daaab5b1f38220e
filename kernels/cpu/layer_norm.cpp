// Layer norm, a pixel at a time. The pixel is read from memory once, and then lies in the first
// cache.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/layer_norm.cpp"
#include <hwy/foreach_target.h>

#include <cmath>

#include "kernels/cpu/channel_sums.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

// Calls visit(channel, lanes, keep) for each vector of a pixel. keep(values) zeroes the padding.
HWY_INLINE void for_each_vector(const Tensor& map, auto visit) {
  int c = 0;
  for (; c + kLanes <= map.channels(); c += kLanes) {
    visit(c, Lanes{}, [](Floats values) HWY_ATTR { return values; });
  }
  for (; c < map.shape.c; c += kLanes) {
    const Mask real = real_channels(map, c);
    visit(c, lanes_of(map.shape.c - c),
          [real](Floats values) HWY_ATTR { return hn::IfThenElseZero(real, values); });
  }
}

HWY_INLINE Floats mean_of_lanes(Floats sums, Floats share) {
  return hn::Mul(hn::SumOfLanes(Tag(), sums), share);
}

// The variance is summed around the mean, so that a large mean does not swamp it.
HWY_FLATTEN void normalise_rows(LayerNorm op, std::int64_t begin, std::int64_t end) {
  const Floats share = splat(1.0 / op.x.channels());
  alignas(64) float held[kWidestLayerNorm];
  for (std::int64_t row = begin; row < end; ++row) {
    const std::int64_t first = row * op.x.shape.c;
    Floats sum = splat(0);
    for_each_vector(op.x, [&](int c, Lanes lanes, auto keep) HWY_ATTR {
      const Floats x = keep(hn::Add(load(op.x, first + c, lanes), load_or(0, op.bias, c, lanes)));
      store(x, held + c);
      sum = hn::Add(sum, x);
    });
    const Floats mean = mean_of_lanes(sum, share);
    Floats squares = splat(0);
    for_each_vector(op.x, [&](int c, Lanes /*lanes*/, auto keep) HWY_ATTR {
      const Floats centred = keep(hn::Sub(load(held + c), mean));
      squares = hn::MulAdd(centred, centred, squares);
    });
    const float variance = hn::GetLane(mean_of_lanes(squares, share));
    op.mean[row] = hn::GetLane(mean);
    op.inv_std[row] = 1 / std::sqrt(variance + static_cast<float>(op.epsilon));
    const Floats inv_std = splat(op.inv_std[row]);
    for_each_vector(op.x, [&](int c, Lanes lanes, auto keep) HWY_ATTR {
      const Floats normalised = hn::Mul(hn::Sub(load(held + c), mean), inv_std);
      store(keep(hn::MulAdd(normalised, load(op.gamma, c, lanes), load(op.beta, c, lanes))), op.y,
            first + c, lanes);
    });
  }
}

// `sums` is [dgamma, dbeta, dbias][channel].
HWY_FLATTEN void differentiate_pixels(LayerNormGrad op, std::int64_t begin, std::int64_t end,
                                      float* sums) {
  const std::int64_t width = op.x.shape.c;
  const Floats share = splat(1.0 / op.x.channels());
  alignas(64) float normalised[kWidestLayerNorm];
  alignas(64) float gradients[kWidestLayerNorm];
  for (std::int64_t row = begin; row < end; ++row) {
    const Floats mean = splat(op.mean[row]);
    const Floats inv_std = splat(op.inv_std[row]);
    Floats along = splat(0);
    Floats sum = splat(0);
    for_each_vector(op.x, [&](int c, Lanes lanes, auto keep) HWY_ATTR {
      const Floats x = hn::Add(load(op.x, row * width + c, lanes), load_or(0, op.bias, c, lanes));
      const Floats own = hn::Mul(hn::Sub(x, mean), inv_std);
      const Floats dy = load(op.dy, row * width + c, lanes);
      const Floats gradient = keep(hn::Mul(dy, load(op.gamma, c, lanes)));
      add_to(sums + c, hn::Mul(dy, own), lanes);
      add_to(sums + width + c, dy, lanes);
      store(own, normalised + c);
      store(gradient, gradients + c);
      along = hn::MulAdd(gradient, own, along);
      sum = hn::Add(sum, gradient);
    });
    const Floats slope = mean_of_lanes(along, share);
    const Floats offset = mean_of_lanes(sum, share);
    for_each_vector(op.x, [&](int c, Lanes lanes, auto keep) HWY_ATTR {
      const Floats taken = hn::MulAdd(load(normalised + c), slope, offset);
      const Floats dx = keep(hn::Mul(hn::Sub(load(gradients + c), taken), inv_std));
      add_to(sums + 2 * width + c, dx, lanes);
      if (op.dx) {
        store(dx, op.dx, row * width + c, lanes);
      }
    });
  }
}

}  // namespace convoy::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::cpu {

HWY_EXPORT(normalise_rows);
HWY_EXPORT(differentiate_pixels);

void run(const LayerNorm& op) {
  parallel_kernel(op.x.shape.rows(), op.x.shape.c, HWY_DYNAMIC_DISPATCH(normalise_rows), op);
}

std::size_t scratch_bytes(const LayerNormGrad& op) {
  return ChannelSums(op.size(), 3).scratch_bytes();
}

void run(const LayerNormGrad& op, void* scratch) {
  ChannelSums sums(op.size(), 3, scratch);
  sums.compute(HWY_DYNAMIC_DISPATCH(differentiate_pixels), op);
  for (int c = 0; c < op.size().channels; ++c) {
    write_gradients(op, c, sums.total(0, c), sums.total(1, c), sums.total(2, c));
  }
}

}  // namespace convoy::kernels::cpu
#endif
