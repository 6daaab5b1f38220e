#include "compiler/plan/lanes.h"

#include <algorithm>

namespace convoy {

void assign_lanes(Program& program) {
  std::vector<Instruction>& all = program.instructions;
  std::vector<std::size_t> in_flight;
  std::size_t last_computed = 0;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (std::holds_alternative<AllReduce>(all[i].op)) {
      all[i].lane = Lane::communication;
      all[i].after = last_computed;
      in_flight.push_back(i);
      continue;
    }
    last_computed = i;
    const std::vector<Use> uses = uses_of(all[i].op);
    const auto latest = std::find_if(in_flight.rbegin(), in_flight.rend(), [&](std::size_t sum) {
      const Tensor& values = std::get<AllReduce>(all[sum].op).values;
      return std::ranges::any_of(uses, [&](const Use& use) { return use.tensor.overlaps(values); });
    });
    if (latest != in_flight.rend()) {
      all[i].after = *latest;
      in_flight.erase(in_flight.begin(), latest.base());
    }
  }
}

}  // namespace convoy
