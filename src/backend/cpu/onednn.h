// Convolutions through oneDNN.
#pragma once

#include <memory>
#include <optional>

#include "plan/conv_problem.h"
#include "runtime/backend.h"

namespace convoy {

class OneDnn {
 public:
  OneDnn();

  static std::string version();
  // Whether the processor, and ONEDNN_MAX_CPU_ISA, allow it.
  static bool has_avx512();

  // In fp32.
  Kernel prepare(const ConvProblem& problem) const;
  // Nothing unless the processor multiplies bf16 itself, and oneDNN has fast code for the shape.
  std::optional<Kernel> prepare_bf16(const ConvProblem& problem) const;

  struct Library;

 private:
  std::shared_ptr<Library> library_;
};

}  // namespace convoy
