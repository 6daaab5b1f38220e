// Which thread takes which items of a loop. Each has a run of them, which it takes from one end,
// and then helps the others from the far ends of theirs. So neighbours stay together, and a slow
// core holds nobody up.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

namespace convoy::kernels::cpu {

class Claims {
 public:
  explicit Claims(int workers) : runs_(workers) {}

  int workers() const { return static_cast<int>(runs_.size()); }

  // Not while any worker claims.
  void reset(std::int64_t items) {
    for (int worker = 0; worker < workers(); ++worker) {
      runs_[worker].left.store({static_cast<int>(items * worker / workers()),
                                static_cast<int>(items * (worker + 1) / workers())},
                               std::memory_order_relaxed);
    }
  }

  // An item of `owner`'s run that nobody has had, from its front or its back.
  std::optional<int> claim(int owner, bool from_front) {
    std::atomic<Left>& left = runs_[owner].left;
    for (Left seen = left.load(std::memory_order_relaxed); seen.begin < seen.end;) {
      const Left rest =
          from_front ? Left{seen.begin + 1, seen.end} : Left{seen.begin, seen.end - 1};
      if (left.compare_exchange_weak(seen, rest, std::memory_order_relaxed)) {
        return from_front ? seen.begin : rest.end;
      }
    }
    return std::nullopt;
  }

 private:
  struct alignas(8) Left {
    int begin;
    int end;
  };
  struct alignas(64) Run {
    std::atomic<Left> left;
  };

  std::vector<Run> runs_;
};

}  // namespace convoy::kernels::cpu
