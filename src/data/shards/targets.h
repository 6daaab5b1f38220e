// Samples' tags, or their regression targets, without the zeros.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace convoy {

struct TargetEntry {
  std::int32_t output = 0;
  float value = 0;
};

using TargetRow = std::span<const TargetEntry>;

inline void spread_out(TargetRow row, std::span<float> dense) {
  std::ranges::fill(dense, 0);
  for (const auto& [output, value] : row) {
    dense[output] = value;
  }
}

class TargetRows {
 public:
  // To the row that is being built, in the order of the outputs.
  void add(std::size_t output, float value) {
    if (value != 0) {
      entries_.push_back({static_cast<std::int32_t>(output), value});
    }
  }
  void end_row() { ends_.push_back(entries_.size()); }

  std::size_t size() const { return ends_.size(); }
  std::size_t bytes() const { return sizeof entries_[0] * entries_.size() + 8 * ends_.size(); }
  // Where there are no rows, every one is empty.
  TargetRow operator[](std::size_t row) const {
    return ends_.empty()
               ? TargetRow()
               : TargetRow(entries_).first(ends_[row]).subspan(row == 0 ? 0 : ends_[row - 1]);
  }

 private:
  std::vector<TargetEntry> entries_;
  std::vector<std::size_t> ends_;
};

}  // namespace convoy
