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

Score score(CaseBuilder& b, const Logits& logits) {
  Score op{logits_of(b, logits), labels_of(b, logits), logits.classes,
           b.record(EvalTotals{10, 3, 4, 5})};
  b.set(op.labels, logits.samples - 1, kNoLabel);
  return op;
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
    cases.push_back({name, [&](CaseBuilder& b) { return score(b, logits); }});
  }
  cases.push_back({"all tied", [](CaseBuilder& b) { return score(b, {41, 10, 1, 1}); }});
  cases.push_back({"NaN is never correct",
                   [](CaseBuilder& b) {
                     const Score op = score(b, kLogits[0]);
                     b.set(op.labels, 0, 2);
                     b.set(op.logits, 2, std::nan(""));
                     return op;
                   },
                   true});
}

}  // namespace convoy
