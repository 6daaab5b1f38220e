// How the reduce driver cuts each segment into chunks of rows: fp32 within a chunk, then fp64
// across them. The chunks depend on the shapes alone, so the sums do not depend on the threads.
#pragma once

#include "kernels/ops/walk.h"

namespace convoy::kernels::cpu {

struct SumChunks {
  SumChunks(const Walk& walk, void* scratch)
      : terms(walk.terms),
        width(walk.sums_rows() ? 1 : walk.width),
        rows(std::min(std::clamp(walk.rows / 64, 64, 512), walk.segment_rows)),
        each(ceil_div(walk.segment_rows, rows)),
        count(each * walk.segments()),
        memory(static_cast<float*>(scratch)) {}

  std::size_t bytes() const { return sizeof(float) * count * terms * width; }
  float* partials(std::int64_t chunk, int term) const {
    return memory + (chunk * terms + term) * width;
  }

  int terms;
  int width;  // how many sums a chunk has for each term
  int rows;   // in a chunk
  int each;   // chunks in a segment
  int count;
  float* memory;
};

}  // namespace convoy::kernels::cpu
