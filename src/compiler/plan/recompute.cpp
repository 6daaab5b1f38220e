#include "compiler/plan/recompute.h"

#include <map>
#include <set>

namespace convoy {
namespace {

// The activation that an operation makes, if it makes one.
Tensor activation_of(const Op& op) {
  return std::visit(
      [](const auto& kind) -> Tensor {
        if constexpr (requires { kind.conv; }) {
          return kind.conv.y;
        } else if constexpr (requires { kind.y; }) {
          return kind.y;
        } else {
          return {};
        }
      },
      op);
}

void note_inputs(const Op& op, std::set<int>& needed) {
  for (const auto& [tensor, access] : uses_of(op)) {
    if (access != Access::write) {
      needed.insert(tensor.buffer);
    }
  }
}

}  // namespace

void recompute_for(Program& program, std::size_t backward, std::size_t begin, std::size_t end) {
  std::vector<Instruction>& all = program.instructions;
  std::set<int> needed;
  for (std::size_t i = backward; i < all.size(); ++i) {
    note_inputs(all[i].op, needed);
  }
  std::map<int, int> replacements;
  for (std::size_t i = end; i-- > begin;) {
    if (const Tensor y = activation_of(all[i].op); y && needed.contains(y.buffer)) {
      Instruction again = all[i];
      again.phase = program.phase;
      note_inputs(again.op, needed);
      for (const auto& [tensor, access] : uses_of(again.op)) {
        if (access == Access::write && tensor.buffer != kStateBuffer) {
          replacements[tensor.buffer] = program.add_buffer(tensor.bytes());
        }
      }
      all.insert(all.begin() + static_cast<std::ptrdiff_t>(backward), std::move(again));
    }
  }
  for (std::size_t i = backward; i < all.size(); ++i) {
    for (const Operand& operand : operands_of(all[i].op)) {
      if (const auto found = replacements.find(operand.tensor->buffer);
          found != replacements.end()) {
        operand.tensor->buffer = found->second;
      }
    }
  }
}

}  // namespace convoy
