// Notices that the compute threads have to queue for their cores.
#pragma once

#include <vector>

#include "base/stopwatch.h"

namespace convoy::kernels::cpu {

// It watches the OpenMP threads of the one that makes it, and allocates nothing afterwards.
class Crowding {
 public:
  explicit Crowding(int threads);
  Crowding(const Crowding&) = delete;
  Crowding& operator=(const Crowding&) = delete;
  ~Crowding();

  // Once it is true, it stays so for a few seconds, in which OpenMP's threads may idle. Then they
  // have to be used again for a moment, to find out whether it still is.
  bool is_crowded();

 private:
  struct Thread {
    int statistics = -1;  // the descriptor of its schedstat
    double queued = 0;    // seconds so far
    bool is_lost = true;  // OpenMP ends the threads that a smaller team does not need
  };
  void find_threads();
  // Of any thread, since the last call.
  double longest_queueing();

  std::vector<Thread> threads_;
  Stopwatch watch_;
  int bad_looks_ = 0;  // in a row
  bool crowded_ = false;
};

}  // namespace convoy::kernels::cpu
