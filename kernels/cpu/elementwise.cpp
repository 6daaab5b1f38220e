// The plainest loops over a tensor's elements.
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

void add_range(const Tensor& sum, const void* terms, std::int64_t begin, std::int64_t end) {
  with_element_type(sum.type, [&]<class T>(T) HWY_ATTR {
    for (std::int64_t at = begin * kChannelGroup; at < end * kChannelGroup; at += kLanes) {
      const Lanes lanes = lanes_of(end * kChannelGroup - at);
      T* own = static_cast<T*>(sum.data) + at;
      store(hn::Add(load(own, lanes), load(static_cast<const T*>(terms) + at, lanes)), own, lanes);
    }
  });
}

void add_up_range(const float* terms, int count, std::int64_t stride, const Tensor& sum,
                  std::int64_t begin, std::int64_t end) {
  for (std::int64_t at = begin * kChannelGroup; at < end * kChannelGroup; at += kLanes) {
    const Lanes lanes = lanes_of(end * kChannelGroup - at);
    Floats total = splat(0);
    for (int i = 0; i < count; ++i) {
      total = hn::Add(total, load(terms + i * stride + at, lanes));
    }
    store(total, sum, at, lanes);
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
HWY_EXPORT(add_range);
HWY_EXPORT(add_up_range);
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

void accumulate(const Tensor& sum, const void* terms) {
  parallel_ranges(sum.elements() / kChannelGroup, kChannelGroup,
                  [&](std::int64_t begin, std::int64_t end) {
                    HWY_DYNAMIC_DISPATCH(add_range)(sum, terms, begin, end);
                  });
}

void add_up(const float* terms, int count, std::int64_t stride, const Tensor& sum) {
  parallel_ranges(sum.elements() / kChannelGroup, std::int64_t{count} * kChannelGroup,
                  [&](std::int64_t begin, std::int64_t end) {
                    HWY_DYNAMIC_DISPATCH(add_up_range)(terms, count, stride, sum, begin, end);
                  });
}

const char* vector_unit() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

}  // namespace convoy::kernels::cpu
#endif
