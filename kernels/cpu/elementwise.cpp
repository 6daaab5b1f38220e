// Plain loops, which the compiler vectorises for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/floats-inl.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/ops/input.h"

HWY_BEFORE_NAMESPACE();
namespace convoy::kernels::cpu::HWY_NAMESPACE {

void convert_range(const Convert& op, std::int64_t begin, std::int64_t end) {
  if (op.to.type == DType::f32) {
    read_floats(op.from.type, op.from.data, begin, end - begin,
                static_cast<float*>(op.to.data) + begin);
  } else {
    write_floats(static_cast<const float*>(op.from.data) + begin, end - begin, op.to.type,
                 op.to.data, begin);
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

void augment_images(Augment op, std::int64_t begin, std::int64_t end) {
  const Shape shape = op.y.shape;
  for (auto n = static_cast<int>(begin); n < end; ++n) {
    float* out = static_cast<float*>(op.y.data) + shape.index(n, 0, 0);
    for (int y = 0; y < shape.h; ++y) {
      for (int x = 0; x < shape.w; ++x, out += shape.c) {
        const Shown own = shown_at(op, n, y, x);
        for (int c = 0; c < shape.c; ++c) {
          out[c] = c < op.images.shape.c ? own.value(c, op.scale[c], op.shift[c]) : 0;
        }
        if (op.terms) {
          const Shown partner = shown_at(op, n + 1, y, x);
          const float share = own_share(*op.terms, y, x);
          for (int c = 0; c < op.images.shape.c; ++c) {
            out[c] = share * out[c] + (1 - share) * partner.value(c, op.scale[c], op.shift[c]);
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

void run(const Convert& op) {
  parallel_kernel(op.from.elements(), 1, HWY_DYNAMIC_DISPATCH(convert_range), op);
}

void run(const Sample& op) {
  for (int position = 0; position < op.labels.shape.n; ++position) {
    sample_position(op, position);
  }
}

void run(const DrawMask& op) {
  parallel_ranges(op.mask.elements(), kChannelGroup, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t at = begin; at < end; ++at) {
      draw_mask_byte(op, at);
    }
  });
}

void run(const Augment& op) {
  parallel_kernel(op.y.shape.n, op.y.shape.elements() / op.y.shape.n,
                  HWY_DYNAMIC_DISPATCH(augment_images), op);
}

void accumulate(DType type, void* sum, const void* term, std::int64_t count) {
  parallel_ranges(count, 1, [&](std::int64_t begin, std::int64_t end) {
    HWY_DYNAMIC_DISPATCH(accumulate_range)(type, sum, term, begin, end);
  });
}

const char* vector_unit() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

}  // namespace convoy::kernels::cpu
#endif
