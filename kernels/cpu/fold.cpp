// The operations that go a filter at a time: those of folds, and weight standardization.
#include "kernels/common/half.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"

namespace convoy::kernels::cpu {
namespace {

struct OneThread {
  static constexpr int kStep = 1;
  int first = 0;

  static double total(double value) { return value; }
  static float read(const Tensor& tensor, std::int64_t at) {
    return read_float(tensor.type, tensor.data, at);
  }
  static void write(const Tensor& tensor, std::int64_t at, float value) {
    write_float(value, tensor.type, tensor.data, at);
  }
};

}  // namespace

void run(const FindPivot& op) {
  for (int c = 0; c < op.pivot.shape.c; ++c) {
    find_pivot<OneThread>(op, c);
  }
}

template <ByFilter Kind>
void run(const Kind& op) {
  constexpr std::int64_t kScalarCost = 8;  // of an element, beside one of a vector kernel
  parallel_ranges(op.w.shape.n, kScalarCost * op.w.shape.index(1, 0, 0),
                  [&](std::int64_t begin, std::int64_t end) {
                    for (auto k = static_cast<int>(begin); k < end; ++k) {
                      run_filter(op, k, OneThread());
                    }
                  });
}

template void run(const FoldedStats& op);
template void run(const FoldNorm& op);
template void run(const FoldedGradReduce& op);
template void run(const FoldedGradApply& op);
template void run(const FoldScale& op);
template void run(const FoldScaleGrad& op);
template void run(const Standardize& op);
template void run(const StandardizeGrad& op);

}  // namespace convoy::kernels::cpu
