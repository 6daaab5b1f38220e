// fp32 convolutions on the CPU, through oneDNN.
#pragma once

#include <memory>

#include "plan/conv_problem.h"
#include "runtime/backend.h"

namespace convoy {

class CpuConvolutions {
 public:
  CpuConvolutions();

  Kernel prepare(const ConvProblem& problem) const;

  struct Library;

 private:
  std::shared_ptr<Library> library_;
};

}  // namespace convoy
