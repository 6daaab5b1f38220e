#include "compiler/backend/cuda/graph.h"

#include "compiler/backend/cuda/handles.h"

namespace convoy::cuda {

Work record_graph(cudaStream_t stream, const Work& work) {
  // The default mode would forbid calls in other threads too.
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  cudaGraph_t captured = nullptr;
  const cudaError_t status = cudaStreamEndCapture(stream, &captured);
  const Owned<cudaGraph_t, cudaGraphDestroy> graph(captured);
  if (failure) {
    std::rethrow_exception(failure);
  }
  check(status, "cudaStreamEndCapture");

  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiateWithFlags(&instance, captured, cudaGraphInstantiateFlagUseNodePriority),
        "cudaGraphInstantiateWithFlags");
  const std::shared_ptr<CUgraphExec_st> replay(instance, cudaGraphExecDestroy);
  check(cudaGraphUpload(instance, stream), "cudaGraphUpload");  // or the first launch could fail
  return [replay, stream] { check(cudaGraphLaunch(replay.get(), stream), "cudaGraphLaunch"); };
}

}  // namespace convoy::cuda
