// The nodes that scale and shift by channel: a bias, and batch norm. Each only works out its
// coefficients. The two functions at the end apply and differentiate them, for the node itself or,
// after a rewrite, for the one that takes its value.
#pragma once

#include "compiler/graph/entry.h"
#include "compiler/plan/lowering.h"

namespace convoy {

struct AffineNode : Operator {
  bool deferred = false;  // whether the next node applies the coefficients

  void forward(Lowering& step) const final;
  void backward(Lowering& step, const Tensor& dy) const final;
  virtual std::shared_ptr<AffineNode> copy() const = 0;

 private:
  virtual Value coefficients(Lowering& step) const = 0;
};

struct BiasNode final : AffineNode {
  Distribution initial;

  Nature nature() const override;
  std::vector<Parameter> parameters(Shapes inputs) const override;
  toml::table describe() const override { return toml::table{{"type", "bias"}}; }
  std::shared_ptr<AffineNode> copy() const override { return std::make_shared<BiasNode>(*this); }

 private:
  Value coefficients(Lowering& step) const override;
};

struct BatchNormNode final : AffineNode {
  double epsilon = kNormEpsilon;
  double momentum = kNormMomentum;
  double initial = 1;  // of the weight

  Nature nature() const override;
  std::vector<Parameter> parameters(Shapes inputs) const override;
  toml::table describe() const override {
    return toml::table{{"type", "norm"}, {"eps", epsilon}, {"momentum", momentum}};
  }
  std::shared_ptr<AffineNode> copy() const override {
    return std::make_shared<BatchNormNode>(*this);
  }
  // Emits the way from this rank's sums over the node's map to the coefficients of the norm of this
  // name.
  NormFinish finish(Lowering& step, const std::string& name, const Tensor& sums) const;

 private:
  NormState state_of(const StateLayout& state, const std::string& name) const;
  Value coefficients(Lowering& step) const override;
};

// Any norm's.
double read_epsilon(const Entry& entry);

// Where a batch norm's sums go.
Tensor sums_for(Lowering& step, int width);

// Makes the node's output relu?(main + residual?). Returns ReLU's mask, if backward will need it.
Tensor apply_coefficients(Lowering& step, const Affine& main, const Affine& residual, bool relu);

// The tensors of a gradient on its way through a value's norm, if it has one, with a new dx.
NormGrad gradient_through(Lowering& step, const Value& own);

// Under --sync-bn, has the norms go on with the gradients of gamma and beta over all ranks.
void sum_over_ranks(Lowering& step, const std::string& label, NormGrads& norms);

// Takes dy, where the mask is set or absent, through the coefficients of one or two values that
// were added. The gradient of each one's x goes to the node's input of the same place.
void give_through_coefficients(Lowering& step, const Tensor& dy, const Tensor& mask,
                               const std::vector<Value>& values);

}  // namespace convoy
