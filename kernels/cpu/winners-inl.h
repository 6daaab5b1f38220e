// Max-pooling's winners, which are bytes in memory, as vectors.
#if defined(CONVOY_KERNELS_CPU_WINNERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOY_KERNELS_CPU_WINNERS_INL_H
#undef CONVOY_KERNELS_CPU_WINNERS_INL_H
#else
#define CONVOY_KERNELS_CPU_WINNERS_INL_H
#endif

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

using IntTag = hn::RebindToSigned<Tag>;
using Ints = hn::Vec<IntTag>;

#if CONVOY_AVX512
// NOLINTBEGIN(portability-simd-intrinsics): as in simd-inl.h
HWY_INLINE Ints load_winners(const std::uint8_t* from, Lanes lanes) {
  return {_mm512_maskz_cvtepu8_epi32(0xffff, _mm_maskz_loadu_epi8(lanes.bits, from))};
}
HWY_INLINE void store_winners(Ints winners, std::uint8_t* to, Lanes lanes) {
  _mm_mask_storeu_epi8(to, lanes.bits, _mm512_maskz_cvtepi32_epi8(0xffff, winners.raw));
}
// NOLINTEND(portability-simd-intrinsics)
#else
using ByteTag = hn::Rebind<std::uint8_t, Tag>;
HWY_INLINE Ints load_winners(const std::uint8_t* from, Lanes /*all*/) {
  return hn::PromoteTo(IntTag(), hn::LoadU(ByteTag(), from));
}
HWY_INLINE void store_winners(Ints winners, std::uint8_t* to, Lanes /*all*/) {
  hn::StoreU(hn::DemoteTo(ByteTag(), winners), ByteTag(), to);
}
#endif

}  // namespace convoy::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
