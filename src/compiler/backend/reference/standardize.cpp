// Weight standardization, and its cases.
#include <cmath>
#include <numeric>

#include "compiler/backend/reference/broadcasting.h"

namespace convoy::reference {
namespace {

// The filters are the samples of a norm with one group.
struct Standardized {
  Standardized(const auto& op, const Memory& memory)
      : domain(memory, {op.w}), normalised(domain.read(op.w)) {
    normalised = combined(normalised, filter_means(normalised, op.w), std::minus());
    inv_std = filter_means(times(normalised, normalised), op.w);
    const Values gain = memory.read(op.gain);
    const std::size_t each = domain.size() / op.w.shape.n;
    for (std::size_t i = 0; i < domain.size(); ++i) {
      inv_std[i] = 1 / std::sqrt(inv_std[i] + op.epsilon);
      gains.push_back(op.scale * (!op.gain ? 1 : i / each < gain.size() ? gain[i / each] : 0));
    }
    normalised = times(normalised, inv_std);
  }

  // For each element, the mean over its filter.
  static Values filter_means(Values values, const Tensor& w) {
    const auto each = std::ssize(values) / w.shape.n;
    for (auto first = values.begin(); first != values.end(); first += each) {
      std::fill_n(first, each, std::reduce(first, first + each) / static_cast<double>(each));
    }
    return values;
  }

  Domain domain;
  Values normalised, inv_std, gains;
};

Tensor padded(Tensor filter, int channels) {
  filter.padding = filter.shape.c - channels;
  return filter;
}

}  // namespace

void run(const Standardize& op, const Memory& memory) {
  const Standardized filters(op, memory);
  filters.domain.write(padded(op.y, op.w.channels()), times(filters.normalised, filters.gains));
}

void run(const StandardizeGrad& op, const Memory& memory) {
  const Standardized filters(op, memory);
  const Values dy = filters.domain.read(padded(op.dy, op.w.channels()));
  const Values slopes = Standardized::filter_means(times(dy, filters.normalised), op.w);
  Values dw = combined(dy, Standardized::filter_means(dy, op.w), std::minus());
  dw = combined(dw, times(slopes, filters.normalised), std::minus());
  filters.domain.write(padded(op.dw, op.w.channels()),
                       times(dw, times(filters.gains, filters.inv_std)));
  const std::size_t each = dy.size() / op.w.shape.n;
  Values dgain = memory.read(op.gain);
  for (std::size_t k = 0; k < dgain.size(); ++k) {
    dgain[k] = op.scale * slopes[k * each] * static_cast<double>(each);
  }
  memory.write(op.dgain, dgain);
}

void add_standardizing_cases(Cases& cases) {
  for (const bool gains : {false, true}) {
    const Shape shape = gains ? Shape{24, 3, 3, 5} : Shape{16, 2, 3, 24};
    const int channels = gains ? 5 : 21;
    const auto filters = [=](CaseBuilder& b) {
      return padded(b.random(DType::f32, shape, -0.1, 0.3), channels);
    };
    const char* name = gains ? "with gains for most" : "with padding";
    cases.push_back({name, [=](CaseBuilder& b) {
                       return Standardize{filters(b), gains ? b.vector(16) : Tensor{},
                                          b.result(shape), 1e-3, 0.4};
                     }});
    cases.push_back({name, [=](CaseBuilder& b) {
                       return StandardizeGrad{filters(b),
                                              gains ? b.vector(16) : Tensor{},
                                              b.activation(shape),
                                              b.result(shape),
                                              gains ? b.vector_result(16) : Tensor{},
                                              1e-3,
                                              0.4};
                     }});
  }
}

}  // namespace convoy::reference
