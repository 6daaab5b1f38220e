// What CUDA says of the GPUs that this process can see.
#pragma once

#include <string>

namespace convoy {

struct GpuSurvey {
  int count = 0;
  std::string obstacle;  // why there are none
  std::string remedy;    // set if there is a GPU, which the obstacle keeps from use
  bool built_with_cuda = true;
  bool is_sick = false;  // the obstacle is this node's driver or card, and not the software
};

}  // namespace convoy
