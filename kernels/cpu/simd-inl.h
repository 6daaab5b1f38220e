// Vector helpers, compiled once for each instruction set. Highway includes this file repeatedly,
// hence the guard that toggles.
#if defined(CONVOY_KERNELS_CPU_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOY_KERNELS_CPU_SIMD_INL_H
#undef CONVOY_KERNELS_CPU_SIMD_INL_H
#else
#define CONVOY_KERNELS_CPU_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include "kernels/ops/norm.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// At most one channel group, so that no loop has a tail. These kernels wait for memory, and would
// gain little from wider vectors.
using Tag = hn::CappedTag<float, kChannelGroup>;
using Floats = hn::Vec<Tag>;
using Mask = hn::Mask<Tag>;

HWY_INLINE int lanes() { return static_cast<int>(hn::Lanes(Tag())); }
HWY_INLINE Floats splat(float value) { return hn::Set(Tag(), value); }

HWY_INLINE Floats load(const void* floats, std::int64_t at) {
  return hn::LoadU(Tag(), static_cast<const float*>(floats) + at);
}

HWY_INLINE void store(Floats values, void* floats, std::int64_t at) {
  hn::StoreU(values, Tag(), static_cast<float*>(floats) + at);
}

HWY_INLINE Floats load(const Tensor& tensor, std::int64_t at) { return load(tensor.data, at); }

HWY_INLINE void store(Floats values, const Tensor& tensor, std::int64_t at) {
  store(values, tensor.data, at);
}

HWY_INLINE Floats load_affine(const Affine& affine, std::int64_t at, int channel) {
  const Floats x = load(affine.x, at);
  if (affine.scale) {
    return hn::MulAdd(x, load(affine.scale, channel), load(affine.shift, channel));
  }
  return affine.shift ? hn::Add(x, load(affine.shift, channel)) : x;
}

// The bits of one byte must be stored in order.
HWY_INLINE void store_mask(Mask mask, const Bits& bits, std::int64_t at) {
  std::uint8_t packed[8];
  hn::StoreMaskBits(Tag(), mask, packed);
  const int first = lanes() == kChannelGroup ? 0 : static_cast<int>(at & 7);
  bits[at >> 3] =
      static_cast<std::uint8_t>(first == 0 ? packed[0] : bits[at >> 3] | packed[0] << first);
}

// dy where the mask, if there is one, is set.
HWY_INLINE Floats load_masked(const Tensor& dy, const Bits& bits, std::int64_t at) {
  if (!bits) {
    return load(dy, at);
  }
  const int first = lanes() == kChannelGroup ? 0 : static_cast<int>(at & 7);
  const std::uint8_t packed[8] = {
      static_cast<std::uint8_t>(bits[at >> 3] >> first & ((1 << lanes()) - 1))};
  return hn::IfThenElseZero(hn::LoadMaskBits(Tag(), packed), load(dy, at));
}

}  // namespace convoy::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
