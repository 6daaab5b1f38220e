// Activation functions by PyTorch's formulas, and their cases.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "compiler/backend/reference/broadcasting.h"

namespace convoy::reference {
namespace {

double value_of(const Activation& activation, double x) {
  switch (activation.function) {
    case Function::relu6:
      return std::clamp(x, 0.0, 6.0);
    case Function::leaky_relu:
      return x > 0 ? x : x * activation.negative_slope;
    case Function::silu:
      return x / (1 + std::exp(-x));
    case Function::gelu:
      return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Function::hardswish:
      return x * std::clamp(x + 3, 0.0, 6.0) / 6;
    case Function::sigmoid:
      return 1 / (1 + std::exp(-x));
    case Function::hardsigmoid:
      break;
  }
  return std::clamp(x / 6 + 0.5, 0.0, 1.0);
}

double slope_of(const Activation& activation, double x) {
  const double logistic = 1 / (1 + std::exp(-x));
  switch (activation.function) {
    case Function::relu6:
      return x > 0 && x < 6 ? 1 : 0;
    case Function::leaky_relu:
      return x > 0 ? 1 : activation.negative_slope;
    case Function::silu:
      return logistic * (1 + x * (1 - logistic));
    case Function::gelu:
      return std::erfc(-x / std::numbers::sqrt2) / 2 +
             x * std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
    case Function::hardswish:
      return x <= -3 ? 0 : x < 3 ? x / 3 + 0.5 : 1;
    case Function::sigmoid:
      return logistic * (1 - logistic);
    case Function::hardsigmoid:
      break;
  }
  return x > -3 && x < 3 ? 1.0 / 6 : 0;
}

Values arguments_of(const auto& op, const Domain& domain) {
  Values z = domain.read(op.x);
  const Values scale = domain.read(op.scale, 1);
  const Values shift = domain.read(op.shift);
  for (std::size_t i = 0; i < z.size(); ++i) {
    z[i] = z[i] * scale[i] + shift[i];
  }
  return z;
}

// Each function on a bare map that passes through every kink and both tails, and behind a norm.
void add_for_each_function(Cases& cases, Op (*make)(CaseBuilder&, const Activate&)) {
  for (int index = 0; index <= static_cast<int>(Function::hardsigmoid); ++index) {
    const Activation activation{static_cast<Function>(index), 0.2};
    cases.push_back({fmt::format("function {}", index), [=](CaseBuilder& b) {
                       const Tensor x = b.map({3, 5, 7, 21}, -7, 7);
                       for (int i = 0; const double edge : {-3, 0, 3, 6, -100, 100}) {
                         b.set(x, i++, edge);
                       }
                       return make(b, {.x = x, .y = b.result_like(x), .activation = activation});
                     }});
    cases.push_back({fmt::format("function {} after a norm", index), [=](CaseBuilder& b) {
                       const Tensor x = b.map({2, 3, 3, index == 2 ? 530 : 43}, -4, 4);
                       const Shape by_channel{.c = x.channels()};
                       return make(b, {x, b.floats(by_channel), b.floats(by_channel),
                                       b.result_like(x), activation});
                     }});
  }
}

}  // namespace

void run(const Activate& op, const Memory& memory) {
  const Domain domain(memory, {op.x});
  Values y = arguments_of(op, domain);
  for (double& value : y) {
    value = value_of(op.activation, value);
  }
  domain.write(op.y, y);
}

void run(const ActivateGrad& op, const Memory& memory) {
  const Domain domain(memory, {op.x});
  const Values z = arguments_of(op, domain);
  Values dz = domain.read(op.dy);
  for (std::size_t i = 0; i < dz.size(); ++i) {
    dz[i] *= slope_of(op.activation, z[i]);
  }
  domain.write(op.dz, dz);
}

void add_cases(Cases& cases, const Activate& /*kind*/) {
  add_for_each_function(cases, [](CaseBuilder& /*b*/, const Activate& op) -> Op { return op; });
  for (int index = 0; index <= static_cast<int>(Function::hardsigmoid); ++index) {
    cases.push_back({fmt::format("NaN passes function {}", index),
                     [=](CaseBuilder& b) {
                       const Tensor x = b.map({1, 3, 3, 5});
                       b.set(x, 9, std::nan(""));
                       return Activate{
                           x, {}, {}, b.result_like(x), {static_cast<Function>(index), 0.2}};
                     },
                     true});
  }
}

void add_cases(Cases& cases, const ActivateGrad& /*kind*/) {
  add_for_each_function(cases, [](CaseBuilder& b, const Activate& op) -> Op {
    Shape shape = op.x.shape;
    shape.c = op.x.channels();
    return ActivateGrad{b.map(shape), op.x, op.scale, op.shift, op.y, op.activation};
  });
}

}  // namespace convoy::reference
