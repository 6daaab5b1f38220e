#include "compiler/backend/cuda/testbed.h"

#include <limits>

#include "base/elements.h"
#include "compiler/backend/cuda/graph.h"
#include "kernels/cuda/kernels.h"

namespace convoy::cuda {
namespace {

constexpr int kLaunchesTogether = 3;
constexpr int kTimings = 3;

DeviceMemory allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "cudaMalloc, for trying cuDNN's engines,");
  return DeviceMemory(static_cast<std::byte*>(memory));
}

}  // namespace

Testbed::Testbed(const ConvProblem& problem, cudaStream_t stream, bool graphs)
    : stream_(stream),
      graphs_(graphs),
      problem_(problem),
      sums_{.type = DType::f64, .shape = {.n = 2, .c = problem.y.shape.c}},
      found_{.type = DType::i64},
      exact_(problem) {
  for (Tensor* tensor : {&problem_.x, &problem_.w, &problem_.y, &sums_, &found_}) {
    tensor->buffer = static_cast<int>(buffers_.size());
    tensor->offset = 0;
    buffers_.push_back(memory_.emplace_back(allocate(tensor->bytes())).get());
  }
  for (const auto& [tensor, data] :
       {std::pair{&problem_.x, exact_.x}, {&problem_.w, exact_.w}, {&problem_.y, exact_.y}}) {
    if (tensor != &output()) {
      fill(*tensor, data);
    }
  }
}

const Tensor& Testbed::output() const {
  return problem_.pass == ConvPass::forward ? problem_.y
         : problem_.pass == ConvPass::dgrad ? problem_.x
                                            : problem_.w;
}

std::vector<Launching> Testbed::launchings() const {
  return graphs_ ? std::vector{Launching::eager, Launching::replayed}
                 : std::vector{Launching::eager};
}

void Testbed::finish() const { check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize"); }

void Testbed::poison(void* memory, std::size_t bytes) {
  if (bytes > 0) {
    check(cudaMemsetAsync(memory, 0xff, bytes, stream_), "cudaMemsetAsync");
  }
}

void Testbed::download(void* to, const void* from, std::size_t bytes) const {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_), "cudaMemcpyAsync");
  finish();
}

void Testbed::fill(const Tensor& tensor, const kernels::TrialData& data) {
  kernels::cuda::fill(tensor.type, address(tensor), tensor.elements(), data, stream_);
  finish();
}

void Testbed::write(const Tensor& tensor, const std::vector<double>& values) {
  std::vector<std::byte> bytes(tensor.bytes());
  write_elements(tensor.type, values, bytes.data());
  check(
      cudaMemcpyAsync(address(tensor), bytes.data(), bytes.size(), cudaMemcpyHostToDevice, stream_),
      "cudaMemcpyAsync");
  finish();
}

std::vector<double> Testbed::read(const Tensor& tensor) const {
  std::vector<std::byte> bytes(tensor.bytes());
  download(bytes.data(), address(tensor), bytes.size());
  return read_elements(tensor.type, bytes.data(), tensor.elements());
}

void Testbed::run(const Kernel& kernel, Launching how) {
  if (kernel.scratch_bytes > scratch_bytes_) {
    scratch_.reset();
    scratch_bytes_ = 0;
    scratch_ = allocate(kernel.scratch_bytes);
    scratch_bytes_ = kernel.scratch_bytes;
  }
  Work launch = [&] { kernel.run({buffers_, scratch_.get()}); };
  if (how == Launching::replayed) {
    launch = record_graph(stream_, launch);
  }
  poison(scratch_.get(), kernel.scratch_bytes);
  poison(address(sums_), sums_.bytes());
  problem_.accumulate ? fill(output(), exact_.x) : poison(address(output()), output().bytes());
  launch();
  finish();
}

double Testbed::seconds(const Kernel& kernel, double bar) {
  run(kernel);
  Work launches = [&] {
    for (int i = 0; i < kLaunchesTogether; ++i) {
      kernel.run({buffers_, scratch_.get()});
    }
  };
  if (graphs_) {
    launches = record_graph(stream_, launches);
  }
  const OwnedEvent start = make_event(cudaEventDefault);
  const OwnedEvent end = make_event(cudaEventDefault);
  double best = std::numeric_limits<double>::infinity();
  for (int i = 0; i < kTimings && (i == 0 || best < 1.5 * bar); ++i) {
    check(cudaEventRecord(start.get(), stream_), "cudaEventRecord");
    launches();
    check(cudaEventRecord(end.get(), stream_), "cudaEventRecord");
    finish();
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "cudaEventElapsedTime");
    best = std::min(best, 1e-3 * milliseconds / kLaunchesTogether);
  }
  return best;
}

bool Testbed::keep_output() {
  if (void* memory = nullptr; !kept_) {
    if (cudaMalloc(&memory, output().bytes()) != cudaSuccess) {
      cudaGetLastError();
      return false;
    }
    kept_.reset(static_cast<std::byte*>(memory));
  }
  check(cudaMemcpyAsync(kept_.get(), address(output()), output().bytes(), cudaMemcpyDeviceToDevice,
                        stream_),
        "cudaMemcpyAsync");
  finish();
  return true;
}

std::optional<std::int64_t> Testbed::find_difference() {
  kernels::Nearness nearness = exact_.nearness();
  nearness.relative *= 2;
  const std::byte* got = address(output());
  auto* found = reinterpret_cast<std::int64_t*>(address(found_));
  poison(found, sizeof *found);  // -1
  kernels::cuda::find_difference(output().type, got, kept_ ? kept_.get() : got, output().elements(),
                                 nearness, found, stream_);
  std::int64_t index = 0;
  download(&index, found, sizeof index);
  return index < 0 ? std::nullopt : std::optional(index);
}

}  // namespace convoy::cuda
