// Sums and products with broadcasting, and their cases.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/backend/reference/broadcasting.h"

namespace convoy::reference {
namespace {

Values products(const Domain& domain, const Tensor& a, const Tensor& b) {
  Values values = domain.read(a);
  std::ranges::transform(values, domain.read(b, 1), values.begin(), std::multiplies());
  return values;
}

// A map, and a shape that is broadcast to it.
constexpr std::pair<Shape, Shape> kBroadcasts[] = {
    {{3, 5, 7, 21}, {3, 5, 7, 21}}, {{3, 5, 7, 21}, {3, 1, 1, 21}},
    {{3, 5, 7, 21}, {3, 5, 7, 1}},  {{3, 5, 7, 21}, {3, 5, 1, 21}},
    {{3, 5, 7, 21}, {3, 1, 7, 21}}, {{3, 5, 7, 21}, {3, 1, 1, 1}},
    {{3, 5, 7, 21}, {1, 1, 1, 21}}, {{2, 3, 2, 530}, {2, 1, 1, 530}},
    {{2, 3, 2, 530}, {2, 3, 2, 1}}, {{2, 37, 41, 12}, {2, 1, 1, 12}},
    {{4, 1, 1, 1}, {4, 1, 1, 1}}};

void add_for_each_broadcast(Cases& cases, Op (*make)(CaseBuilder&, Shape whole, Shape part)) {
  for (const auto& shapes : kBroadcasts) {
    const auto& [whole, part] = shapes;
    cases.push_back({fmt::format("{}x{}x{}x{} with {}", part.n, part.h, part.w, part.c, whole.c),
                     [=](CaseBuilder& b) { return make(b, shapes.first, shapes.second); }});
  }
}

}  // namespace

void run(const Add& op, const Memory& memory) {
  const Domain domain(memory, {op.y});
  Values y = domain.read(op.a);
  std::ranges::transform(y, domain.read(op.b), y.begin(), std::plus());
  domain.write(op.y, y);
}

void run(const Multiply& op, const Memory& memory) {
  const Domain domain(memory, {op.y});
  domain.write(op.y, products(domain, op.a, op.b));
}

void run(const SumProducts& op, const Memory& memory) {
  const Domain domain(memory, {op.a, op.b});
  domain.write(op.sums, products(domain, op.a, op.b));
}

void run(const Mean& op, const Memory& memory) {
  const Domain domain(memory, {op.x});
  memory.write(op.mean, domain.means(domain.read(op.x), op.mean, op.span));
}

void add_cases(Cases& cases, const Add& /*kind*/) {
  cases.push_back({"rows with columns", [](CaseBuilder& b) {
                     return Add{b.map({3, 5, 1, 21}), b.map({3, 1, 7, 1}),
                                b.map_result({3, 5, 7, 21})};
                   }});
}

void add_cases(Cases& cases, const Multiply& /*kind*/) {
  add_for_each_broadcast(cases, [](CaseBuilder& b, Shape whole, Shape part) -> Op {
    return Multiply{b.map(whole), part.n == 1 ? b.floats(part) : b.map(part), b.map_result(whole)};
  });
}

void add_cases(Cases& cases, const SumProducts& /*kind*/) {
  add_for_each_broadcast(cases, [](CaseBuilder& b, Shape whole, Shape part) -> Op {
    return SumProducts{b.map(whole), b.map(whole),
                       part.n == 1 ? b.floats_result(part) : b.map_result(part)};
  });
  cases.push_back({"over rows, with what varies by row", [](CaseBuilder& b) {
                     return SumProducts{b.map({3, 5, 7, 21}), b.map({3, 5, 1, 21}),
                                        b.map_result({3, 1, 7, 21})};
                   }});
  for (const Shape& part : {Shape{1, 5, 7, 21}, Shape{1, 1, 1, 1}, Shape{1, 5, 7, 1}}) {
    cases.push_back({"over samples, to " + describe_map(part), [=](CaseBuilder& b) {
                       return SumProducts{
                           b.map({3, part.h, part.w, part.c}), {}, b.floats_result(part)};
                     }});
  }
  cases.push_back({"of one tensor, in many chunks", [](CaseBuilder& b) {
                     return SumProducts{b.map({3, 53, 59, 130}), {}, b.floats_result({.c = 130})};
                   }});
}

void add_cases(Cases& cases, const Mean& /*kind*/) {
  cases.push_back({"as a pool", [](CaseBuilder& b) {
                     return Mean{b.map({3, 19, 23, 21}), b.map_result({3, 1, 1, 21})};
                   }});
  cases.push_back({"of each pixel", [](CaseBuilder& b) {
                     return Mean{b.map({3, 5, 7, 21}), b.output(DType::f32, {3, 5, 7, 1}), 21};
                   }});
  cases.push_back({"over channels and rows", [](CaseBuilder& b) {
                     return Mean{b.map({3, 5, 7, 21}), b.map_result({3, 1, 7, 1})};
                   }});
  cases.push_back({"of groups", [](CaseBuilder& b) {
                     return Mean{b.map({3, 5, 7, 21}), b.floats_result({3, 1, 1, 21}), 7};
                   }});
}

}  // namespace convoy::reference
