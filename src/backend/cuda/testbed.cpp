#include "backend/cuda/testbed.h"

#include <limits>

#include "backend/cuda/graph.h"
#include "base/elements.h"

#include "kernels/common/random.h"

namespace convoy::cuda {
namespace {

constexpr std::int64_t kPatternElements = 16381;  // a prime, so that it lines up with no row
constexpr int kLaunchesInGraph = 3;
constexpr int kTimings = 3;
constexpr double kGraphUploadSeconds = 1e-4;  // which the first timing may include

DeviceMemory allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "cudaMalloc, for timing cuDNN's engines,");
  return DeviceMemory(static_cast<std::byte*>(memory));
}

}  // namespace

Testbed::Testbed(std::initializer_list<Tensor*> tensors, cudaStream_t stream) : stream_(stream) {
  for (Tensor* tensor : tensors) {
    tensor->buffer = static_cast<int>(buffers_.size());
    tensor->offset = 0;
    buffers_.push_back(memory_.emplace_back(allocate(tensor->bytes())).get());
    fill_at_random(*tensor);
  }
}

// Uploads a short pattern, and doubles it on the device.
void Testbed::fill_at_random(const Tensor& tensor) {
  const kernels::Random random(0, kernels::Purpose::synthetic, tensor.buffer);
  std::vector<double> values(std::min(tensor.elements(), kPatternElements));
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = random.uniform(i) - 0.45;
  }
  std::vector<std::byte> pattern(values.size() * size_of(tensor.type));
  write_elements(tensor.type, values, pattern.data());
  std::byte* memory = buffers_[tensor.buffer];
  check(cudaMemcpyAsync(memory, pattern.data(), pattern.size(), cudaMemcpyHostToDevice, stream_),
        "cudaMemcpyAsync");
  for (std::size_t done = pattern.size(); done < tensor.bytes(); done *= 2) {
    check(cudaMemcpyAsync(memory + done, memory, std::min(done, tensor.bytes() - done),
                          cudaMemcpyDeviceToDevice, stream_),
          "cudaMemcpyAsync");
  }
  finish();
}

void Testbed::finish() const { check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize"); }

void Testbed::poison(const Tensor& tensor) {
  check(cudaMemsetAsync(buffers_[tensor.buffer], 0xff, tensor.bytes(), stream_), "cudaMemsetAsync");
  if (scratch_) {
    check(cudaMemsetAsync(scratch_.get(), 0xff, scratch_bytes_, stream_), "cudaMemsetAsync");
  }
}

void Testbed::run(const Kernel& kernel) {
  if (kernel.scratch_bytes > scratch_bytes_) {
    scratch_.reset();
    scratch_bytes_ = 0;
    scratch_ = allocate(kernel.scratch_bytes);
    scratch_bytes_ = kernel.scratch_bytes;
  }
  kernel.run({buffers_, scratch_.get()});
  finish();
}

std::vector<double> Testbed::read(const Tensor& tensor) const {
  std::vector<std::byte> bytes(tensor.bytes());
  check(cudaMemcpyAsync(bytes.data(), buffers_[tensor.buffer] + tensor.offset, bytes.size(),
                        cudaMemcpyDeviceToHost, stream_),
        "cudaMemcpyAsync");
  finish();
  return read_elements(tensor.type, bytes.data(), tensor.elements());
}

double Testbed::seconds(const Kernel& kernel, double bar) {
  double best = std::numeric_limits<double>::infinity();
  Work replay;
  try {
    run(kernel);
    replay = record_graph(stream_, [&] {
      for (int i = 0; i < kLaunchesInGraph; ++i) {
        kernel.run({buffers_, scratch_.get()});
      }
    });
  } catch (const Error&) {
    cudaGetLastError();  // a refusal is forgotten, but a fault that broke the context throws again
    finish();
    return best;
  }
  const OwnedEvent start = make_event(cudaEventDefault);
  const OwnedEvent end = make_event(cudaEventDefault);

  for (int i = 0; i < kTimings; ++i) {
    check(cudaEventRecord(start.get(), stream_), "cudaEventRecord");
    replay();
    check(cudaEventRecord(end.get(), stream_), "cudaEventRecord");
    finish();
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "cudaEventElapsedTime");
    best = std::min(best, 1e-3 * milliseconds / kLaunchesInGraph);
    if (best > 1.5 * bar + kGraphUploadSeconds) {
      break;
    }
  }
  return best;
}

}  // namespace convoy::cuda
