#include "compiler/backend/cuda/trial_runner.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/backend/cuda/cublas_lt.h"
#include "compiler/backend/cuda/cudnn_descriptor.h"
#include "compiler/backend/cuda/graph.h"
#include "compiler/backend/cuda/handles.h"
#include "compiler/backend/cuda/libraries.h"

namespace convoy::cuda {
namespace {

// All that a verdict depends on, as part of a file's name.
std::string kind_of(const Gpu& gpu) {
  std::string kind = fmt::format("{} {}sm cudnn{} cuda{} driver{}", gpu.name, gpu.multiprocessors,
                                 cudnnGetVersion(), cudnnGetCudartVersion(), driver_version());
  std::ranges::replace_if(kind, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  return kind;
}

std::vector<int> find_leaders(World& world, const std::string& kind) {
  std::map<std::string, int> firsts;
  std::vector<int> leaders;
  for (const std::string& theirs : world.gather(kind)) {
    leaders.push_back(firsts.try_emplace(theirs, static_cast<int>(leaders.size())).first->second);
  }
  return leaders;
}

std::vector<Path> in_each(const std::vector<Path>& folders, const std::string& name, bool wanted) {
  std::vector<Path> paths;
  for (const Path& folder : folders) {
    if (wanted && !folder.empty()) {
      paths.push_back(folder / name);
    }
  }
  return paths;
}

// The errors by which a kernel ends its context. Others that stick, such as a failed memory cell,
// are not an engine's doing.
bool is_kernel_fault(cudaError_t status) {
  return status == cudaErrorIllegalAddress || status == cudaErrorAssert ||
         (status >= cudaErrorHardwareStackError && status <= cudaErrorLaunchFailure);
}

bool would_recur(const std::exception& error) {
  if (const auto* cuda = dynamic_cast<const CudaError*>(&error)) {
    return cuda->status() == cudaErrorStreamCaptureUnsupported ||
           cuda->status() == cudaErrorStreamCaptureInvalidated;
  }
  const auto* cudnn = dynamic_cast<const CudnnError*>(&error);
  return cudnn != nullptr ? cudnn->is_refusal()
                          : dynamic_cast<const CublasRefusal*>(&error) != nullptr;
}

// Engines are timed and proved in graphs, and are not to blame if there can be none.
std::optional<std::string> capture_obstacle(cudaStream_t stream) {
  try {
    record_graph(stream, [] {});
    return std::nullopt;
  } catch (const CudaError& error) {
    cudaGetLastError();
    return error.what();
  }
}

}  // namespace

// Timings are fit to be cached only if no other rank is using the GPU.
TrialRunner::TrialRunner(World& world, const Gpu& gpu, const CudaOptions& options,
                         cudaStream_t stream)
    : world_(world),
      stream_(stream),
      nvrtc_obstacle_(load_nvrtc()),
      leaders_(find_leaders(world, fmt::format("{} cublasLt{}{}", kind_of(gpu), cublas_lt_version(),
                                               nvrtc_obstacle_ ? " without NVRTC" : ""))),
      cache_(in_each({options.engine_cache, options.spare_cache}, kind_of(gpu) + ".json",
                     leads() && !options.engine_cache.empty()),
             !options.share_gpu, world.logger()),
      log_(in_each({options.engine_cache, options.spare_cache}, kind_of(gpu) + "-trials", leads()),
           world.activity()),
      bars_(options.barred_engines.begin(), options.barred_engines.end()) {
  std::vector<std::string> dropped;
  for (const auto& [engine, warning] : log_.take_crashes()) {
    bars_.insert(engine);
    dropped.push_back(warning);
  }
  const std::string leaders_bars =
      world.gather(join(std::vector(bars_.begin(), bars_.end()), "\n")).at(leader_of(world.rank()));
  std::ranges::copy(split(leaders_bars, "\n"), std::inserter(bars_, bars_.end()));
  if (nvrtc_obstacle_) {
    bars_.insert(kCompiledEngines);
    dropped.push_back(
        "dropped the engines that cuDNN compiles, which make bf16 fusions and some "
        "grouped convolutions fast: " +
        *nvrtc_obstacle_);
  }
  if (!options.graphs) {
    bars_.insert(kGraphs);
  } else if (const auto obstacle = capture_obstacle(stream)) {
    bars_.insert(kGraphs);
    dropped.push_back("dropped all CUDA graphs, so kernels are launched one by one: " + *obstacle);
  }
  report_together(dropped);
}

std::optional<Fault> TrialRunner::attempt(const std::string& engine, const std::string& trial,
                                          const Work& work) {
  world_.activity().tick();
  log_.begin(engine, trial);
  const auto outer = std::exchange(running_, std::pair(engine, trial));
  std::optional<Fault> fault;
  try {
    work();
  } catch (const CollectiveError&) {
    log_.end();
    throw;
  } catch (const std::exception& error) {
    fault = {error.what(), would_recur(error)};
    cudaGetLastError();  // which forgets all but an error that has ended the context
    const cudaError_t status = cudaStreamSynchronize(stream_);
    if (is_kernel_fault(status)) {
      const std::string option = engine == kGraphs ? "--no-graph" : "--bar-engine " + engine;
      throw Error("the GPU faulted in the trial of {}: {}; {}", trial, cudaGetErrorString(status),
                  log_.record_fault(cudaGetErrorString(status))
                      ? "start again, and it will be left out, as with " + option
                      : "start again with " + option);
    }
    if (status != cudaSuccess) {
      log_.end();
      throw CudaError(status, ("the trial of " + trial).c_str());
    }
  }
  log_.end();
  running_ = outer;
  if (outer) {
    log_.begin(outer->first, outer->second);
  }
  return fault;
}

void TrialRunner::report_together(const std::vector<std::string>& dropped) {
  const std::vector<std::string> by_rank = world_.gather(join(dropped, "\t"));
  if (world_.is_root()) {
    for (const std::string& line : split(join(by_rank, "\t"), "\t")) {
      report(line);
    }
  }
}

Verdicts TrialRunner::agree(const Verdicts& own, const std::vector<std::string>& dropped) {
  const std::vector<std::string> by_rank = world_.gather(print_verdicts(own));
  report_together(dropped);
  return parse_verdicts(by_rank.at(leader_of(world_.rank())));
}

void TrialRunner::report(const std::string& dropped) {
  if (std::ranges::count(dropped_, dropped) == 0) {
    world_.logger().warning(dropped_.emplace_back(dropped));
  }
}

}  // namespace convoy::cuda
