#include "check/checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "plan/conv_problem.h"

namespace convoy {
namespace {

using Bytes = std::vector<std::byte>;

// An element may be off by `relative` of itself plus `of_peak` of the tensor's largest.
struct Tolerance {
  double relative = 0;
  double of_peak = 0;
  double inexact_share = 1;  // how many elements may differ at all
};

Tolerance tolerance_for(const Op& op, DType type) {
  if (std::holds_alternative<Convert>(op) || type == DType::u8) {
    return {};
  }
  if (type == DType::f64) {  // records, whose fields differ widely in size
    return {.relative = 1e-6};
  }
  const auto conv = conv_problem(op);
  Tolerance tolerance{.of_peak = conv && conv->geometry.tf32 ? 2e-3 : 1e-5};
  if (is_16_bit(type)) {
    // One unit in the last place, and seldom: truncating instead of rounding would change half of
    // all elements. A library may round a convolution before it adds to the old value.
    tolerance.relative = type == DType::bf16 ? 0x1p-7 : 0x1p-10;
    const bool rounds_twice = conv && conv->accumulate;
    tolerance.of_peak += rounds_twice ? tolerance.relative / 2 : 0;
    tolerance.inexact_share = rounds_twice ? 1 : 0.2;
  }
  return tolerance;
}

// Memory after the operation: the image, then scratch, then a last guard.
Bytes run_on(Backend& backend, const Op& op, Bytes memory) {
  const Kernel kernel = backend.prepare(op);
  const std::size_t scratch = memory.size();
  memory.resize(scratch + kernel.scratch_bytes + kAlignment, CaseBuilder::kGuard);
  const Allocation device = backend.allocate(memory.size(), Place::device);
  std::byte* const base = device.get();
  const Lane lane = std::holds_alternative<AllReduce>(op) ? Lane::communication : Lane::compute;
  const Event done = backend.create_event();
  const auto finish = [&] {
    backend.signal(done, lane);
    backend.wait(done);
  };
  backend.copy(base, memory.data(), memory.size(), Direction::upload, lane);
  kernel.run({{&base, 1}, base + scratch, lane});
  finish();
  backend.copy(memory.data(), base, memory.size(), Direction::download, lane);
  finish();
  const auto start = memory.begin() + static_cast<std::ptrdiff_t>(scratch);
  memory.erase(start, start + static_cast<std::ptrdiff_t>(kernel.scratch_bytes));
  return memory;
}

std::optional<std::string> compare(const std::vector<double>& got,
                                   const std::vector<double>& expected, const Tolerance& tolerance,
                                   bool non_finite) {
  double peak = 0;
  for (const double value : expected) {
    peak = std::isfinite(value) ? std::max(peak, std::abs(value)) : peak;
  }
  double inexact = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const bool same = got[i] == expected[i] || (std::isnan(got[i]) && std::isnan(expected[i]));
    const double allowed = tolerance.relative * std::abs(expected[i]) + tolerance.of_peak * peak;
    const bool finite = std::isfinite(got[i]) && std::isfinite(expected[i]);
    if (finite ? std::abs(got[i] - expected[i]) > allowed : !(non_finite && same)) {
      return fmt::format("element {} is {}, and the reference has {}", i, got[i], expected[i]);
    }
    inexact += same ? 0 : 1;
  }
  if (inexact > tolerance.inexact_share * static_cast<double>(got.size())) {
    return fmt::format("{} of {} elements are rounded otherwise than by the reference", inexact,
                       got.size());
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> check_operation(const Op& op, const CaseBuilder& builder,
                                           bool non_finite, Backend& subject, Backend& reference) {
  Bytes got = run_on(subject, op, builder.image());
  const Bytes expected = run_on(reference, op, builder.image());
  Bytes untouched = builder.image();
  untouched.resize(got.size(), CaseBuilder::kGuard);
  int number = 0;
  for (const auto& [tensor, access] : uses_of(op)) {
    if (access == Access::read) {
      continue;
    }
    const auto values = [&, tensor = tensor](const Bytes& memory) {
      return read_elements(tensor.type, &memory[tensor.offset], tensor.elements());
    };
    if (const auto fault =
            compare(values(got), values(expected), tolerance_for(op, tensor.type), non_finite)) {
      return fmt::format("in output {}, {}", number, *fault);
    }
    std::copy_n(&untouched[tensor.offset], tensor.bytes(), &got[tensor.offset]);
    ++number;
  }
  if (const auto stray = std::ranges::mismatch(got, untouched).in1; stray != got.end()) {
    return fmt::format("byte {} changed, which is an input's or a guard", stray - got.begin());
  }
  return std::nullopt;
}

std::optional<std::string> check_case(const Case& entry, Precision precision, Backend& subject,
                                      Backend& reference) {
  CaseBuilder builder(precision, subject.traits().image_channel_multiple);
  const Op op = entry.build(builder);
  const auto fault = check_operation(op, builder, entry.non_finite, subject, reference);
  if (!fault) {
    return std::nullopt;
  }
  return fmt::format("{} ({}) in {}: {}", name_of(op), entry.name, name_of(precision), *fault);
}

}  // namespace convoy
