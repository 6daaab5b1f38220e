// Group norm and layer norm, and their cases.
#include <cmath>

#include "compiler/backend/reference/broadcasting.h"

namespace convoy::reference {
namespace {

Values standardised(const auto& op, const Domain& domain) {
  Values x = domain.read(op.x);
  const Values mean = domain.read(op.mean);
  const Values inv_std = domain.read(op.inv_std);
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] = (x[i] - mean[i]) * inv_std[i];
  }
  return x;
}

struct NormCase {
  const char* name;
  Shape map;
  int groups;  // none for a layer norm

  int span() const { return map.c / std::max(groups, 1); }
  Shape by_channel() const { return {.c = map.c}; }
  Tensor statistic(CaseBuilder& b) const {
    return groups > 0 ? b.floats({.n = map.n, .c = map.c}, 0.5, 2)
                      : b.random(DType::f32, {map.n, map.h, map.w, 1}, 0.5, 2);
  }
  Tensor statistic_result(CaseBuilder& b) const {
    return groups > 0 ? b.floats_result({.n = map.n, .c = map.c})
                      : b.output(DType::f32, {map.n, map.h, map.w, 1});
  }
};

constexpr NormCase kNormCases[] = {{"layer norm", {3, 5, 7, 21}, 0},
                                   {"wide layer norm", {2, 3, 1, 530}, 0},
                                   {"groups of 7", {3, 5, 7, 21}, 3},
                                   {"one wide group", {2, 9, 11, 70}, 1},
                                   {"groups on one pixel", {5, 1, 1, 12}, 2}};

void add_for_each_norm(Cases& cases, Op (*make)(CaseBuilder&, const NormCase&)) {
  for (const NormCase& norm : kNormCases) {
    cases.push_back({norm.name, [=](CaseBuilder& b) { return make(b, norm); }});
  }
}

}  // namespace

void run(const GnInvStd& op, const Memory& memory) {
  const Domain domain(memory, {op.x});
  Values squares = domain.read(op.x);
  const Values mean = domain.read(op.mean);
  for (std::size_t i = 0; i < squares.size(); ++i) {
    squares[i] = std::pow(squares[i] - mean[i], 2) + op.epsilon;
  }
  Values results = domain.means(squares, op.inv_std, op.span);
  for (double& value : results) {
    value = value == 0 ? 0 : 1 / std::sqrt(value);  // only padding is zero
  }
  memory.write(op.inv_std, results);
}

void run(const GnApply& op, const Memory& memory) {
  const Domain domain(memory, {op.x});
  Values y = times(standardised(op, domain), domain.read(op.gamma));
  const Values beta = domain.read(op.beta);
  for (std::size_t i = 0; i < y.size(); ++i) {
    y[i] += beta[i];
  }
  domain.write(op.y, y);
}

void run(const GnParamGrad& op, const Memory& memory) {
  const Domain domain(memory, {op.x});
  const Values dy = domain.read(op.dy);
  domain.write(op.dgamma, times(standardised(op, domain), dy));
  domain.write(op.dbeta, dy);
}

void run(const GnGradMeans& op, const Memory& memory) {
  const Domain domain(memory, {op.x});
  const Values gradient = times(domain.read(op.dy), domain.read(op.gamma));
  memory.write(op.slope,
               domain.means(times(standardised(op, domain), gradient), op.slope, op.span));
  memory.write(op.offset, domain.means(gradient, op.offset, op.span));
}

void run(const GnGradApply& op, const Memory& memory) {
  const Domain domain(memory, {op.x});
  Values dx = times(domain.read(op.dy), domain.read(op.gamma));
  const Values along = times(standardised(op, domain), domain.read(op.slope));
  const Values offset = domain.read(op.offset);
  for (std::size_t i = 0; i < dx.size(); ++i) {
    dx[i] -= along[i] + offset[i];
  }
  domain.write(op.dx, times(dx, domain.read(op.inv_std)));
}

void add_cases(Cases& cases, const GnInvStd& /*kind*/) {
  add_for_each_norm(cases, [](CaseBuilder& b, const NormCase& n) -> Op {
    return GnInvStd{b.map(n.map), n.statistic(b), n.statistic_result(b), n.span(), 0.01};
  });
  cases.push_back({"far from zero", [](CaseBuilder& b) {
                     const Shape each{3, 5, 7, 1};
                     return GnInvStd{
                         b.far_activation({3, 5, 7, 40}),
                         b.random(DType::f32, each, b.far_mean() - 0.1, b.far_mean() + 0.1),
                         b.output(DType::f32, each), 40, 1e-6};
                   }});
}

void add_cases(Cases& cases, const GnApply& /*kind*/) {
  add_for_each_norm(cases, [](CaseBuilder& b, const NormCase& n) -> Op {
    return GnApply{b.map(n.map),
                   n.statistic(b),
                   n.statistic(b),
                   b.floats(n.by_channel()),
                   b.floats(n.by_channel()),
                   b.map_result(n.map)};
  });
}

void add_cases(Cases& cases, const GnParamGrad& /*kind*/) {
  add_for_each_norm(cases, [](CaseBuilder& b, const NormCase& n) -> Op {
    return GnParamGrad{b.map(n.map),
                       b.map(n.map),
                       n.statistic(b),
                       n.statistic(b),
                       b.floats_result(n.by_channel()),
                       b.floats_result(n.by_channel())};
  });
}

void add_cases(Cases& cases, const GnGradMeans& /*kind*/) {
  add_for_each_norm(cases, [](CaseBuilder& b, const NormCase& n) -> Op {
    return GnGradMeans{b.map(n.map),
                       b.map(n.map),
                       n.statistic(b),
                       n.statistic(b),
                       b.floats(n.by_channel(), 0.5, 2),
                       n.statistic_result(b),
                       n.statistic_result(b),
                       n.span()};
  });
}

void add_cases(Cases& cases, const GnGradApply& /*kind*/) {
  add_for_each_norm(cases, [](CaseBuilder& b, const NormCase& n) -> Op {
    return GnGradApply{b.map(n.map),
                       b.map(n.map),
                       n.statistic(b),
                       n.statistic(b),
                       b.floats(n.by_channel()),
                       n.statistic(b),
                       n.statistic(b),
                       b.map_result(n.map)};
  });
}

}  // namespace convoy::reference
