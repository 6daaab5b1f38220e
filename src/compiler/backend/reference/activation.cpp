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
    case Function::relu:
      return x <= 0 ? 0 : x;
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
    case Function::relu:
      return x > 0 ? 1 : 0;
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

// Of f(z), or with slope_of of f'(z).
Values evaluate(const Activated& input, const Domain& domain,
                double (*function)(const Activation&, double) = value_of) {
  Values z = combined(times(domain.read(input.x), domain.read(input.scale, 1)),
                      domain.read(input.shift), std::plus());
  for (double& value : z) {
    value = function(input.activation, value);
  }
  return z;
}

Values less_mean(const Activated& input, const Tensor& mean, const Domain& domain) {
  return combined(domain.read(input.x), domain.read(mean), std::minus());
}

// What a case's tensors are made from.
struct Setting {
  Shape map;
  Activation activation;
  bool normed = false;
  bool gated = false;

  Shape by_channel() const { return {.c = map.c}; }
  Shape by_sample() const { return {.n = map.n, .c = map.c}; }
  Tensor gate(CaseBuilder& b) const { return gated ? b.map(by_sample()) : Tensor{}; }

  // A bare map passes through every kink and both tails.
  Activated input(CaseBuilder& b) const {
    if (normed) {
      return {{b.map(map, -4, 4), b.floats(by_channel()), b.floats(by_channel())}, activation};
    }
    const Tensor x = b.map(map, -7, 7);
    for (int i = 0; const double edge : {-3, 0, 3, 6, -100, 100}) {
      b.set(x, i++, edge);
    }
    return {{x}, activation};
  }

  NormGrad norm(CaseBuilder& b, bool reducing) const {
    const auto sums = [&] {
      return reducing ? b.floats_result(by_channel()) : b.floats(by_channel(), -20, 20);
    };
    return normed ? NormGrad{.mean = b.floats(by_channel()),
                             .inv_std = b.floats(by_channel(), 0.5, 2),
                             .dgamma = sums(),
                             .dbeta = sums()}
                  : NormGrad{};
  }
};

void add_setting(Cases& cases, const std::string& name, const Setting& s) {
  cases.push_back(
      {name, [=](CaseBuilder& b) { return Activate{s.input(b), b.map_result(s.map), s.gate(b)}; }});
  cases.push_back({name, [=](CaseBuilder& b) {
                     ActivateGrad op{b.map(s.map), s.input(b), s.norm(b, false),
                                     s.map.rows(), s.gate(b),  s.gate(b)};
                     op.norm.dx = b.map_result(s.map);
                     if (s.map.c % kChannelGroup == 0 && !s.gated) {
                       op.terms = {b.map({s.map.n, s.map.h, s.map.w, s.map.c + 21}), 8, 0, s.map.c};
                     }
                     return op;
                   }});
  if (s.gated) {
    cases.push_back(
        {name, [=](CaseBuilder& b) { return Squeeze{s.input(b), b.map_result(s.by_sample())}; }});
    cases.push_back({name, [=](CaseBuilder& b) {
                       const auto sums = [&] {
                         return s.normed ? b.floats_result(s.by_sample()) : Tensor{};
                       };
                       return ExciteGradReduce{
                           b.map(s.map),          s.input(b),       b.map_result(s.by_sample()),
                           s.norm(b, false).mean, {sums(), sums()}, {sums(), sums()}};
                     }});
  } else if (s.normed) {
    cases.push_back({name, [=](CaseBuilder& b) {
                       return ActivateGradReduce{b.map(s.map), s.input(b), s.norm(b, true)};
                     }});
  }
}

}  // namespace

Values activations(const Activated& input, const Memory& memory) {
  const Domain domain(memory, {input.x});
  std::vector<std::byte> rounded(input.x.bytes());
  write_rounded(input.x.type, domain.sums(evaluate(input, domain), input.x), rounded.data());
  return read_elements(input.x.type, rounded.data(), input.x.elements());
}

void run(const Activate& op, const Memory& memory) {
  const Domain domain(memory, {op.y});
  domain.write(op.y, times(evaluate(op.input, domain), domain.read(op.gate, 1)));
}

void run(const Squeeze& op, const Memory& memory) {
  const Domain domain(memory, {op.input.x});
  memory.write(op.mean, domain.means(evaluate(op.input, domain), op.mean));
}

void run(const ActivateGradReduce& op, const Memory& memory) {
  const Domain domain(memory, {op.dy});
  const Values dz = times(domain.read(op.dy), evaluate(op.input, domain, slope_of));
  const Values normalised =
      times(less_mean(op.input, op.norm.mean, domain), domain.read(op.norm.inv_std));
  domain.write(op.norm.dgamma, times(dz, normalised));
  domain.write(op.norm.dbeta, dz);
}

void run(const ExciteGradReduce& op, const Memory& memory) {
  const Domain domain(memory, {op.dy});
  const Values dy = domain.read(op.dy);
  const Values slopes = evaluate(op.input, domain, slope_of);
  const Values centred = times(slopes, less_mean(op.input, op.mean, domain));
  domain.write(op.dgate, times(dy, evaluate(op.input, domain)));
  domain.write(op.weighted.plain, times(dy, slopes));
  domain.write(op.weighted.centred, times(dy, centred));
  domain.write(op.bare.plain, slopes);
  domain.write(op.bare.centred, centred);
}

void run(const SqueezeGradReduce& op, const Memory& memory) {
  const Domain domain(memory, {op.gate});
  const auto total = [&](const Tensor& weighted, const Tensor& bare) {
    return combined(times(domain.read(weighted), domain.read(op.gate)),
                    times(domain.read(bare), domain.read(op.dmean)),
                    [&](double a, double b) { return a + b * op.per_pixel; });
  };
  domain.write(op.dgamma,
               times(total(op.weighted.centred, op.bare.centred), domain.read(op.inv_std)));
  domain.write(op.dbeta, total(op.weighted.plain, op.bare.plain));
}

void run(const ActivateGrad& op, const Memory& memory) {
  const Domain domain(memory, {op.dy});
  const auto pixels = static_cast<double>(op.dy.shape.h * op.dy.shape.w);
  Values dx =
      times(combined(times(domain.read(op.dy), domain.read(op.gate, 1)), domain.read(op.dmean),
                     [&](double a, double b) { return a + b / pixels; }),
            evaluate(op.input, domain, slope_of));
  if (op.norm.mean) {
    const Values normalised =
        times(less_mean(op.input, op.norm.mean, domain), domain.read(op.norm.inv_std));
    const Values taken = combined(times(normalised, domain.read(op.norm.dgamma)),
                                  domain.read(op.norm.dbeta), std::plus());
    dx = times(combined(dx, taken,
                        [&](double a, double b) { return a - b / static_cast<double>(op.count); }),
               domain.read(op.input.scale));
  }
  const Values terms = memory.read(op.terms.x);
  for (std::int64_t i = 0; op.terms.x && i < std::ssize(dx); ++i) {
    const int channels = op.dy.channels();
    dx[i] += terms[i / channels * op.terms.x.shape.c + op.terms.from + i % channels];
  }
  domain.write(op.norm.dx, dx);
}

void add_cases(Cases& cases, const SqueezeGradReduce& /*kind*/) {
  for (const Shape each : {Shape{.n = 5, .c = 21}, Shape{.n = 1, .c = 530}}) {
    cases.push_back({fmt::format("{} samples", each.n), [=](CaseBuilder& b) {
                       const Shape by_channel{.c = each.c};
                       return SqueezeGradReduce{{b.floats(each), b.floats(each)},
                                                {b.floats(each), b.floats(each)},
                                                b.map(each),
                                                b.map(each),
                                                b.floats(by_channel, 0.5, 2),
                                                b.floats_result(by_channel),
                                                b.floats_result(by_channel),
                                                1.0 / 6};
                     }});
  }
}

void add_activation_cases(Cases& cases) {
  for (int index = 0; index <= static_cast<int>(Function::hardsigmoid); ++index) {
    const Activation activation{static_cast<Function>(index), 0.2};
    const std::string name = fmt::format("function {}", index);
    add_setting(cases, name, {{3, 5, 7, 21}, activation});
    add_setting(cases, name + " after a norm",
                {{2, 3, 3, index == 3 ? 530 : 43}, activation, true});
    add_setting(cases, name + " under a gate",
                {{3, 3, 5, index == 3 ? 300 : 20}, activation, true, true});
    cases.push_back({"NaN passes " + name,
                     [=](CaseBuilder& b) {
                       const Tensor x = b.map({1, 3, 3, 5});
                       b.set(x, 9, std::nan(""));
                       b.set(x, 10, activation.function <= Function::leaky_relu ? -HUGE_VAL : 0);
                       return Activate{{{x}, activation}, b.result_like(x)};
                     },
                     true});
  }
  add_setting(cases, "a gate without a norm", {{3, 5, 7, 21}, {}, false, true});
  add_setting(cases, "a large map", {{2, 47, 45, 24}, {}, true});
  add_setting(cases, "a large map under a gate", {{2, 47, 45, 24}, {}, true, true});
}

}  // namespace convoy::reference
