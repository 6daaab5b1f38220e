#include "compiler/plan/recompute.h"

#include <algorithm>
#include <map>
#include <set>

namespace convoy {
namespace {

bool yields_any_of(Op op, const std::set<std::int64_t>& needed) {
  return std::ranges::any_of(operands_of(op), [&](const Operand& operand) {
    return operand.is_activation && needed.contains(operand.tensor->buffer);
  });
}

void note_inputs(const Op& op, std::set<std::int64_t>& needed) {
  for (const auto& [tensor, access] : uses_of(op)) {
    if (access != Access::write) {
      needed.insert(tensor.buffer);
    }
  }
}

}  // namespace

void recompute_for(Program& program, std::size_t backward, std::size_t begin, std::size_t end) {
  std::vector<Instruction>& all = program.instructions;
  std::set<std::int64_t> needed;
  for (std::size_t i = backward; i < all.size(); ++i) {
    note_inputs(all[i].op, needed);
  }
  std::map<std::int64_t, int> replacements;
  for (std::size_t i = end; i-- > begin;) {
    if (yields_any_of(all[i].op, needed)) {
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
