// Who this process is within its job, as its launcher tells it.
#pragma once

#include <cstdint>

#include "launch/environment.h"

namespace convoy {

enum class Launcher : std::uint8_t {
  none,
  srun,
  srun_without_pmix,  // MPI_Init would abort, or make a world of one
  mpirun,
};

struct Identity {
  Launcher launcher = Launcher::none;
  int rank = 0;
  int size = 1;
  int local_rank = 0;
};

// Takes all three numbers from one launcher, the innermost.
Identity identify(const Environment& environment);

}  // namespace convoy
