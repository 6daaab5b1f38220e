#include "tests/cuda_host/stand_in/streams.h"

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "tests/cuda_host/stand_in/memory.h"
#include "tests/cuda_host/stand_in/stand_in.h"

namespace convoy::stand_in {

struct Node;
using Nodes = std::vector<std::shared_ptr<Node>>;

struct Node {
  cudaStream_t stream;
  double microseconds;
  std::function<void()> work;
  Nodes after;
  bool done = false;
};

}  // namespace convoy::stand_in

// NOLINTBEGIN(readability-identifier-naming): CUDA's headers name these, and leave them undefined.
struct CUstream_st {
  int number = 0;
  convoy::stand_in::Nodes frontier;  // what its next work must follow
  std::deque<std::shared_ptr<convoy::stand_in::Node>> queue;
};

struct CUevent_st {
  bool timed = false;
  convoy::stand_in::Nodes frontier;
  int capture = 0;  // in which it was last recorded, counting from 1
  bool polled = false;
  double microseconds = 0;
};

struct CUgraph_st {
  convoy::stand_in::Nodes nodes;
};

struct CUgraphExec_st : CUgraph_st {};
// NOLINTEND(readability-identifier-naming)

namespace convoy::stand_in {
namespace {

struct Capture {
  int number;
  cudaStream_t origin;
  std::map<cudaStream_t, Nodes> frontiers;  // of the streams that have joined
  Nodes nodes;
};

std::vector<cudaStream_t> streams;
std::optional<Capture> capture;
int captures = 0;
int graphs = 0;
double clock_microseconds = 0;
cudaError_t context = cudaSuccess;

// A trial's graph has a few launches.
bool is_whole_step(const Nodes& nodes) { return nodes.size() > 12; }

bool all_done(const Nodes& nodes) {
  return std::ranges::all_of(nodes, [](const auto& node) { return node->done; });
}

// Each time the streams get a new ranking, and the best-ranked that can run does. So one stream
// runs as far ahead as it may, and another as late.
void run_until(const Nodes& target) {
  const DeviceAccess access;
  std::vector<cudaStream_t> ranking = streams;
  std::ranges::shuffle(ranking, chance());
  while (!all_done(target)) {
    const auto next = std::ranges::find_if(ranking, [](cudaStream_t stream) {
      return !stream->queue.empty() && all_done(stream->queue.front()->after);
    });
    require(next != ranking.end(), "the streams are deadlocked");
    const std::shared_ptr<Node> node = (*next)->queue.front();
    (*next)->queue.pop_front();
    clock_microseconds += node->microseconds;
    node->work();
    *node = {.done = true};
  }
}

Nodes& frontier_of(cudaStream_t stream) {
  require(std::ranges::count(streams, stream) == 1,
          "work for the default stream, or for a destroyed one");
  if (!capture) {
    return stream->frontier;
  }
  require(capture->frontiers.contains(stream), "work for a stream that has not joined the capture");
  return capture->frontiers[stream];
}

void collect_ancestors(const Nodes& nodes, std::set<const Node*>& found) {
  for (const auto& node : nodes) {
    if (found.insert(node.get()).second) {
      collect_ancestors(node->after, found);
    }
  }
}

void require_usable(cudaEvent_t event) {
  require(event->capture == (capture ? capture->number : 0),
          "an event crosses the edge of a capture");
}

}  // namespace

void enqueue(cudaStream_t stream, const char* kind, double microseconds,
             std::function<void()> work) {
  Nodes& frontier = frontier_of(stream);
  const auto node = std::make_shared<Node>(Node{stream, microseconds, std::move(work), frontier});
  frontier = {node};
  if (capture) {
    capture->nodes.push_back(node);
  } else {
    stream->queue.push_back(node);
    trace(std::string(kind) + " on stream " + std::to_string(stream->number));
  }
}

void finish(cudaStream_t stream) {
  trace("synchronise");
  for (cudaStream_t each : streams) {
    if (stream == nullptr || stream == each) {
      run_until(each->frontier);
    }
  }
}

void lose_context() { context = cudaErrorIllegalAddress; }

cudaError_t context_status() { return context; }

void forbid_in_capture(const char* call) {
  if (capture) {
    violation(std::string(call) + " during capture");
  }
}

bool is_capturing() { return capture.has_value(); }

int live_graphs() { return graphs; }

}  // namespace convoy::stand_in

using namespace convoy::stand_in;

// NOLINTBEGIN(readability-identifier-naming)
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/,
                                         int /*priority*/) {
  current_gpu();
  *stream = streams.emplace_back(new CUstream_st{static_cast<int>(streams.size())});
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  finish(nullptr);
  std::erase(streams, stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  forbid_in_capture("cudaStreamSynchronize");
  finish(stream);
  return context;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st{.timed = (flags & cudaEventDisableTiming) == 0};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (event->timed) {
    forbid_in_capture("recording a timed event");
    enqueue(stream, "time stamp", 0, [event] { event->microseconds = clock_microseconds; });
  }
  event->frontier = frontier_of(stream);
  event->capture = capture ? capture->number : 0;
  event->polled = false;
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  require_usable(event);
  Nodes& frontier = capture ? capture->frontiers[stream] : frontier_of(stream);
  frontier.insert(frontier.end(), event->frontier.begin(), event->frontier.end());
  return cudaSuccess;
}

// The first query of unfinished work finds it so.
cudaError_t cudaEventQuery(cudaEvent_t event) {
  forbid_in_capture("cudaEventQuery");
  require_usable(event);
  if (!all_done(event->frontier) && !std::exchange(event->polled, true)) {
    return cudaErrorNotReady;
  }
  trace("wait for an event");
  run_until(event->frontier);
  return context;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  require(start->timed && end->timed && all_done(start->frontier) && all_done(end->frontier),
          "cudaEventElapsedTime of events that are untimed or unfinished");
  *milliseconds = static_cast<float>((end->microseconds - start->microseconds) / 1000);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  forbid_in_capture("cudaStreamBeginCapture");
  capture = Capture{++captures, stream, {{stream, {}}}};
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (!capture || capture->origin != stream) {
    violation("cudaStreamEndCapture on a stream that began none");
  }
  std::set<const Node*> joined;
  collect_ancestors(capture->frontiers[stream], joined);
  require(joined.size() == capture->nodes.size(),
          "a capture ended with work on another stream that was never awaited");
  const Nodes nodes = std::exchange(capture, std::nullopt).value_or(Capture{}).nodes;
  if (faulty("no-capture") || (faulty("failing-capture") && is_whole_step(nodes))) {
    *graph = nullptr;
    return cudaErrorStreamCaptureInvalidated;
  }
  if (faulty("wrong-replay") && is_whole_step(nodes)) {
    // It loses the last convolution, which only the first filter's gradient depends on in training.
    (*std::ranges::find_if(nodes.rbegin(), nodes.rend(), [](const auto& node) {
      return node->microseconds > 12;
    }))->work = [] {};
  }
  if (faulty("faulting-replay") && is_whole_step(nodes)) {
    nodes.back()->work = lose_context;
  }
  *graph = new CUgraph_st{nodes};
  ++graphs;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* instance, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *instance = new CUgraphExec_st{*graph};
  ++graphs;
  return cudaSuccess;
}

cudaError_t cudaGraphUpload(cudaGraphExec_t /*instance*/, cudaStream_t stream) {
  forbid_in_capture("cudaGraphUpload");
  frontier_of(stream);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  --graphs;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
  delete instance;
  --graphs;
  return cudaSuccess;
}

// Copies of the nodes are queued on the streams that they were captured from, so that the
// graph's branches run in varying order too.
cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
  forbid_in_capture("cudaGraphLaunch");
  trace("graph on stream " + std::to_string(stream->number));
  Nodes& frontier = frontier_of(stream);
  std::map<const Node*, std::shared_ptr<Node>> copies;
  Nodes all = frontier;
  for (const auto& node : instance->nodes) {
    const auto copy =
        std::make_shared<Node>(Node{node->stream, node->microseconds, node->work, frontier});
    for (const auto& earlier : node->after) {
      copy->after.push_back(copies.at(earlier.get()));
    }
    node->stream->queue.push_back(copy);
    all.push_back(copies[node.get()] = copy);
  }
  frontier = all;
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming)
