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
  static bool has_bf16();  // AVX-512's dot product
  static bool has_amx();
  // oneDNN's own code for all that they allow.
  static unsigned isa_level();

  // In fp32 or bf16.
  Kernel prepare(const ConvProblem& problem) const;
  // Nothing unless it would run on AMX's tiles, which our own kernels do not use.
  std::optional<Kernel> prepare_for_amx(const ConvProblem& problem) const;

  struct Library;

 private:
  std::shared_ptr<Library> library_;
};

}  // namespace convoy
