#include "compiler/backend/cpu/widened.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "kernels/cpu/kernels.h"

namespace convoy {
namespace {

constexpr std::size_t kMostOperands = 24;

struct Staged {
  Tensor original;
  Access access;
  std::size_t offset;  // of the fp32 copy in scratch, for a 16-bit operand
};

Tensor placed(Tensor tensor, DType type, void* data) {
  tensor.type = type;
  tensor.data = data;
  return tensor;
}

// Operand i of the fp32 kernel is the whole of buffer i.
void run_widened(const Kernel& inner, const std::vector<Staged>& operands, std::size_t copies_bytes,
                 const Launch& launch) {
  std::array<std::byte*, kMostOperands> buffers{};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto& [tensor, access, offset] = operands[i];
    const bool narrow = is_16_bit(tensor.type);
    buffers[i] = narrow ? launch.scratch + offset : launch.at<std::byte>(tensor);
    if (narrow && access != Access::write) {
      kernels::cpu::run(Convert{placed(tensor, tensor.type, launch.at(tensor)),
                                placed(tensor, DType::f32, buffers[i])});
    }
  }
  inner.run({buffers, launch.scratch + copies_bytes, launch.lane});
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Tensor& tensor = operands[i].original;
    if (is_16_bit(tensor.type) && operands[i].access != Access::read) {
      kernels::cpu::run(Convert{placed(tensor, DType::f32, buffers[i]),
                                placed(tensor, tensor.type, launch.at(tensor))});
    }
  }
}

}  // namespace

bool needs_widening(const Op& op) {
  const auto takes_any_type = []<class Kind>(const Kind&) {
    return std::is_convertible_v<Kind, DrivenOp> || std::is_same_v<Kind, Splice> ||
           std::is_same_v<Kind, Resample>;
  };
  return !std::holds_alternative<Convert>(op) && !std::visit(takes_any_type, op) &&
         std::ranges::any_of(uses_of(op),
                             [](const Use& use) { return is_16_bit(use.tensor.type); });
}

Kernel prepare_widened(Op op, const std::function<Kernel(const Op&)>& prepare_fp32) {
  std::vector<Staged> operands;
  std::size_t copies_bytes = 0;
  const std::vector<Use> originals = isolate(op);
  for (const Operand& operand : operands_of(op)) {
    Tensor* tensor = operand.tensor;
    operands.push_back({originals[tensor->buffer].tensor, operand.access, copies_bytes});
    if (is_16_bit(tensor->type)) {
      tensor->type = DType::f32;
      copies_bytes += round_up(tensor->bytes(), kAlignment);
    }
  }
  if (operands.size() > kMostOperands) {
    throw Error("prepare_widened: {} has more than {} operands", name_of(op), kMostOperands);
  }
  const Kernel inner = prepare_fp32(op);
  return {[=](const Launch& launch) { run_widened(inner, operands, copies_bytes, launch); },
          copies_bytes + inner.scratch_bytes, inner.implementation};
}

}  // namespace convoy
