#include "compiler/plan/verify.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "compiler/plan/arena.h"

namespace convoy {
namespace {

[[noreturn]] void reject(const Program& program, std::size_t index, const std::string& fault) {
  const Instruction& instruction = program.instructions[index];
  throw Error("verify: instruction {} ({} of {}) {}; this is a bug in Convoy, please report it",
              index, name_of(instruction.op), instruction.label, fault);
}

void verify_operands(const Program& program) {
  std::vector<bool> written(program.buffers.size());
  for (std::size_t i = 0; i < program.instructions.size(); ++i) {
    const Instruction& instruction = program.instructions[i];
    std::vector<Use> uses = uses_of(instruction.op);
    std::erase_if(uses, [](const Use& use) { return use.tensor.buffer == kStateBuffer; });
    // Lifetimes follow the list's order, which only the compute lane keeps to.
    if (instruction.lane != Lane::compute && (!uses.empty() || instruction.scratch >= 0)) {
      reject(program, i, "uses the arena from outside the compute lane");
    }
    for (const auto& [tensor, access] : uses) {
      if (tensor.end() > program.buffers[tensor.buffer].bytes) {
        reject(program, i, "reaches past the end of a buffer");
      }
      if (access != Access::write && !written[tensor.buffer]) {
        reject(program, i, "reads a buffer that nothing has written");
      }
    }
    for (const Use& use : uses) {
      written[use.tensor.buffer] = true;
    }
  }
}

void verify_placement(const Program& program) {
  const std::vector<Lifetime> lifetimes = lifetimes_of(program);
  for (const std::vector<std::size_t>& group : coexisting_buffers(lifetimes)) {
    for (const std::size_t i : group) {
      const Buffer& a = program.buffers[i];
      const auto collides = [&](std::size_t j) {
        const Buffer& b = program.buffers[j];
        return j != i && lifetimes[i].overlaps(lifetimes[j]) && a.offset < b.offset + b.bytes &&
               b.offset < a.offset + a.bytes;
      };
      if (std::ranges::any_of(group, collides)) {
        reject(program, lifetimes[i].first, "overwrites a live buffer");
      }
    }
  }
}

bool conflict(const std::vector<Use>& these, const std::vector<Use>& those) {
  for (const Use& a : these) {
    for (const Use& b : those) {
      if ((a.access != Access::read || b.access != Access::read) && a.tensor.overlaps(b.tensor)) {
        return true;
      }
    }
  }
  return false;
}

void verify_lanes(const Program& program) {
  const std::vector<Instruction>& all = program.instructions;
  std::vector<std::vector<Use>> uses;
  // For each lane, its instructions that the other lane has not yet awaited.
  std::array<std::vector<std::size_t>, 2> unawaited;
  for (std::size_t i = 0; i < all.size(); ++i) {
    uses.push_back(uses_of(all[i].op));
    const int lane = static_cast<int>(all[i].lane);
    std::vector<std::size_t>& others = unawaited.at(1 - lane);
    if (const auto after = all[i].after) {
      if (*after >= i || all[*after].lane == all[i].lane) {
        reject(program, i, "awaits something other than earlier work of the other lane");
      }
      std::erase_if(others, [&](std::size_t j) { return j <= *after; });
    }
    for (const std::size_t j : others) {
      if (conflict(uses[i], uses[j])) {
        reject(program, i, fmt::format("races with instruction {} on the other lane", j));
      }
    }
    unawaited.at(lane).push_back(i);
  }
  if (const auto& left = unawaited[static_cast<int>(Lane::communication)]; !left.empty()) {
    reject(program, left.front(), "is never awaited");
  }
}

}  // namespace

void verify(const Program& program) {
  verify_operands(program);
  verify_placement(program);
  verify_lanes(program);
}

void verify_gradients(const Program& program, std::size_t begin, const StateLayout& state) {
  std::map<std::size_t, std::pair<Tensor, const Parameter*>> awaited;  // by offset
  for (const auto& [parameter, first, padded] : state.slots()) {
    if (parameter.role != Role::statistic && (!parameter.frozen || parameter.is_fixed)) {
      const Tensor gradient = state.gradients_for(parameter).view(first, padded);
      awaited[gradient.offset] = {gradient, &parameter};
    }
  }
  for (std::size_t i = begin; i < program.instructions.size(); ++i) {
    for (const auto& [tensor, access] : uses_of(program.instructions[i].op)) {
      if (access == Access::read ||
          !(tensor.overlaps(state.gradients) || tensor.overlaps(state.filter_gradients))) {
        continue;
      }
      const auto found = awaited.find(tensor.offset);
      if (found == awaited.end() || access != Access::write ||
          tensor.bytes() != found->second.first.bytes()) {
        reject(program, i, "writes a gradient again, in part, or for what does not train");
      }
      awaited.erase(found);
    }
  }
  std::erase_if(awaited, [](const auto& entry) { return entry.second.second->is_fixed; });
  if (!awaited.empty()) {
    reject(
        program, program.instructions.size() - 1,
        "ends a backward pass that gives no gradient to " + awaited.begin()->second.second->name);
  }
}

std::string collective_signature(const Program& program) {
  std::string signature;
  for (const Instruction& instruction : program.instructions) {
    if (const auto* sum = std::get_if<AllReduce>(&instruction.op)) {
      signature += fmt::format("{}x{} ", sum->values.elements(), name_of(sum->values.type));
    }
  }
  return signature;
}

}  // namespace convoy
