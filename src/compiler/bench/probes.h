// Single operations on a back end, timed: its peaks, and its all-reduce.
#pragma once

#include "compiler/runtime/backend.h"

namespace convoy {

struct Peaks {
  double flops = 0;  // a second, in multiply-adds alone or else in a large matrix product
  double bytes = 0;  // a second, read and written, through more memory than caches hold
};

Peaks measure_peaks(Backend& backend, Precision precision);

// The seconds that each of some all-reduces of fp32 took. All ranks call it together.
std::vector<double> time_all_reduce(Backend& backend, std::size_t bytes, int repeats);

}  // namespace convoy
