// Copies of filters and activations, in the order and the type in which the product reads them.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/conv/packing.cpp"
#include <hwy/foreach_target.h>

#include <cstring>

#include "kernels/cpu/conv/product-inl.h"
#include "kernels/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::conv::HWY_NAMESPACE {
namespace {

// Of two vectors that hold bf16 values.
HWY_INLINE Floats paired(Floats first, Floats second) {
  const hn::RebindToUnsigned<Tag> words;
  return hn::Or(hn::BitCast(Tag(), hn::ShiftRight<16>(hn::BitCast(words, first))), second);
}

// to[k * to_stride + n] = from[n * stride + k], for one channel group of n.
void transpose_group(const float* from, std::int64_t stride, int depth, float* to,
                     std::int64_t to_stride) {
  int k = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::FixedTag<float, 4> four;
  for (; k + 4 <= depth; k += 4) {
    for (int n = 0; n < kChannelGroup; n += 4) {
      const float* in = from + n * stride + k;
      float* out = to + k * to_stride + n;
      __builtin_prefetch(in + (kChannelGroup + k / 4 % 4) * stride, 0, 2);
      const auto r0 = hn::LoadU(four, in);
      const auto r1 = hn::LoadU(four, in += stride);
      const auto r2 = hn::LoadU(four, in += stride);
      const auto r3 = hn::LoadU(four, in + stride);
      const auto low02 = hn::InterleaveLower(four, r0, r2);
      const auto low13 = hn::InterleaveLower(four, r1, r3);
      const auto high02 = hn::InterleaveUpper(four, r0, r2);
      const auto high13 = hn::InterleaveUpper(four, r1, r3);
      hn::StoreU(hn::InterleaveLower(four, low02, low13), four, out);
      hn::StoreU(hn::InterleaveUpper(four, low02, low13), four, out += to_stride);
      hn::StoreU(hn::InterleaveLower(four, high02, high13), four, out += to_stride);
      hn::StoreU(hn::InterleaveUpper(four, high02, high13), four, out + to_stride);
    }
  }
#endif
  for (; k < depth; ++k) {
    for (int n = 0; n < kChannelGroup; ++n) {
      std::memcpy(to + k * to_stride + n, from + n * stride + k, sizeof(float));
    }
  }
}

}  // namespace

void pack_rows(const Slab& given, bool pairs, float* to, std::int64_t to_stride) {
  const Slab from = given;
  with_element_type(from.type, [&]<class T>(T) HWY_ATTR {
    const T* in = static_cast<const T*>(from.data) + from.first;
    const int together = pairs ? 2 : 1;
    for (int row = 0; row < from.rows; row += together, to += to_stride) {
      const bool has_partner = pairs && row + 1 < from.rows;
      for (int c = 0; c < from.columns; c += kLanes) {
        const Lanes lanes = lanes_of(from.columns - c);
        const T* at = in + row * from.stride + c;
        const Floats first = load(at, lanes);
        store(pairs ? paired(first, has_partner ? load(at + from.stride, lanes) : splat(0)) : first,
              to + c);
      }
    }
  });
}

void pack_columns(const Slab& from, bool pairs, float* to, std::int64_t to_stride, float* spare) {
  const int depth = pairs ? ceil_div(from.columns, 2) : from.columns;
  const bool has_words = pairs ? from.columns % 2 == 0 : from.type == DType::f32;
  const std::size_t bytes = size_of(from.type);
  for (int row = 0; row < round_up(from.rows, kLanes); row += kChannelGroup) {
    const std::int64_t first = from.first + row * from.stride;
    const std::byte* in = static_cast<const std::byte*>(from.data) + first * bytes;
    if (has_words && row < from.rows) {
      transpose_group(reinterpret_cast<const float*>(in), from.stride / (pairs ? 2 : 1), depth,
                      to + row, to_stride);
      continue;
    }
    for (std::int64_t n = 0; n < kChannelGroup; ++n) {
      float* words = spare + n * depth;
      if (row >= from.rows) {
        std::fill_n(words, depth, 0.0F);
      } else if (pairs) {
        words[depth - 1] = 0;
        std::memcpy(words, in + n * from.stride * bytes, from.columns * bytes);
      } else {
        read_floats(from.type, from.data, first + n * from.stride, depth, words);
      }
    }
    transpose_group(spare, depth, depth, to + row, to_stride);
  }
}

}  // namespace convoy::kernels::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
