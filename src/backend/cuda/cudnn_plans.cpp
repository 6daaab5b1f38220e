#include "backend/cuda/cudnn_plans.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"

namespace convoy::cuda {
namespace {

cudnnDataType_t data_type(DType type) {
  if (type == DType::bf16) {
    return CUDNN_DATA_BFLOAT16;
  }
  return type == DType::f16 ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
}

// Dimensions are always in N, C, H, W order: the strides make them NHWC, or KRSC for a filter.
Descriptor describe_tensor(DType type, const Shape& shape, std::int64_t id) {
  const std::int64_t channels = shape.c;
  const std::array<std::int64_t, 4> dims = {shape.n, channels, shape.h, shape.w};
  const std::array<std::int64_t, 4> strides = {channels * shape.w * shape.h, 1, channels * shape.w,
                                               channels};
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, data_type(type))
      .set_array(CUDNN_ATTR_TENSOR_DIMENSIONS, std::span(dims))
      .set_array(CUDNN_ATTR_TENSOR_STRIDES, std::span(strides))
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, std::int64_t{16})
      .finalize();
}

Descriptor describe_window(const ConvGeometry& geometry) {
  const std::array<std::int64_t, 2> pads = {geometry.pad, geometry.pad};
  const std::array<std::int64_t, 2> strides = {geometry.stride, geometry.stride};
  const std::array<std::int64_t, 2> dilations = {1, 1};
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::int64_t{2})
      .set_array(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, std::span(pads))
      .set_array(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, std::span(pads))
      .set_array(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, std::span(strides))
      .set_array(CUDNN_ATTR_CONVOLUTION_DILATIONS, std::span(dilations))
      .finalize();
}

struct PassNames {
  const char* name;
  cudnnBackendDescriptorType_t operation;
  cudnnBackendAttributeName_t x, w, y, window, alpha, beta;
};

// By ConvPass.
constexpr PassNames kPassNames[] = {
    {"forward", CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {"dgrad", CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {"wgrad", CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
};

Descriptor describe_convolution(const ConvProblem& problem, const Descriptor& y) {
  Shape x = problem.x.shape;
  Shape w = problem.w.shape;
  if (x.c % w.c != 0 || w.n % problem.groups() != 0) {  // cuDNN infers groups from these
    throw Error("convolution: the input has {} channels and the filter {}", x.c, w.c);
  }
  if (problem.is_linear()) {  // as 1x1 over the flattened map, it is a plain matrix product
    x = {.n = x.n, .c = x.h * x.w * x.c};
    w = {.n = w.n, .c = x.c};
  }
  const DType type = problem.x.type;
  const PassNames& names = kPassNames[static_cast<int>(problem.pass)];
  return Descriptor(names.operation)
      .set(names.x, describe_tensor(type, x, kTensorIds[0]))
      .set(names.w, describe_tensor(type, w, kTensorIds[1]))
      .set(names.y, y)
      .set(names.window, describe_window(problem.geometry))
      .set(names.alpha, 1.0F)
      .set(names.beta, problem.accumulate ? 1.0F : 0.0F)
      .finalize();
}

Descriptor describe_statistics(const Descriptor& y, int channels) {
  return Descriptor(CUDNN_BACKEND_OPERATION_GEN_STATS_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_GENSTATS_MODE, CUDNN_GENSTATS_SUM_SQSUM)
      .set(CUDNN_ATTR_OPERATION_GENSTATS_MATH_PREC, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_OPERATION_GENSTATS_XDESC, y)
      .set(CUDNN_ATTR_OPERATION_GENSTATS_SUMDESC,
           describe_tensor(DType::f32, {.c = channels}, kTensorIds[3]))
      .set(CUDNN_ATTR_OPERATION_GENSTATS_SQSUMDESC,
           describe_tensor(DType::f32, {.c = channels}, kTensorIds[4]))
      .finalize();
}

Descriptor describe_graph(const ConvProblem& problem, const PlanTarget& target, bool statistics) {
  const Descriptor y = describe_tensor(problem.y.type, problem.y.shape, kTensorIds[2]);
  std::vector<Descriptor> operations = {describe_convolution(problem, y)};
  if (statistics) {
    operations.push_back(describe_statistics(y, problem.y.shape.c));
  }
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set_all(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations);
  if (target.handle != nullptr) {
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, target.handle);
  }
  return graph.finalize();
}

std::vector<Descriptor> suggest(const Descriptor& graph, const PlanTarget& target,
                                cudnnBackendHeurMode_t mode) {
  Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
  if (target.properties) {
    heuristics.set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, *target.properties);
  }
  if (!heuristics.try_finalize()) {
    return {};
  }
  return heuristics.children(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                             heuristics.count_children(CUDNN_ATTR_ENGINEHEUR_RESULTS));
}

// One of the heuristics' suggestions, before it is made into a plan.
class Candidate {
 public:
  explicit Candidate(const Descriptor& config)
      : config_(config),
        engine_(
            config.children(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0)),
        notes_(engine_.values<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                                           CUDNN_NUMERICAL_NOTE_TYPE_COUNT)) {}

  bool suits(const ConvProblem& problem, const PlanRequest& request) const {
    const bool true_fp32 = problem.x.type == DType::f32 && !problem.geometry.tf32;
    const bool inexact = noted(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
                         noted(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) ||
                         noted(CUDNN_NUMERICAL_NOTE_FFT) || noted(CUDNN_NUMERICAL_NOTE_WINOGRAD) ||
                         (true_fp32 && uses_tensor_cores());
    return !inexact && !(request.deterministic && noted(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC));
  }

  bool uses_tensor_cores() const { return noted(CUDNN_NUMERICAL_NOTE_TENSOR_CORE); }

  bool is_compiled_at_run_time() const {
    const auto notes = engine_.values<cudnnBackendBehaviorNote_t>(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                                                                  CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
    return std::ranges::count(notes, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
  }

  std::string name() const {
    std::map<int, std::int64_t> knobs;
    for (const Descriptor& knob :
         config_.children(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR,
                          CUDNN_KNOB_TYPE_COUNTS)) {
      knobs[knob.values<cudnnBackendKnobType_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, 1).at(0)] =
          knob.integer(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE);
    }
    std::string text = fmt::format("engine {}", engine_.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
    for (const auto& [type, value] : knobs) {
      text += fmt::format(" {}={}", type, value);
    }
    return text;
  }

  std::optional<ConvPlan> plan(const PlanTarget& target, std::size_t cap) const {
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config_);
    if (target.properties) {
      plan.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *target.properties);
    } else {
      plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, target.handle);
    }
    if (!plan.try_finalize()) {
      return std::nullopt;
    }
    const std::size_t workspace = plan.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
    if (workspace > cap) {
      return std::nullopt;
    }
    return ConvPlan{plan, workspace, uses_tensor_cores(), name()};
  }

 private:
  bool noted(cudnnBackendNumericalNote_t note) const {
    return std::ranges::count(notes_, note) > 0;
  }

  Descriptor config_;
  Descriptor engine_;
  std::vector<cudnnBackendNumericalNote_t> notes_;
};

std::vector<Candidate> suitable_candidates(const std::vector<Descriptor>& configs,
                                           const ConvProblem& problem, const PlanRequest& request) {
  std::vector<Candidate> candidates;
  for (const Descriptor& config : configs) {
    const Candidate candidate(config);
    // Compiling takes a second or two a plan, which only a fusion is worth.
    const bool affordable = request.statistics || !candidate.is_compiled_at_run_time();
    if (affordable && candidate.suits(problem, request) &&
        (request.name.empty() || candidate.name() == request.name)) {
      candidates.push_back(candidate);
    }
  }
  return candidates;
}

}  // namespace

std::size_t workspace_cap(const ConvProblem& problem) {
  const std::size_t copies = problem.x.bytes() + problem.w.bytes() + problem.y.bytes();
  return (std::size_t{512} << 20) + (problem.geometry.tf32 ? copies : 0);
}

std::vector<ConvPlan> list_plans(const ConvProblem& problem, const PlanTarget& target,
                                 const PlanRequest& request) {
  const Descriptor graph = describe_graph(problem, target, request.statistics);
  std::vector<ConvPlan> plans;
  std::set<std::string> tried;
  const auto try_to_add = [&](const Candidate& candidate) {
    if (plans.size() < request.most && tried.insert(candidate.name()).second) {
      if (auto plan = candidate.plan(target, workspace_cap(problem))) {
        plans.push_back(std::move(*plan));
      }
    }
  };
  // The fallback engines are slow, and not worth timing beside others.
  for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    if (!plans.empty()) {
      break;
    }
    const std::vector<Candidate> candidates =
        suitable_candidates(suggest(graph, target, mode), problem, request);
    for (const Candidate& candidate : candidates) {
      if (plans.empty() && candidate.uses_tensor_cores()) {
        try_to_add(candidate);
      }
    }
    std::ranges::for_each(candidates, try_to_add);
  }
  return plans;
}

std::string signature_of(const ConvProblem& problem) {
  const auto extents = [](const Shape& s) {
    return fmt::format("{}x{}x{}x{}", s.n, s.h, s.w, s.c);
  };
  return fmt::format("{}{} {} x={} w={} stride={} pad={}",
                     kPassNames[static_cast<int>(problem.pass)].name, problem.accumulate ? "+" : "",
                     problem.geometry.tf32 ? "tf32" : name_of(problem.x.type),
                     extents(problem.x.shape), extents(problem.w.shape), problem.geometry.stride,
                     problem.geometry.pad);
}

}  // namespace convoy::cuda
