// The rarer functions of one value and the maximum of two, and their cases.
#include <cmath>
#include <numbers>

#include "compiler/backend/reference/broadcasting.h"

namespace convoy::reference {
namespace {

struct Tangent {
  double value;
  double slope;
};

Tangent tangent_of(const Pointwise& function, double x) {
  using enum Pointwise::Kind;
  const auto [kind, a, b] = function;
  const double soft = std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
  const double soft_slope = (1 + std::tanh(x / 2)) / 2;
  switch (kind) {
    case line:
      return {a * x + b, a};
    case clamp:
      return {std::min(std::max(x, a), b), a <= x && x <= b ? 1.0 : 0.0};
    case power:
      return {std::pow(x, a), a * std::pow(x, a - 1)};
    case elu:
      return x > 0 ? Tangent{x, 1} : Tangent{a * (std::exp(x) - 1), a * std::exp(x)};
    case abs:
      return {std::abs(x), x == 0 ? 0 : std::copysign(1, x)};
    case exp:
      return {std::exp(x), std::exp(x)};
    case log:
      return {std::log(x), 1 / x};
    case erf:
      return {std::erf(x), 2 * std::numbers::inv_sqrtpi * std::exp(-x * x)};
    case tanh:
      return {std::tanh(x), std::pow(std::cosh(x), -2)};
    case softplus:
      return {soft, soft_slope};
    case mish:
      return {x * std::tanh(soft),
              std::tanh(soft) + x * soft_slope * std::pow(std::cosh(soft), -2)};
    case gelu_tanh:
      break;
  }
  const double root = std::sqrt(2 / std::numbers::pi);
  const double inner = root * (x + 0.044715 * std::pow(x, 3));
  const double inner_slope = root * (1 + 3 * 0.044715 * x * x);
  return {x * (1 + std::tanh(inner)) / 2,
          (1 + std::tanh(inner) + x * inner_slope * std::pow(std::cosh(inner), -2)) / 2};
}

void add_for_each_function(Cases& cases, Op (*make)(CaseBuilder&, Pointwise, const Tensor& x)) {
  using enum Pointwise::Kind;
  const std::pair<const char*, Pointwise> functions[] = {{"a line", {line, -1.5, 0.25}},
                                                         {"a clamp", {clamp, -0.5, 1}},
                                                         {"a square", {power, 2}},
                                                         {"an inverse root", {power, -0.5}},
                                                         {"elu", {elu, 0.7}},
                                                         {"abs", {abs}},
                                                         {"exp", {exp}},
                                                         {"log", {log}},
                                                         {"erf", {erf}},
                                                         {"tanh", {tanh}},
                                                         {"softplus", {softplus}},
                                                         {"mish", {mish}},
                                                         {"gelu with tanh", {gelu_tanh}}};
  for (const auto& [name, function] : functions) {
    const double lowest = function.kind == log || function.a == -0.5 ? 0.1 : -4;
    cases.push_back({name, [=, function = function](CaseBuilder& b) {
                       return make(b, function, b.map({3, 5, 7, 21}, lowest, 4));
                     }});
  }
}

// Few values, so that many are equal.
Tensor coarse_map(CaseBuilder& b, int height, int period) {
  Tensor map = b.given(b.compute(), {3, height, 7, 24},
                       [=](std::int64_t i) { return static_cast<double>(i % period - 2); });
  map.padding = 3;
  return map;
}

}  // namespace

void run(const Map& op, const Memory& memory) {
  const Domain domain(memory, {op.y});
  Values y = domain.read(op.x);
  for (double& value : y) {
    value = tangent_of(op.function, value).value;
  }
  domain.write(op.y, y);
}

void run(const MapGrad& op, const Memory& memory) {
  const Domain domain(memory, {op.dx});
  domain.write(op.dx, combined(domain.read(op.dy), domain.read(op.x), [&](double dy, double x) {
                 const double slope = tangent_of(op.function, x).slope;
                 return op.function.kind == Pointwise::Kind::clamp && slope == 0 ? 0 : dy * slope;
               }));
}

void run(const Maximum& op, const Memory& memory) {
  const Domain domain(memory, {op.y});
  domain.write(op.y, combined(domain.read(op.a), domain.read(op.b), [](double a, double b) {
                 return std::isnan(b) ? b : std::max(a, b);
               }));
}

void run(const MaximumShare& op, const Memory& memory) {
  const Domain domain(memory, {op.share});
  domain.write(op.share, combined(domain.read(op.a), domain.read(op.b), [](double a, double b) {
                 return a == b ? 0.5 : a > b ? 1 : 0;
               }));
}

void add_cases(Cases& cases, const Map& /*kind*/) {
  add_for_each_function(cases, [](CaseBuilder& b, Pointwise function, const Tensor& x) -> Op {
    return Map{x, b.result_like(x), function};
  });
  cases.push_back({"a parameter for each sample", [](CaseBuilder& b) {
                     return Map{b.floats({1, 5, 7, 21}), b.map_result({3, 5, 7, 21})};
                   }});
  cases.push_back({"spread over channels and rows", [](CaseBuilder& b) {
                     return Map{b.map({3, 1, 7, 1}), b.map_result({3, 5, 7, 21})};
                   }});
}

void add_cases(Cases& cases, const MapGrad& /*kind*/) {
  add_for_each_function(cases, [](CaseBuilder& b, Pointwise function, const Tensor& x) -> Op {
    return MapGrad{b.map({3, 5, 7, 21}), x, b.result_like(x), function};
  });
}

void add_cases(Cases& cases, const Maximum& /*kind*/) {
  cases.push_back({"with a row", [](CaseBuilder& b) {
                     return Maximum{b.map({3, 5, 7, 21}), b.map({3, 1, 7, 21}),
                                    b.map_result({3, 5, 7, 21})};
                   }});
}

void add_cases(Cases& cases, const MaximumShare& /*kind*/) {
  cases.push_back({"with ties", [](CaseBuilder& b) {
                     return MaximumShare{coarse_map(b, 5, 5), coarse_map(b, 1, 7),
                                         b.map_result({3, 5, 7, 21})};
                   }});
}

}  // namespace convoy::reference
