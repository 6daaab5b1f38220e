#include "backend/cuda/cudnn_plans.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace convoy::cuda {
namespace {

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
  const Descriptor graph = describe_graph(problem, target.handle, request.statistics);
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

}  // namespace convoy::cuda
