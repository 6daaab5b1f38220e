#include "compiler/plan/ops.h"

namespace convoy {

const char* name_of(const Op& op) {
  return std::visit([]<class Kind>(const Kind&) { return Kind::kName; }, op);
}

Operands operands_of(Op& op) {
  Operands all = std::visit(
      [](auto& kind) {
        const auto own = kind.operands();
        return Operands(own.begin(), own.end());
      },
      op);
  std::erase_if(all, [](const Operand& operand) { return !*operand.tensor; });
  return all;
}

std::vector<Use> uses_of(Op op) {
  std::vector<Use> uses;
  for (const Operand& operand : operands_of(op)) {
    uses.push_back({*operand.tensor, operand.access});
  }
  return uses;
}

std::vector<Use> isolate(Op& op) {
  std::vector<Use> originals = uses_of(op);
  int buffer = 0;
  for (const Operand& operand : operands_of(op)) {
    operand.tensor->buffer = buffer++;
    operand.tensor->offset = 0;
  }
  return originals;
}

}  // namespace convoy
