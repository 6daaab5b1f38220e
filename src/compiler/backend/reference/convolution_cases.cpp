#include "compiler/backend/reference/cases.h"

namespace convoy {
namespace {

struct Problem {
  const char* name;
  Shape x;
  int outputs;
  Window window;
  int groups = 1;

  bool is_stem() const { return x.c < kChannelGroup; }
  // With this many terms no channel's sum is near zero, so sums can be compared relatively.
  bool has_steady_sums() const {
    return window.slide(x, 1).rows() > 50 && window.taps() * x.c / groups > 100;
  }
};

constexpr Problem kProblems[] = {
    {"3x3", {3, 9, 7, 24}, 40, Window::of(3, 3, 1, 1)},
    {"3x3 wide", {2, 5, 6, 64}, 64, Window::of(3, 3, 1, 1)},
    {"3x3 on many tiles", {5, 25, 22, 16}, 48, Window::of(3, 3, 1, 1)},
    {"3x3 on many small maps", {70, 2, 2, 80}, 96, Window::of(3, 3, 1, 1)},
    {"3x3 without padding", {9, 12, 9, 32}, 16, Window::of(3, 3, 1, 0)},
    {"3x3 with wide padding", {9, 7, 9, 16}, 32, Window::of(3, 3, 1, 2)},
    {"1x1 deep", {3, 9, 5, 528}, 80, Window::of(1, 1, 1, 0)},
    {"3x3 stride 2", {3, 9, 8, 16}, 24, Window::of(3, 3, 2, 1)},
    {"3x3 on one pixel", {5, 1, 1, 16}, 8, Window::of(3, 3, 1, 1)},
    {"1x1", {3, 5, 7, 40}, 24, Window::of(1, 1, 1, 0)},
    {"1x1 stride 2", {3, 7, 6, 24}, 16, Window::of(1, 1, 2, 0)},
    {"1x1 stride 2 to one pixel", {3, 2, 2, 16}, 32, Window::of(1, 1, 2, 0)},
    {"3x3 in groups", {3, 6, 5, 32}, 32, Window::of(3, 3, 1, 1), 8},
    {"3x3 stride 2 in groups", {2, 7, 6, 32}, 48, Window::of(3, 3, 2, 1), 2},
    {"depthwise", {2, 5, 6, 16}, 16, Window::of(3, 3, 1, 1), 16},
    {"depthwise 5x5 stride 2", {2, 9, 8, 24}, 24, Window::of(5, 5, 2, 2), 24},
    {"depthwise 7x7 on a small map", {3, 4, 3, 40}, 40, Window::of(7, 7, 1, 3), 40},
    {"depthwise 3x3 stride 2", {3, 17, 19, 72}, 72, Window::of(3, 3, 2, 1), 72},
    {"depthwise 5x5 without padding", {2, 7, 16, 8}, 8, Window::of(5, 5, 1, 0), 8},
    {"depthwise 7x7 stride 2", {2, 9, 18, 8}, 8, Window::of(7, 7, 2, 3), 8},
    {"depthwise, twice each", {2, 5, 6, 8}, 16, Window::of(3, 3, 1, 1), 8},
    {"depthwise and dilated", {2, 9, 13, 16}, 16, {{3, 1, 2, 2, 2}, {3, 2, 3, 3, 3}}, 16},
    {"3x3 in groups of 16", {5, 14, 13, 48}, 48, Window::of(3, 3, 1, 1), 3},
    {"3x3 stride 2 in groups of 24", {2, 9, 8, 72}, 72, Window::of(3, 3, 2, 1), 3},
    {"3x3 in groups of 32", {3, 14, 13, 64}, 64, Window::of(3, 3, 1, 1), 2},
    {"3x3 stride 2 in groups of 40", {2, 7, 6, 80}, 80, Window::of(3, 3, 2, 1), 2},
    {"1x1 in wide groups", {2, 5, 7, 160}, 144, Window::of(1, 1), 2},
    {"depthwise 2x4 stride 3", {2, 11, 27, 24}, 24, {{2, 3, 1, 1}, {4, 3, 2, 2}}, 24},
    {"dilated stride 2", {2, 11, 12, 8}, 16, {{3, 2, 2, 2, 2}, {3, 3, 2, 2, 2}}},
    {"groups of 5 to 3", {2, 5, 6, 40}, 24, Window::of(3, 3, 1, 1), 8},
    {"dilated", {2, 9, 11, 16}, 24, {{3, 1, 2, 2, 2}, {3, 1, 3, 3, 3}}},
    {"1x7", {2, 5, 9, 64}, 64, {{1}, {7, 1, 3, 3}}},
    {"3x1 without padding", {2, 6, 5, 64}, 64, Window::of(3, 1)},
    {"two strides", {2, 9, 8, 16}, 16, {{3, 2, 1, 1}, {3, 1, 1, 1}}},
    {"4x4 patches", {2, 9, 14, 3}, 24, Window::of(4, 4, 4)},
    {"2x2 stride 2", {2, 7, 6, 64}, 128, Window::of(2, 2, 2)},
    {"5x5 without padding", {2, 9, 8, 8}, 16, Window::of(5, 5, 1, 0)},
    {"grey stem", {3, 11, 9, 1}, 32, Window::of(3, 3, 1, 1)},
    {"7x7 stem", {2, 19, 23, 3}, 16, Window::of(7, 7, 2, 3)},
    {"linear over a map", {5, 3, 5, 8}, 24, Window::of(3, 5, 1, 0)},
    {"linear", {7, 1, 1, 72}, 16, Window::of(1, 1, 1, 0)},
};

struct CaseShapes {
  Shape x, w, y;
  ConvGeometry geometry;

  CaseShapes(const Problem& problem, const CaseBuilder& b)
      : x{problem.x.n, problem.x.h, problem.x.w, b.padded(problem.x.c)},
        w{problem.outputs, problem.window.rows.size, problem.window.columns.size,
          x.c / problem.groups},
        y(problem.window.slide(x, problem.outputs)),
        geometry{problem.window, b.tf32()} {}
};

// The filter copies its input, so that the output lies as far from zero, and needs no rounding.
Op copy_far_from_zero(CaseBuilder& b, int side) {
  const Shape map{5, 13, 11, 64};
  const Shape w{map.c, side, side, map.c};
  const Tensor identity = b.given(b.compute(), w, [&](std::int64_t i) {
    const auto filter = static_cast<int>(i / w.index(1, 0, 0));
    return i == w.index(filter, side / 2, side / 2, filter) ? 1 : 0;
  });
  return ConvStats{{b.far_activation(map),
                    identity,
                    b.result(map),
                    {Window::of(side, side, 1, side / 2), b.tf32()}},
                   b.output(DType::f64, {.n = 2, .c = map.c})};
}

}  // namespace

void add_prologue_cases(Cases& cases) {
  static constexpr std::pair<Problem, Function> kFused[] = {
      {{"1x1 after ReLU", {3, 9, 11, 136}, 72, Window::of(1, 1)}, Function::relu},
      {{"1x1 after GELU", {2, 5, 3, 24}, 8, Window::of(1, 1)}, Function::gelu},
      {{"groups of 16 after ReLU", {3, 7, 15, 48}, 48, Window::of(3, 3, 2, 1), 3}, Function::relu},
      {{"groups of 3 after SiLU", {2, 5, 9, 48}, 48, Window::of(3, 3, 1, 1), 16}, Function::silu},
      {{"depthwise after SiLU", {3, 9, 8, 24}, 24, Window::of(3, 3, 1, 1), 24}, Function::silu},
      {{"depthwise after GELU", {2, 4, 5, 8}, 8, Window::of(7, 7, 1, 3), 8}, Function::gelu},
      {{"depthwise stride 2 after hardswish", {2, 9, 17, 40}, 40, Window::of(5, 5, 2, 2), 40},
       Function::hardswish}};
  for (const auto& fused : kFused) {
    const auto conv = [&](CaseBuilder& b) {
      const auto& [problem, function] = fused;
      const CaseShapes s(problem, b);
      const Tensor scale = function == Function::gelu ? Tensor{} : b.vector(s.x.c, -3, 5);
      return Conv{b.activation(s.x),
                  b.activation(s.w),
                  b.result(s.y),
                  s.geometry,
                  {true, {function}, scale, b.vector(s.x.c)}};
    };
    cases.push_back({fused.first.name, conv});
    cases.push_back({fused.first.name, [=](CaseBuilder& b) {
                       const Conv op = conv(b);
                       return ConvWgrad{op.x, b.activation(op.y.shape), b.result(op.w.shape),
                                        op.geometry, op.prologue};
                     }});
  }
}

void add_convolution_cases(Cases& cases, bool wide_wgrad) {
  cases.push_back({"1x1, far from zero", [](CaseBuilder& b) { return copy_far_from_zero(b, 1); }});
  cases.push_back({"3x3, far from zero", [](CaseBuilder& b) { return copy_far_from_zero(b, 3); }});
  for (const Problem& problem : kProblems) {
    const std::string name = problem.name;
    cases.push_back({name, [&](CaseBuilder& b) {
                       const CaseShapes s(problem, b);
                       return Conv{b.activation(s.x), b.activation(s.w), b.result(s.y), s.geometry};
                     }});
    cases.push_back({name, [&, wide_wgrad](CaseBuilder& b) {
                       const CaseShapes s(problem, b);
                       return ConvWgrad{b.activation(s.x), b.activation(s.y),
                                        b.output(wide_wgrad ? DType::f32 : b.compute(), s.w),
                                        s.geometry};
                     }});
    if (problem.has_steady_sums()) {
      cases.push_back({name, [&](CaseBuilder& b) {
                         const CaseShapes s(problem, b);
                         return ConvStats{
                             {b.activation(s.x), b.activation(s.w), b.result(s.y), s.geometry},
                             b.output(DType::f64, {.n = 2, .c = s.y.c})};
                       }});
    }
    if (problem.is_stem()) {
      continue;
    }
    for (const bool accumulate : {false, true}) {
      cases.push_back(
          {accumulate ? name + ", accumulating" : name, [&, accumulate](CaseBuilder& b) {
             const CaseShapes s(problem, b);
             return ConvDgrad{b.activation(s.y), b.activation(s.w),
                              accumulate ? b.activation(s.x) : b.result(s.x), s.geometry,
                              accumulate};
           }});
    }
  }
}

}  // namespace convoy
