// Layer norm as one operation each way, and its cases.
#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "compiler/backend/reference/broadcasting.h"

namespace convoy::reference {
namespace {

// Each element gets the mean of its pixel.
Values pixel_means(const Values& values, int channels) {
  Values means(values.size());
  for (std::size_t first = 0; first < values.size(); first += channels) {
    const double sum = std::accumulate(&values[first], &values[first] + channels, 0.0);
    std::fill_n(&means[first], channels, sum / channels);
  }
  return means;
}

Values biased(const auto& op, const Domain& domain) {
  return combined(domain.read(op.x), domain.read(op.bias), std::plus());
}

}  // namespace

void run(const LayerNorm& op, const Memory& memory) {
  const Domain domain(memory, {op.x});
  const Values x = biased(op, domain);
  const Values mean = pixel_means(x, op.x.channels());
  const Values centred = combined(x, mean, std::minus());
  Values inv_std = pixel_means(times(centred, centred), op.x.channels());
  for (double& value : inv_std) {
    value = 1 / std::sqrt(value + op.epsilon);
  }
  memory.write(op.mean, domain.means(mean, op.mean));
  memory.write(op.inv_std, domain.means(inv_std, op.inv_std));
  domain.write(op.y, combined(times(times(centred, inv_std), domain.read(op.gamma)),
                              domain.read(op.beta), std::plus()));
}

void run(const LayerNormGrad& op, const Memory& memory) {
  const Domain domain(memory, {op.x});
  const Values inv_std = domain.read(op.inv_std);
  const Values x = times(combined(biased(op, domain), domain.read(op.mean), std::minus()), inv_std);
  const Values dy = domain.read(op.dy);
  Values dx = times(dy, domain.read(op.gamma));
  const Values offset = pixel_means(dx, op.x.channels());
  const Values slope = pixel_means(times(dx, x), op.x.channels());
  for (std::size_t i = 0; i < dx.size(); ++i) {
    dx[i] = (dx[i] - offset[i] - x[i] * slope[i]) * inv_std[i];
  }
  domain.write(op.dgamma, times(dy, x));
  domain.write(op.dbeta, dy);
  domain.write(op.dbias, dx);
  domain.write(op.dx, dx);
}

void add_layer_norm_cases(Cases& cases) {
  for (const Shape map :
       {Shape{3, 5, 7, 21}, Shape{5, 1, 1, 3}, Shape{2, 23, 21, 96}, Shape{2, 3, 5, 200},
        Shape{3, 3, 3, 384}, Shape{2, 3, 1, 530}, Shape{1, 3, 3, kWidestLayerNorm}}) {
    const std::string name = fmt::format("{} rows of {}", map.rows(), map.c);
    const Shape by_channel{.c = map.c};
    const Shape by_pixel{map.n, map.h, map.w, 1};
    const bool has_bias = map.c % 3 == 0;
    cases.push_back({name, [=](CaseBuilder& b) {
                       return LayerNorm{b.map(map),
                                        has_bias ? b.floats(by_channel) : Tensor{},
                                        b.floats(by_channel),
                                        b.floats(by_channel),
                                        b.output(DType::f32, by_pixel),
                                        b.output(DType::f32, by_pixel),
                                        b.map_result(map),
                                        0.01};
                     }});
    cases.push_back({name, [=](CaseBuilder& b) {
                       return LayerNormGrad{b.map(map),
                                            b.map(map),
                                            has_bias ? b.floats(by_channel) : Tensor{},
                                            b.floats(by_channel),
                                            b.random(DType::f32, by_pixel, -1, 1),
                                            b.random(DType::f32, by_pixel, 0.5, 2),
                                            b.floats_result(by_channel),
                                            b.floats_result(by_channel),
                                            has_bias ? b.floats_result(by_channel) : Tensor{},
                                            map.c == 200 ? Tensor{} : b.map_result(map)};
                     }});
  }
  cases.push_back({"far from zero", [](CaseBuilder& b) {
                     const Shape map{3, 5, 7, 64};
                     const Shape by_pixel{3, 5, 7, 1};
                     return LayerNorm{b.far_activation(map),
                                      {},
                                      b.vector(map.c),
                                      b.vector(map.c),
                                      b.output(DType::f32, by_pixel),
                                      b.output(DType::f32, by_pixel),
                                      b.result(map),
                                      1e-6};
                   }});
}

}  // namespace convoy::reference
