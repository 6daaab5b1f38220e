// Separable resampling of interleaved pixels.
#pragma once

#include <cstddef>
#include <cstdint>

namespace convoy::kernels {

// Output position i is the sum over t < taps of weights[i * taps + t] * input[first[i] + t].
struct AxisFilter {
  int size = 0;  // outputs
  int taps = 0;
  const int* first = nullptr;
  const float* weights = nullptr;
};

// Floats beyond a row's own that each of the two scratch rows needs.
inline constexpr int kResampleSlack = 4;

struct ResampleArgs {
  const std::uint8_t* input;
  std::size_t input_stride;  // bytes from one row to the next
  int input_width;
  int channels;
  AxisFilter rows, columns;
  float* input_row;  // scratch
  float* output_row;
  std::uint8_t* output;  // without gaps
  bool floats;           // whether input and output hold those, and not bytes
};

// Works in fp32 and rounds bytes once. Nothing may alias.
void resample(const ResampleArgs& args);

}  // namespace convoy::kernels
