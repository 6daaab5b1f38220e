#include <fmt/format.h>

#include <cmath>

#include "compiler/backend/reference/cases.h"

namespace convoy {
namespace {

struct Logits {
  int samples;
  int classes;
  double low;  // exp() of the largest overflows a float unless the peak is taken off first
  double high;

  Shape shape() const { return {.n = samples, .c = round_up(classes, kChannelGroup)}; }
};

constexpr Logits kLogits[] = {{7, 10, -3, 3}, {37, 3, -2, 2}, {5, 1001, -5, 5}, {3, 13, 85, 95}};

// The padding would win if it were let in.
Tensor logits_of(CaseBuilder& b, const Logits& logits) {
  const Tensor tensor = b.random(b.compute(), logits.shape(), logits.low, logits.high);
  for (int n = 0; n < logits.samples; ++n) {
    for (int c = logits.classes; c < tensor.shape.c; ++c) {
      b.set(tensor, tensor.shape.index(n, 0, 0, c), logits.high + 5);
    }
  }
  return tensor;
}

Tensor labels_of(CaseBuilder& b, const Logits& logits) {
  return b.random(DType::i32, {.n = logits.samples}, 0, logits.classes);
}

// A `dressed` one is mixed, and unless it is a regression also smoothed and weighted.
ElementLoss element_loss(CaseBuilder& b, const Logits& logits, Loss loss, Task task, bool dressed) {
  const int positions = logits.samples + (dressed ? 1 : 0);
  const Shape rows{.n = positions, .c = logits.classes};
  const bool weighs = dressed && task != Task::regression;
  return {
      logits_of(b, logits),
      task == Task::classes ? b.random(DType::i32, {.n = positions}, 0, logits.classes) : Tensor{},
      task == Task::classes ? Tensor{}
      : task == Task::regression
          ? b.random(DType::f32, rows, logits.low, logits.high)
          : b.given(DType::f32, rows, [](std::int64_t at) { return at % 3 == 0 ? 1 : 0; }),
      b.record(StepState{.loss_scale = 64}),
      logits.classes,
      2 * logits.samples,
      b.vector_result(1),
      b.result(logits.shape()),
      b.record(dressed ? BatchTerms{.own_label = 0.3, .loss_factor = 1.5} : BatchTerms{}),
      weighs ? b.vector(logits.classes, 0.5, 2) : Tensor{},
      weighs ? 0.1 : 0,
      loss};
}

void add_element_cases(Cases& cases) {
  using enum LossKind;
  static constexpr Logits kSizes[] = {{7, 1, -3, 3}, {5, 301, -5, 5}, {3, 13, -110, 110}};
  for (const Loss loss :
       {Loss{bce}, Loss{.kind = bce, .sums = true}, Loss{focal}, Loss{focal, 0.5, -1}, Loss{mse},
        Loss{l1}, Loss{.kind = huber, .delta = 1.5}}) {
    for (const Task task : {Task::classes, Task::multi_label, Task::regression}) {
      for (int i = 0; i < std::ssize(kSizes) && suits(loss.kind, task); ++i) {
        cases.push_back(
            {fmt::format("{}{} for {} of {}", name_of(loss.kind),
                         loss.alpha < 0 ? " without alpha"
                         : loss.sums    ? " summed"
                                        : "",
                         name_of(task), kSizes[i].classes),
             [=](CaseBuilder& b) { return element_loss(b, kSizes[i], loss, task, i == 1); }});
      }
    }
  }
}

}  // namespace

void add_loss_cases(Cases& cases) {
  for (const Logits& logits : kLogits) {
    const std::string name =
        fmt::format("{} samples of {} classes", logits.samples, logits.classes);
    cases.push_back({name, [&](CaseBuilder& b) {
                       return CrossEntropy{logits_of(b, logits),
                                           labels_of(b, logits),
                                           b.record(StepState{.loss_scale = 128}),
                                           logits.classes,
                                           3 * logits.samples + 1,
                                           b.vector_result(1),
                                           b.result(logits.shape()),
                                           b.record(BatchTerms{})};
                     }});
    cases.push_back({name + ", mixed, smoothed and weighted", [&](CaseBuilder& b) {
                       return CrossEntropy{
                           logits_of(b, logits),
                           b.random(DType::i32, {.n = logits.samples + 1}, 0, logits.classes),
                           b.record(StepState{.loss_scale = 4}),
                           logits.classes,
                           logits.samples,
                           b.vector_result(1),
                           b.result(logits.shape()),
                           b.record(BatchTerms{.own_label = 0.3, .loss_factor = 1.5}),
                           b.vector(logits.classes, 0.5, 2),
                           0.1};
                     }});
  }
  add_element_cases(cases);
}

}  // namespace convoy
