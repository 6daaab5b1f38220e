// The reference's operations. Each reads whole tensors as doubles, whatever their type, and
// rounds when it writes.
#pragma once

#include <vector>

#include "base/elements.h"
#include "compiler/backend/reference/cases.h"
#include "compiler/runtime/backend.h"

namespace convoy::reference {

using Values = std::vector<double>;

// A kernel's 16 bits are those nearest to a float, which may be a tie where the double is none.
inline void write_rounded(DType type, Values values, std::byte* to) {
  for (double& value : values) {
    value = is_16_bit(type) ? static_cast<float>(value) : value;
  }
  write_elements(type, values, to);
}

class Memory {
 public:
  explicit Memory(const Launch& launch) : launch_(launch) {}

  // Empty for an absent tensor.
  Values read(const Tensor& tensor) const {
    return read_elements(tensor.type, launch_.at<std::byte>(tensor),
                         tensor ? tensor.elements() : 0);
  }
  void write(const Tensor& tensor, const Values& values) const {
    if (tensor) {
      write_rounded(tensor.type, values, launch_.at<std::byte>(tensor));
    }
  }
  template <class Record>
  Record& record(const Tensor& tensor, int index = 0) const {
    return launch_.at<Record>(tensor)[index];
  }

 private:
  Launch launch_;
};

// Tensor cores round fp32 operands to ten bits of mantissa.
Values as_tf32(Values values);
// The Affine's value at every element.
Values evaluate(const Affine& affine, const Memory& memory);
// Likewise, but rounded to the type of x.
Values activations(const Activated& input, const Memory& memory);

// `values` where the mask, if there is one, is set.
Values masked(Values values, const Tensor& mask, const Memory& memory);
// From a gradient to that of the norm's x.
Values through_norm(const Values& gradient, const NormGrad& norm, std::int64_t count,
                    const Memory& memory);
// Each element's bit is set where `set` is not zero.
void write_mask(const Tensor& mask, const Values& set, const Memory& memory);

// An operation on the drivers has its cases beside it.
#define CONVOY_DECLARE(Kind)                      \
  void run(const Kind& op, const Memory& memory); \
  void add_cases(Cases& cases, const Kind& kind);
CONVOY_DRIVEN_OPS(CONVOY_DECLARE)
#undef CONVOY_DECLARE

void run(const Splice& op, const Memory& memory);
void run(const Resample& op, const Memory& memory);
void run(const Subsample& op, const Memory& memory);
void run(const SubsampleGrad& op, const Memory& memory);
void run(const PackFilter& op, const Memory& memory);
// Maps or filters of the shape `from` as Patches, of the shape `to`.
Values as_patches(const Values& x, const Shape& from, const Patches& patches, const Shape& to);
void add_rearranging_cases(Cases& cases);

void run(const Regroup& op, const Memory& memory);
void add_regrouping_cases(Cases& cases);

void run(const Standardize& op, const Memory& memory);
void run(const StandardizeGrad& op, const Memory& memory);
void add_standardizing_cases(Cases& cases);

void run(const Activate& op, const Memory& memory);
void run(const Squeeze& op, const Memory& memory);
void run(const ActivateGradReduce& op, const Memory& memory);
void run(const ExciteGradReduce& op, const Memory& memory);
void run(const ActivateGrad& op, const Memory& memory);
void add_activation_cases(Cases& cases);

void run(const LayerNorm& op, const Memory& memory);
void run(const LayerNormGrad& op, const Memory& memory);
void add_layer_norm_cases(Cases& cases);

void run(const Conv& op, const Memory& memory);
void run(const ConvStats& op, const Memory& memory);
void run(const ConvDgrad& op, const Memory& memory);
void run(const ConvWgrad& op, const Memory& memory);

void run(const Matmul& op, const Memory& memory);
void run(const MatmulWgrad& op, const Memory& memory);
void add_matmul_cases(Cases& cases);

void run(const FindPivot& op, const Memory& memory);
void run(const FoldedStats& op, const Memory& memory);
void run(const FoldNorm& op, const Memory& memory);
void run(const FoldedGradReduce& op, const Memory& memory);
void run(const FoldedGradApply& op, const Memory& memory);
void run(const FoldScale& op, const Memory& memory);
void run(const FoldScaleGrad& op, const Memory& memory);
void add_fold_cases(Cases& cases);

void run(const BnStats& op, const Memory& memory);
void run(const BnFinalize& op, const Memory& memory);
void run(const BnFold& op, const Memory& memory);
void run(const BnApply& op, const Memory& memory);
void run(const BnGradReduce& op, const Memory& memory);
void run(const BnGradApply& op, const Memory& memory);
void run(const BiasGrad& op, const Memory& memory);
void run(const Scale& op, const Memory& memory);

void run(const Sample& op, const Memory& memory);
void run(const DrawMask& op, const Memory& memory);

void run(const Augment& op, const Memory& memory);
void run(const MaxPool& op, const Memory& memory);
void run(const MaxPoolGrad& op, const Memory& memory);
void run(const AvgPool& op, const Memory& memory);
void run(const AvgPoolGrad& op, const Memory& memory);

void run(const CrossEntropy& op, const Memory& memory);
void run(const ElementLoss& op, const Memory& memory);

void run(const Convert& op, const Memory& memory);
void run(const Blend& op, const Memory& memory);
void run(const SumSquares& op, const Memory& memory);
void run(const FindOverflow& op, const Memory& memory);
void run(const DecideStep& op, const Memory& memory);
void run(const Update& op, const Memory& memory);
void run(const CommitStats& op, const Memory& memory);

}  // namespace convoy::reference
