#include "backend/cuda/cudnn_plans.h"

#include <algorithm>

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

Descriptor describe_operation(const ConvProblem& problem) {
  Shape x = problem.x.shape;
  Shape w = problem.w.shape;
  if (x.c != w.c) {  // cuDNN would take this for a grouped convolution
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
      .set(names.y, describe_tensor(type, problem.y.shape, kTensorIds[2]))
      .set(names.window, describe_window(problem.geometry))
      .set(names.alpha, 1.0F)
      .set(names.beta, problem.accumulate ? 1.0F : 0.0F)
      .finalize();
}

Descriptor describe_graph(const ConvProblem& problem, const PlanTarget& target) {
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, describe_operation(problem));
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

std::optional<ConvPlan> try_plan(const Descriptor& config, const ConvProblem& problem,
                                 const PlanTarget& target) {
  const Descriptor engine =
      config.children(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
  const auto notes = engine.values<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                                                CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  const auto noted = [&](cudnnBackendNumericalNote_t note) {
    return std::ranges::count(notes, note) > 0;
  };
  const bool tensor_cores = noted(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  const bool true_fp32 = problem.x.type == DType::f32 && !problem.geometry.tf32;
  if ((true_fp32 && tensor_cores) || noted(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
      noted(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION)) {
    return std::nullopt;
  }

  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
  if (target.properties) {
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *target.properties);
  } else {
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, target.handle);
  }
  if (!plan.try_finalize()) {
    return std::nullopt;
  }
  const std::size_t workspace = plan.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
  if (workspace > kWorkspaceCap) {
    return std::nullopt;
  }
  return ConvPlan{plan, workspace, tensor_cores,
                  fmt::format("engine {}", engine.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX))};
}

}  // namespace

std::vector<ConvPlan> list_plans(const ConvProblem& problem, const PlanTarget& target,
                                 std::size_t most) {
  const Descriptor graph = describe_graph(problem, target);
  std::vector<ConvPlan> plans;
  for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& config : suggest(graph, target, mode)) {
      if (auto plan = try_plan(config, problem, target)) {
        plans.push_back(std::move(*plan));
      }
      if (plans.size() == most) {
        return plans;
      }
    }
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
