// Plain loops, which the compiler vectorises for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/half.h"
#include "kernels/common/sampling.h"
#include "kernels/common/window_math.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

template <class From, class To, To (*Function)(From)>
void convert_as(const ConvertArgs& args, std::int64_t begin, std::int64_t end) {
  const auto* from = static_cast<const From*>(args.from);
  auto* to = static_cast<To*>(args.to);
  for (std::int64_t i = begin; i < end; ++i) {
    to[i] = Function(from[i]);
  }
}

void convert_range(const ConvertArgs& args, std::int64_t begin, std::int64_t end) {
  if (args.from_type == DType::bf16) {
    convert_as<std::uint16_t, float, bf16_to_float>(args, begin, end);
  } else if (args.from_type == DType::f16) {
    convert_as<std::uint16_t, float, f16_to_float>(args, begin, end);
  } else if (args.to_type == DType::bf16) {
    convert_as<float, std::uint16_t, float_to_bf16>(args, begin, end);
  } else {
    convert_as<float, std::uint16_t, float_to_f16>(args, begin, end);
  }
}

void accumulate_range(DType type, void* sum, const void* term, std::int64_t begin,
                      std::int64_t end) {
  if (type == DType::f32) {
    for (std::int64_t i = begin; i < end; ++i) {
      static_cast<float*>(sum)[i] += static_cast<const float*>(term)[i];
    }
    return;
  }
  auto* narrow = static_cast<std::uint16_t*>(sum);
  for (std::int64_t i = begin; i < end; ++i) {
    narrow[i] = float_to_bf16(bf16_to_float(narrow[i]) +
                              bf16_to_float(static_cast<const std::uint16_t*>(term)[i]));
  }
}

void augment_images(AugmentArgs args, std::int64_t begin, std::int64_t end) {
  const Shape shape = args.shape;
  for (auto n = static_cast<int>(begin); n < end; ++n) {
    float* out = static_cast<float*>(args.y) + shape.index(n, 0, 0);
    for (int y = 0; y < shape.h; ++y) {
      for (int x = 0; x < shape.w; ++x, out += shape.c) {
        const Shown own = shown_at(args, n, y, x);
        for (int c = 0; c < shape.c; ++c) {
          out[c] = c < args.image_channels ? own.value(c, args.scale[c], args.shift[c]) : 0;
        }
        if (args.terms != nullptr) {
          const Shown partner = shown_at(args, n + 1, y, x);
          const float share = own_share(*args.terms, y, x);
          for (int c = 0; c < args.image_channels; ++c) {
            out[c] = share * out[c] + (1 - share) * partner.value(c, args.scale[c], args.shift[c]);
          }
        }
      }
    }
  }
}

const char* target_name() {
  return HWY_TARGET <= HWY_AVX3 ? "AVX-512" : hwy::TargetName(HWY_TARGET);
}

}  // namespace convoy::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::kernels::cpu {

HWY_EXPORT(convert_range);
HWY_EXPORT(accumulate_range);
HWY_EXPORT(augment_images);
HWY_EXPORT(target_name);

void run(const ConvertArgs& args) {
  parallel_kernel(args.count, 1, HWY_DYNAMIC_DISPATCH(convert_range), args);
}

void run(const SampleArgs& args) {
  for (int position = 0; position < args.positions; ++position) {
    sample_position(args, position);
  }
}

void run(const DrawMaskArgs& args) {
  parallel_ranges(args.samples * args.sample_bytes, kChannelGroup,
                  [&](std::int64_t begin, std::int64_t end) {
                    for (std::int64_t at = begin; at < end; ++at) {
                      draw_mask_byte(args, at);
                    }
                  });
}

void run(const AugmentArgs& args) {
  parallel_kernel(args.shape.n, args.shape.elements() / args.shape.n,
                  HWY_DYNAMIC_DISPATCH(augment_images), args);
}

void accumulate(DType type, void* sum, const void* term, std::int64_t count) {
  parallel_ranges(count, 1, [&](std::int64_t begin, std::int64_t end) {
    HWY_DYNAMIC_DISPATCH(accumulate_range)(type, sum, term, begin, end);
  });
}

const char* vector_unit() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

}  // namespace convoy::kernels::cpu
#endif
