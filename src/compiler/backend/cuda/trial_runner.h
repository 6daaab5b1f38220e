// Runs a rank's trials of fast paths. It decides which rank runs them and which engines are barred,
// and it caches and logs the outcomes.
#pragma once

#include <cuda_runtime_api.h>

#include "compiler/backend/cuda/cuda_backend.h"
#include "compiler/backend/cuda/engine_cache.h"
#include "compiler/backend/cuda/trial_log.h"

namespace convoy::cuda {

// Why a fast path is dropped.
struct Fault {
  std::string reason;
  bool lasting = true;  // whether it would happen again
};

class TrialRunner {
 public:
  // All ranks make theirs together. Trials run on `stream`.
  TrialRunner(World& world, const Gpu& gpu, const CudaOptions& options, cudaStream_t stream);

  World& world() const { return world_; }
  cudaStream_t stream() const { return stream_; }
  // The rank that decides for this one: the first with its kind of card and libraries. Only a
  // leader has a cache and a trial log.
  int leader_of(int rank) const { return leaders_[rank]; }
  bool leads() const { return leader_of(world_.rank()) == world_.rank(); }
  const Bars& bars() const { return bars_; }
  EngineCache& cache() { return cache_; }

  // Runs `work`, which tries `engine`, with the trial on record in case it kills the process. A
  // failure is returned as a fault, unless it has taken the GPU with it.
  std::optional<Fault> attempt(const std::string& engine, const std::string& trial,
                               const Work& work);

  // For a trial that must end the process, through no sure fault of its own.
  void abandon_trial() { log_.record_fault(""); }

  // Rank 0 warns of all ranks' lines, once each. All ranks call it together.
  void report_together(const std::vector<std::string>& dropped);
  // Does that, and returns the verdicts of this rank's leader.
  Verdicts agree(const Verdicts& own, const std::vector<std::string>& dropped);
  void report(const std::string& dropped);
  const std::vector<std::string>& dropped() const { return dropped_; }

 private:
  World& world_;
  cudaStream_t stream_;
  std::optional<std::string> nvrtc_obstacle_;
  std::vector<int> leaders_;
  EngineCache cache_;
  TrialLog log_;
  // The engine and the trial. A rewrite's has those of its convolutions within it.
  std::optional<std::pair<std::string, std::string>> running_;
  Bars bars_;
  std::vector<std::string> dropped_;
};

}  // namespace convoy::cuda
