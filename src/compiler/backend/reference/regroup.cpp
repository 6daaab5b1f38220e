// Regroup and its cases. It counts through all factors at once.
#include "compiler/backend/reference/reference_ops.h"

namespace convoy::reference {
namespace {

using Factors = std::array<Factor, Regroup::kMostFactors>;

void add_regroupings(Cases& cases, const std::string& name, Shape from, Shape to, Factors factors) {
  cases.push_back(
      {name, [=](CaseBuilder& b) { return Regroup{b.map(from), b.map_result(to), factors}; }});
  for (Factor& factor : factors) {
    std::swap(factor.from, factor.to);
  }
  cases.push_back({name + ", backward", [=](CaseBuilder& b) {
                     return Regroup{b.map(to), b.map_result(from), factors};
                   }});
}

}  // namespace

void run(const Regroup& op, const Memory& memory) {
  const Values x = memory.read(op.x);
  Values y(op.y.elements());
  std::int64_t combinations = op.x.shape.n;
  for (const Factor& factor : op.factors) {
    combinations *= factor.size;
  }
  for (std::int64_t number = 0; number < combinations; ++number) {
    std::array<int, 4> from{};  // by Along
    std::array<int, 4> to{};
    std::int64_t rest = number;
    for (const Factor& factor : op.factors) {
      const auto index = static_cast<int>(std::exchange(rest, rest / factor.size) % factor.size);
      from.at(static_cast<int>(factor.from.along)) += index * factor.from.step;
      to.at(static_cast<int>(factor.to.along)) += index * factor.to.step;
    }
    const auto sample = static_cast<int>(rest);
    y[op.y.shape.index(sample, to[2], to[3], to[1])] +=
        x[op.x.shape.index(sample, from[2], from[3], from[1])];
  }
  memory.write(op.y, y);
}

void add_regrouping_cases(Cases& cases) {
  using enum Along;
  const Factor down{5, {rows}, {rows}};
  const Factor across{7, {columns}, {columns}};
  add_regroupings(
      cases, "a channel shuffle", {3, 5, 7, 531}, {3, 5, 7, 531},
      {{{3, {channels, 177}, {channels}}, {177, {channels}, {channels, 3}}, down, across}});
  add_regroupings(cases, "squares as channels", {2, 10, 21, 3}, {2, 5, 7, 18},
                  {{{3, {channels}, {channels, 6}},
                    {5, {rows, 2}, {rows}},
                    {2, {rows}, {channels, 3}},
                    {7, {columns, 3}, {columns}},
                    {3, {columns}, {channels}}}});
  add_regroupings(
      cases, "a sum of runs of channels", {3, 5, 7, 96}, {3, 5, 7, 16},
      {{{2, {channels, 48}}, {3, {channels, 16}}, {16, {channels}, {channels}}, down, across}});
  add_regroupings(cases, "channels as columns", {3, 1, 1, 21}, {3, 1, 21, 1},
                  {{{21, {channels}, {columns}}}});
}

}  // namespace convoy::reference
