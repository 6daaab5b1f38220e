#include "compiler/backend/cuda/cudnn_plans.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace convoy::cuda {
namespace {

// Only the tests describe a GPU, which cuDNN allows from 9.8.
void describe_gpu_to([[maybe_unused]] Descriptor& descriptor, [[maybe_unused]] bool is_plan,
                     [[maybe_unused]] const PlanTarget& target) {
#if CUDNN_VERSION >= 90800
  if (target.properties) {
    descriptor.set(
        is_plan ? CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP : CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
        *target.properties);
  }
#endif
}

std::vector<Descriptor> suggest(const Descriptor& graph, const PlanTarget& target,
                                cudnnBackendHeurMode_t mode) {
  Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
  describe_gpu_to(heuristics, false, target);
  if (!heuristics.try_finalize()) {
    return {};
  }
  return heuristics.children(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                             heuristics.count_children(CUDNN_ATTR_ENGINEHEUR_RESULTS));
}

std::string knobs_of(const Descriptor& config) {
  std::map<int, std::int64_t> knobs;
  for (const Descriptor& knob :
       config.children(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR,
                       CUDNN_KNOB_TYPE_COUNTS)) {
    knobs[knob.values<cudnnBackendKnobType_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, 1).at(0)] =
        knob.integer(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE);
  }
  std::string text;
  for (const auto& [type, value] : knobs) {
    text += fmt::format(" {}={}", type, value);
  }
  return text;
}

// Nothing if its arithmetic does not suit.
std::optional<Candidate> examine(const Descriptor& config, const ConvTask& task,
                                 bool deterministic) {
  const Descriptor engine =
      config.children(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
  const auto notes = engine.values<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                                                CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  const auto noted = [&](auto note) { return std::ranges::count(notes, note) > 0; };
  const bool tensor_cores = noted(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  const bool true_fp32 = task.problem.x.type == DType::f32 && !task.problem.geometry.tf32;
  if (noted(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
      noted(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) || noted(CUDNN_NUMERICAL_NOTE_FFT) ||
      noted(CUDNN_NUMERICAL_NOTE_WINOGRAD) || (true_fp32 && tensor_cores)) {
    return std::nullopt;
  }
  const auto habits = engine.values<cudnnBackendBehaviorNote_t>(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                                                                CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  const std::string id =
      fmt::format("{}-{}", task.kind(), engine.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
  return Candidate{
      .config = config,
      .engine = id,
      .name = id + knobs_of(config),
      .tensor_cores = tensor_cores,
      .compiled = std::ranges::count(habits, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0,
      .only_as_reference = deterministic && noted(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)};
}

}  // namespace

std::size_t workspace_cap(const ConvProblem& problem) {
  const std::size_t copies = problem.x.bytes() + problem.w.bytes() + problem.y.bytes();
  const bool in_wide_groups = problem.groups() > 1 && problem.w.shape.c > 1;
  return (std::size_t{512} << 20) + (problem.x.type == DType::f32 || in_wide_groups ? copies : 0);
}

std::vector<Candidate> list_candidates(const ConvTask& task, const PlanTarget& target,
                                       bool deterministic) {
  const Descriptor graph = describe_graph(task, target.handle);
  const bool grouped = task.problem.groups() > 1;
  std::vector<Candidate> all;
  std::vector<Candidate> references;
  std::set<std::string> seen;
  for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& config : suggest(graph, target, mode)) {
      std::optional<Candidate> found = examine(config, task, deterministic);
      if (found && (!found->compiled || grouped || all.empty() || all.front().compiled) &&
          seen.insert(found->name).second) {
        found->fallback = mode == CUDNN_HEUR_MODE_FALLBACK;
        (found->only_as_reference ? references : all).push_back(std::move(*found));
      }
    }
  }
  // For some grouped convolutions the only one is among the fallbacks.
  const auto best = std::ranges::find(all, true, &Candidate::tensor_cores);
  if (best != all.end() && task.problem.w.shape.c > 1) {
    best->fallback = false;
    std::rotate(all.begin(), best, best + 1);
  }
  all.insert(all.end(), references.begin(), references.end());
  return all;
}

std::optional<ConvPlan> make_plan(const Candidate& candidate, const PlanTarget& target) {
  if (!candidate.config) {
    return ConvPlan{.name = candidate.name};
  }
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, *candidate.config);
  describe_gpu_to(plan, true, target);
  if (target.handle != nullptr) {
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, target.handle);
  }
  if (!plan.try_finalize()) {
    return std::nullopt;
  }
  const std::size_t workspace = plan.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
  return ConvPlan{plan, workspace, candidate.name};
}

}  // namespace convoy::cuda
