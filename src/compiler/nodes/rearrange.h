// Moving elements between channels, rows and columns, by a pattern in the notation of einops.
#pragma once

#include "compiler/plan/lowering.h"

namespace convoy {

class RearrangeNode final : public Operator {
 public:
  // Such as "(g=2 c) h w -> (c g) h w". Throws an InputError.
  explicit RearrangeNode(const std::string& pattern);

  Nature nature() const override { return {}; }
  toml::table describe() const override;
  Shape infer(Shapes inputs) const override;
  void forward(Lowering& step) const override;
  void backward(Lowering& step, const Tensor& dy) const override;

 private:
  // The factors of the channels, the rows and the columns, by their numbers.
  using Side = std::array<std::vector<int>, 3>;

  Side read_side(std::string_view text, std::vector<std::string>& names);
  std::array<Factor, Regroup::kMostFactors> factors_for(const Shape& input) const;

  std::string pattern_;
  std::vector<int> sizes_;  // 0 where it follows from the input
  Side from_, to_;
};

}  // namespace convoy
