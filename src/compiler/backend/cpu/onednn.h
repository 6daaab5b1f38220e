// Convolutions through oneDNN.
#pragma once

#include <memory>
#include <optional>

#include "compiler/plan/conv_problem.h"
#include "compiler/runtime/backend.h"

namespace convoy {

class OneDnn {
 public:
  OneDnn();

  static std::string version();
  // Whether the processor, and ONEDNN_MAX_CPU_ISA, allow them.
  static bool has_avx512();
  static bool has_avx2();
  // oneDNN's own code for all that they allow.
  static unsigned isa_level();

  // In fp32.
  Kernel prepare(const ConvProblem& problem) const;
  // Nothing unless the processor multiplies bf16 itself, and oneDNN has fast code for the shape.
  std::optional<Kernel> prepare_bf16(const ConvProblem& problem) const;

  struct Library;

 private:
  std::shared_ptr<Library> library_;
};

}  // namespace convoy
