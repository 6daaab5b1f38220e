// Records work as a CUDA graph.
#pragma once

#include <cuda_runtime_api.h>

#include "compiler/runtime/backend.h"

namespace convoy::cuda {

// A function that launches on `stream` what `work` queued there, and on streams that it joined.
// If `work` throws, the stream is left usable.
Work record_graph(cudaStream_t stream, const Work& work);

}  // namespace convoy::cuda
