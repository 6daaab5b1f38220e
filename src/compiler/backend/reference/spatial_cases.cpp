#include <fmt/format.h>

#include <cmath>

#include "compiler/backend/reference/cases.h"

namespace convoy {
namespace {

Op sample(CaseBuilder& b, const Cursor& cursor) {
  constexpr int kPositions = 301;
  return Sample{
      b.record(cursor),
      b.random(DType::i32, {.c = static_cast<int>(cursor.first_row + cursor.samples)}, 0, 1000),
      b.output(DType::i32, record_shape<Pick, std::int32_t>(kPositions)),
      b.output(DType::i32, {.n = kPositions})};
}

// Takes images out of order, twice, and shifted as far as crop-flip goes.
Augment augment(CaseBuilder& b, int channels, DType pixels = DType::u8) {
  constexpr int kPicks[][4] = {
      {2, 0, 0, 0}, {0, 0, 0, 1}, {3, -4, 3, 0}, {2, 4, -4, 1}, {1, 1, 2, 1}};
  constexpr int kCount = std::size(kPicks);
  return Augment{b.random(pixels, {4, 7, 9, channels}, 0, 256),
                 b.given(DType::i32, {.n = kCount, .c = 4},
                         [&](std::int64_t i) { return kPicks[i / 4][i % 4]; }),
                 b.vector(channels, 0.01, 0.02), b.vector(channels),
                 b.result({kCount, 7, 9, b.padded(channels)})};
}

Augment erase_and_mix(CaseBuilder& b, const BatchTerms& terms, DType pixels = DType::u8) {
  constexpr int kBoxes[][4] = {
      {1, 2, 3, 4}, {0, 0, 0, 0}, {0, 0, 6, 8}, {5, 6, 2, 3}, {2, 0, 1, 1}};
  Augment op = augment(b, 3, pixels);
  op.y = op.y.samples(0, op.y.shape.n - 1);
  op.erased =
      b.given(DType::i32, op.picks.shape, [&](std::int64_t i) { return kBoxes[i / 4][i % 4]; });
  op.terms = b.record(terms);
  return op;
}

Op in_patches(CaseBuilder& b, Augment op, const Patches& patches) {
  op.patches = patches;
  op.y = b.result({op.y.shape.n, 10 / patches.side + 1, 10 / patches.side, patches.channels()});
  return op;
}

void add_average_pools(Cases& cases, Shape shape, Window window) {
  const std::string name = fmt::format("{}x{} on {}x{}x{}", window.rows.size, window.columns.size,
                                       shape.h, shape.w, shape.c);
  const Shape pooled = window.slide(shape, shape.c);
  cases.push_back({name, [=](CaseBuilder& b) {
                     return AvgPool{b.activation(shape), b.result(pooled), window};
                   }});
  cases.push_back({name, [=](CaseBuilder& b) {
                     return AvgPoolGrad{b.activation(pooled), b.result(shape), window};
                   }});
}

void add_dropout(Cases& cases) {
  constexpr Shape kMap{5, 7, 9, 24};
  constexpr Shape kMask{5, 7, 9, 3};
  cases.push_back({"in a later micro-batch", [=](CaseBuilder& b) {
                     return DrawMask{b.record(Cursor{.seed = 77, .epoch = 3, .place = 1234}),
                                     b.output(DType::u8, kMask), 6, 2, 0.3};
                   }});
  cases.push_back({"of whole samples", [=](CaseBuilder& b) {
                     return DrawMask{b.record(Cursor{.seed = 77, .epoch = 3, .place = 1234}),
                                     b.output(DType::u8, {37, 2, 3, 3}),
                                     6,
                                     2,
                                     0.3,
                                     true};
                   }});
  cases.push_back({"masked", [=](CaseBuilder& b) {
                     return Scale{b.activation(kMap), b.random(DType::u8, kMask, 0, 256),
                                  b.result(kMap), 1.25};
                   }});
  cases.push_back(
      {"as a copy", [=](CaseBuilder& b) { return Scale{b.activation(kMap), {}, b.result(kMap)}; }});
}

MaxPool max_pool(CaseBuilder& b, const Affine& input, bool relu, Window window) {
  const Shape output = window.slide(input.x.shape, input.x.shape.c);
  return {input, relu, window, b.result(output), b.output(DType::u8, output)};
}

MaxPoolGrad max_pool_gradient(CaseBuilder& b, Shape input, Window window) {
  const Shape output = window.slide(input, input.c);
  const Tensor winners = b.random(DType::u8, output, 0, window.taps());
  for (std::int64_t i = 0; i < winners.elements(); i += 5) {
    b.set(winners, i, kNoWinner);
  }
  return MaxPoolGrad{b.activation(output), winners, b.result(input), window};
}

void add_max_pools(Cases& cases, Shape shape, Window window) {
  const std::string name =
      fmt::format("{}x{} on {}x{}", window.rows.size, window.columns.size, shape.h, shape.w);
  cases.push_back({name + " after a norm", [=](CaseBuilder& b) {
                     return max_pool(b, {b.activation(shape), b.vector(shape.c), b.vector(shape.c)},
                                     true, window);
                   }});
  cases.push_back({name + ", picking for a norm", [=](CaseBuilder& b) {
                     MaxPool op =
                         max_pool(b, {b.activation(shape), b.vector(shape.c), b.vector(shape.c)},
                                  true, window);
                     op.picked = b.result(op.y.shape);
                     op.mask = b.mask_result(op.y.shape);
                     return op;
                   }});
  cases.push_back({name + ", and through a norm", [=](CaseBuilder& b) {
                     MaxPoolGrad op = max_pool_gradient(b, shape, window);
                     op.norm = b.norm_grad(shape, false);
                     op.count = shape.rows();
                     return op;
                   }});
  cases.push_back({name + " after a bias, without winners", [=](CaseBuilder& b) {
                     MaxPool op = max_pool(
                         b, {.x = b.activation(shape), .shift = b.vector(shape.c)}, true, window);
                     op.winners = {};
                     return op;
                   }});
  cases.push_back({name + " of negative ties", [=](CaseBuilder& b) {
                     const auto ties = [](std::int64_t i) {
                       return -1.0 - static_cast<double>(i % 7 % 2);
                     };
                     return max_pool(b, {b.given(b.compute(), shape, ties)}, false, window);
                   }});
  cases.push_back({name + " where NaN wins",
                   [=](CaseBuilder& b) {
                     const Tensor x = b.activation(shape);
                     b.set(x, 3, std::nan(""));
                     return max_pool(b, {x}, true, window);
                   },
                   true});
  cases.push_back({name, [=](CaseBuilder& b) { return max_pool_gradient(b, shape, window); }});
}

}  // namespace

void add_spatial_cases(Cases& cases) {
  cases.push_back({"shuffled and augmented", [](CaseBuilder& b) {
                     return sample(b, {.seed = 0x123456789abcdef,
                                       .epoch = 3,
                                       .shuffle = 1,
                                       .shifts = 1,
                                       .flips = kAlways / 3,
                                       .samples = 1025,
                                       .place = 602});
                   }});
  cases.push_back({"past the end of a second split", [](CaseBuilder& b) {
                     return sample(b, {.samples = 333, .place = 100, .first_row = 77});
                   }});
  for (const int channels : {1, 3, 11}) {
    cases.push_back({fmt::format("{} channels", channels),
                     [=](CaseBuilder& b) { return augment(b, channels); }});
  }
  cases.push_back({"past the end, to the start", [](CaseBuilder& b) {
                     return sample(b, {.shuffle = 1, .samples = 333, .place = 100, .wraps = 1});
                   }});
  cases.push_back({"mixup", [](CaseBuilder& b) { return erase_and_mix(b, {.own_pixels = 0.7}); }});
  cases.push_back(
      {"13 bands of floats", [](CaseBuilder& b) { return augment(b, 13, DType::f32); }});
  cases.push_back(
      {"200 bands of floats", [](CaseBuilder& b) { return augment(b, 200, DType::f32); }});
  cases.push_back({"mixup of floats", [](CaseBuilder& b) {
                     return erase_and_mix(b, {.own_pixels = 0.7}, DType::f32);
                   }});
  cases.push_back({"CutMix", [](CaseBuilder& b) {
                     return erase_and_mix(
                         b, {.cut_top = 2, .cut_left = 3, .cut_bottom = 7, .cut_right = 8});
                   }});
  cases.push_back(
      {"in patches of 2", [](CaseBuilder& b) { return in_patches(b, augment(b, 3), {2, 3, 3}); }});
  cases.push_back({"grey floats in patches of 4", [](CaseBuilder& b) {
                     return in_patches(b, augment(b, 1, DType::f32), {4, 0, 1});
                   }});
  cases.push_back(
      {"mixed in patches", [](CaseBuilder& b) {
         const BatchTerms terms{
             .own_pixels = 0.7, .cut_top = 2, .cut_left = 3, .cut_bottom = 7, .cut_right = 8};
         return in_patches(b, erase_and_mix(b, terms), {2, 1, 0});
       }});
  add_max_pools(cases, {3, 7, 9, 24}, Window::of(2, 2, 2, 0));
  add_max_pools(cases, {3, 17, 14, 40}, Window::of(3, 3, 2, 1));
  for (const Shape shape : {Shape{3, 7, 5, 24}, Shape{11, 3, 3, 264}, Shape{2, 1, 1, 8}}) {
    add_average_pools(cases, shape, Window::of(shape.h, shape.w));
  }
  add_average_pools(cases, {3, 7, 9, 24}, Window::of(2, 2, 2, 0));
  add_average_pools(cases, {2, 8, 5, 16}, Window::of(3, 3, 2, 1));
  constexpr Window kUneven{{3, 2, 0, 1}, {2, 1, 1, 0}};
  add_max_pools(cases, {2, 8, 5, 16}, kUneven);
  add_average_pools(cases, {2, 8, 5, 16}, kUneven);
  add_dropout(cases);
}

}  // namespace convoy
