#include <cmath>

#include "compiler/backend/reference/cases.h"

namespace convoy {
namespace {

constexpr int kCount = 2083 * kChannelGroup;

constexpr std::pair<const char*, Optimizer> kOptimizers[] = {
    {"plain SGD", {}},
    {"momentum", {.momentum = 0.9, .weight_decay = 0.1}},
    {"Nesterov", {.momentum = 0.8, .nesterov = true, .weight_decay = 0.1}},
    {"Adam",
     {.kind = OptimizerKind::adam, .beta1 = 0.8, .beta2 = 0.9, .eps = 0.01, .weight_decay = 0.1}},
    {"AdamW", {.kind = OptimizerKind::adamw, .weight_decay = 0.1}},
    {"LARS", {.momentum = 0.9, .weight_decay = 0.1, .trust = 0.5}},
};

Op update(CaseBuilder& b, const Optimizer& optimizer, bool skipped) {
  const bool adam = optimizer.kind != OptimizerKind::sgd;
  const StepState step{.skipped = skipped ? 1.0 : 0.0,
                       .unscale = 0.25,
                       .first_correction = 1.5,
                       .second_correction = 3,
                       .clip = 0.8};
  return Update{.gradients = b.vector(kCount, -4, 4),
                .lr = b.given(DType::f64, {}, [](std::int64_t /*i*/) { return 0.3; }),
                .step = b.record(step),
                .weights = b.vector(kCount),
                .first = adam || optimizer.momentum != 0 ? b.vector(kCount) : Tensor{},
                .second = adam ? b.vector(kCount, 0.01, 1) : Tensor{},
                .copy = is_16_bit(b.compute()) ? b.activation({.c = kCount}) : Tensor{},
                .optimizer = optimizer,
                .lr_factor = 1.5,
                .squares = optimizer.trust > 0 ? b.random(DType::f64, {.c = 2}, 1, 9) : Tensor{}};
}

void add_decisions(Cases& cases) {
  struct Decision {
    const char* name;
    bool dynamic;
    double loss;
    StepState step;
  };
  static constexpr Decision kDecisions[] = {
      {"first step", false, 2.5, {}},
      {"clean step", true, 2.5, {.loss_scale = 1024, .clean_steps = 7, .updates = 41}},
      {"the scale grows", true, 0.5, {.loss_scale = 1024, .clean_steps = 1999, .updates = 5000}},
      {"the scale is at its ceiling", true, 0.5, {.loss_scale = 0x1p32, .clean_steps = 1999}},
      {"overflow",
       true,
       0.5,
       {.loss_scale = 1024, .clean_steps = 1999, .updates = 3, .overflow = 1}},
      {"overflow at the floor", true, 0.5, {.loss_scale = 1, .updates = 3, .overflow = 1}},
      {"infinite loss", false, INFINITY, {.updates = 3}},
  };
  for (const Decision& decision : kDecisions) {
    cases.push_back({decision.name,
                     [&](CaseBuilder& b) {
                       return DecideStep{b.given(DType::f32, {},
                                                 [&](std::int64_t /*i*/) { return decision.loss; }),
                                         b.given(DType::f32, {},
                                                 [&](std::int64_t /*i*/) {
                                                   return decision.step.updates;
                                                 }),  // stop votes: none, or some
                                         b.record(decision.step),
                                         {.dynamic = decision.dynamic}};
                     },
                     std::isinf(decision.loss)});
  }
}

void add_overflows(Cases& cases) {
  const auto add = [&](const char* name, int index, double value) {
    cases.push_back({name, [=](CaseBuilder& b) {
                       const FindOverflow op{b.vector(kCount, -3e38, 3e38), b.record(StepState{})};
                       b.set(op.gradients, index, value);
                       return op;
                     }});
  };
  add("large but finite", 0, 0);
  add("infinity first", 0, -INFINITY);
  add("NaN last", kCount - 1, NAN);
}

void add_clipping(Cases& cases) {
  for (const double squares : {1.0, 1e4, double{INFINITY}}) {
    cases.push_back({"with gradients to clip", [=](CaseBuilder& b) {
                       return DecideStep{
                           b.vector(1),
                           b.vector(1),
                           b.record(StepState{.loss_scale = 4}),
                           {},
                           {.largest_norm = 2},
                           b.given(DType::f64, {}, [=](std::int64_t /*i*/) { return squares; })};
                     }});
  }
  for (const int count : {kChannelGroup, kCount}) {
    cases.push_back({"of " + std::to_string(count), [=](CaseBuilder& b) {
                       return SumSquares{b.vector(count), b.output(DType::f64, {})};
                     }});
  }
}

void add_blends(Cases& cases) {
  cases.push_back({"as a copy", [](CaseBuilder& b) {
                     return Blend{b.vector(kCount), b.vector_result(kCount)};
                   }});
  cases.push_back(
      {"as a sum", [](CaseBuilder& b) { return Blend{b.vector(kCount), b.vector(kCount), 1}; }});
  for (const StepState& step :
       {StepState{.updates = 1}, StepState{.updates = 2}, StepState{.updates = 2, .skipped = 1}}) {
    cases.push_back({"as an average", [=](CaseBuilder& b) {
                       return Blend{b.vector(kCount), b.vector(kCount), 0.9, 0.1, b.record(step)};
                     }});
  }
  for (const double updates : {3, 8, 500}) {
    cases.push_back({"as an average that warms up", [=](CaseBuilder& b) {
                       return Blend{b.vector(kCount),
                                    b.vector(kCount),
                                    0.9,
                                    0.1,
                                    b.record(StepState{.updates = updates}),
                                    5};
                     }});
  }
}

// Ties either way, the edges of fp16's range, and its subnormals.
Tensor awkward_values(CaseBuilder& b, DType type) {
  constexpr double kValues[] = {1 + 0x1p-8, 1 + 0x3p-8,   1 + 0x1p-11, 1 + 0x3p-11, 65504,
                                65519,      65520,        -1e9,        0x1p-24,     0x1p-25,
                                0x3p-25,    -0x1.ffcp-15, 0,           INFINITY,    NAN};
  const Tensor tensor = b.random(type, {.c = kCount}, -2, 2);
  for (int i = 0; i < std::ssize(kValues); ++i) {
    b.set(tensor, i, kValues[i]);
  }
  return tensor;
}

}  // namespace

void add_update_cases(Cases& cases) {
  for (const auto& entry : kOptimizers) {
    cases.push_back({entry.first, [&](CaseBuilder& b) { return update(b, entry.second, false); }});
  }
  cases.push_back(
      {"skipped", [](CaseBuilder& b) { return update(b, {.kind = OptimizerKind::adam}, true); }});
  add_decisions(cases);
  add_overflows(cases);
  add_clipping(cases);
  add_blends(cases);
  for (const double skipped : {0, 1}) {
    cases.push_back({skipped != 0 ? "skipped" : "taken", [=](CaseBuilder& b) {
                       return CommitStats{b.vector(kCount), b.record(StepState{.skipped = skipped}),
                                          b.vector(kCount)};
                     }});
  }
  for (const DType type : {DType::bf16, DType::f16}) {
    cases.push_back({std::string("to ") + name_of(type),
                     [=](CaseBuilder& b) {
                       return Convert{awkward_values(b, DType::f32), b.output(type, {.c = kCount})};
                     },
                     true});
    cases.push_back(
        {std::string("from ") + name_of(type),
         [=](CaseBuilder& b) { return Convert{awkward_values(b, type), b.vector_result(kCount)}; },
         true});
  }
  cases.push_back(
      {"over the world", [](CaseBuilder& b) { return AllReduce{b.vector(kCount + 3)}; }});
}

}  // namespace convoy
