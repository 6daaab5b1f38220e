#include "compiler/backend/cuda/layer_norms.h"

#include <fmt/ranges.h>

#include <cmath>
#include <limits>

#include "compiler/backend/cuda/effort.h"
#include "compiler/backend/cuda/module.h"
#include "compiler/backend/cuda/own_kernel.h"
#include "compiler/backend/cuda/rig.h"

namespace convoy::cuda {
namespace {

constexpr std::size_t kNormWorkspaceCap = std::size_t{64} << 20;
constexpr int kMostRivals = 2;  // cuDNN compiles each
constexpr double kClearlyLess = 0.95;
// A model's own is too small for a proof to notice an engine that ignores it.
constexpr float kProofEpsilon = 0.25F;

Kernel own_layer_norm(const LayerNormTask& task, cudaStream_t stream) {
  return std::visit([&](const auto& op) { return own_kernel(op, stream); }, task.op);
}

// One layer norm twice, on the same inputs. Ours has run, and its results are the expected ones,
// since it is itself proved against the plain block.
class Course {
 public:
  Course(const LayerNormTask& task, cudaStream_t stream, bool graphs)
      : rig_(stream, graphs), ours_(task) {
    int seed = 0;
    for (const Operand& operand : ours_.operands()) {
      *operand.tensor = rig_.place(*operand.tensor);
      if (operand.access == Access::read) {
        rig_.fill(*operand.tensor, {kernels::Random(0, kernels::Purpose::synthetic, ++seed)});
      }
    }
    if (const auto* op = std::get_if<LayerNormGrad>(&ours_.op)) {  // for true statistics
      rig_.run(own_kernel(LayerNorm{op->x, op->bias, op->gamma, op->gamma, op->mean, op->inv_std,
                                    op->dx, kProofEpsilon},
                          stream));
    } else {
      std::get<LayerNorm>(ours_.op).epsilon = kProofEpsilon;
    }
    own_seconds_ =
        rig_.seconds(own_layer_norm(ours_, stream), std::numeric_limits<double>::infinity());
    theirs_ = ours_;
    for (const Operand& operand : theirs_.operands()) {
      if (operand.access == Access::write) {
        const Tensor expected = std::exchange(*operand.tensor, rig_.place(*operand.tensor));
        results_.emplace_back(*operand.tensor, expected);
      }
    }
  }

  // A rival's kernel is made from this.
  const LayerNormTask& task() const { return theirs_; }
  double own_seconds() const { return own_seconds_; }
  double seconds(const Kernel& rival) { return rig_.seconds(rival, own_seconds_); }

  std::optional<std::string> find_fault(const Kernel& rival) {
    for (const Launching how : rig_.launchings()) {
      for (const auto& [got, expected] : results_) {
        rig_.poison(got);
      }
      rig_.run(rival, how);
      for (const auto& [got, expected] : results_) {
        if (const auto index = rig_.find_difference(got, expected, nearness(got))) {
          return fmt::format("element {} of a result is {}, and should be {}{}", *index,
                             rig_.read(got.slice(*index, 1)).front(),
                             rig_.read(expected.slice(*index, 1)).front(),
                             how == Launching::replayed ? ", in a CUDA graph" : "");
        }
      }
    }
    return std::nullopt;
  }

 private:
  // Sums and statistics are fp32, but behind cuDNN the bias's gradient sums what was rounded.
  kernels::Nearness nearness(const Tensor& result) const {
    const auto* gradient = std::get_if<LayerNormGrad>(&theirs_.op);
    const DType type =
        gradient != nullptr && result.overlaps(gradient->dbias) ? gradient->x.type : result.type;
    const auto terms =
        static_cast<float>(theirs_.x().shape.rows()) / static_cast<float>(result.shape.rows());
    return {type == DType::bf16 ? 0x1p-6F : type == DType::f16 ? 0x1p-9F : 2e-4F, std::sqrt(terms)};
  }

  Rig rig_;
  LayerNormTask ours_;
  LayerNormTask theirs_;
  std::vector<std::pair<Tensor, Tensor>> results_;  // the rival's and ours
  double own_seconds_ = 0;
};

}  // namespace

std::size_t LayerNorms::scratch_bound(const LayerNormTask& task) {
  return round_up(task.x().bytes(), kAlignment) + kNormWorkspaceCap;
}

void LayerNorms::choose(const std::vector<Op>& ops, double steps) {
  World& world = trials_.world();
  std::map<std::string, std::pair<LayerNormTask, double>> launches;
  for (const Op& op : ops) {
    if (const auto task = LayerNormTask::of(op); task && trials_.leads()) {
      launches.try_emplace(task->signature(), *task, 0).first->second.second += steps;
    }
  }
  std::vector<std::string> dropped;
  for (const auto& [signature, use] : launches) {
    const auto& [task, count] = use;
    if (!verdicts_.contains(signature) && !world.activity().stopping &&
        is_worth_a_race(task.x(), count)) {
      const Verdict& verdict = verdicts_[signature] = decide(task);
      dropped.insert(dropped.end(), verdict.dropped.begin(), verdict.dropped.end());
    }
  }
  verdicts_ = trials_.agree(verdicts_, dropped);
}

std::vector<Candidate> LayerNorms::rivals(const LayerNormTask& task) const {
  std::vector<Candidate> all = list_candidates(task, {handle_});
  std::erase_if(all, [&](const Candidate& candidate) {
    return trials_.bars().contains(candidate.engine) ||
           (candidate.compiled && trials_.bars().contains(kCompiledEngines));
  });
  return all;
}

bool LayerNorms::has_plan(const LayerNormTask& task, const std::string& choice) try {
  const std::string signature = task.signature();
  if (!plans_.contains(signature)) {
    if (const auto plan = plan_again(rivals(task), choice, handle_, kNormWorkspaceCap)) {
      plans_.emplace(signature, *plan);
    }
  }
  return plans_.contains(signature);
} catch (const CudnnError&) {
  return false;
}

// A verdict on our own kernel holds for one build, and for the same bars.
Verdict LayerNorms::decide(const LayerNormTask& task) {
  const std::string key = fmt::format("{}, build {}, without {}", task.signature(),
                                      convoy_cuda_module.build, fmt::join(trials_.bars(), " "));
  const Verdict* known = trials_.cache().find(key);
  if (known != nullptr && (known->choice.empty() || has_plan(task, known->choice))) {
    return *known;
  }
  const Verdict verdict = race(task);
  trials_.cache().remember(key, verdict);
  return verdict;
}

Verdict LayerNorms::race(const LayerNormTask& task) {
  Verdict verdict;
  std::vector<Candidate> candidates;
  std::optional<Course> course;
  const auto lay_out = [&] {
    candidates = rivals(task);
    if (!candidates.empty()) {
      course.emplace(task, trials_.stream(), !trials_.bars().contains(kGraphs));
    }
  };
  const auto failure = trials_.attempt("layer-norm-rewrite", task.signature(), lay_out);
  if (failure) {
    return {
        .dropped = {fmt::format("dropped the race for {}: {}", task.signature(), failure->reason)},
        .lasting = failure->lasting};
  }
  if (!course) {
    return verdict;
  }
  double best = kClearlyLess * course->own_seconds();
  for (const Candidate& candidate : candidates) {
    std::optional<std::string> wrong;
    const auto run = [&] {
      const std::optional<EnginePlan> plan = make_plan(candidate, {handle_});
      if (!plan || plan->workspace_bytes > kNormWorkspaceCap) {
        return;
      }
      ++verdict.plans;
      const Kernel rival = cudnn_kernel(*plan, course->task(), handle_, trials_.stream());
      const double seconds = course->seconds(rival);
      wrong = seconds < best ? course->find_fault(rival) : std::nullopt;
      if (seconds < best && !wrong) {
        best = seconds;
        verdict.choice = candidate.name;
        plans_.insert_or_assign(task.signature(), *plan);
      }
    };
    const std::string trial = fmt::format("engine {} for {}", candidate.name, task.signature());
    if (const auto fault = trials_.attempt(candidate.engine, trial, run); fault || wrong) {
      verdict.dropped.push_back(
          fmt::format("dropped {}: {}", trial, fault ? fault->reason : wrong.value_or("")));
      verdict.lasting = verdict.lasting && (!fault || fault->lasting);
    }
    if (verdict.plans == kMostRivals || verdict.dropped.size() == kMostRivals) {
      break;
    }
  }
  return verdict;
}

Kernel LayerNorms::prepare(const LayerNormTask& task) {
  const std::string signature = task.signature();
  const auto verdict = verdicts_.find(signature);
  if (verdict != verdicts_.end() && !verdict->second.choice.empty() &&
      !has_plan(task, verdict->second.choice)) {
    trials_.report(fmt::format("dropped engine {} for {}: it no longer plans",
                               std::exchange(verdict->second.choice, {}), signature));
  }
  const auto plan = plans_.find(signature);
  return plan == plans_.end() ? own_layer_norm(task, trials_.stream())
                              : cudnn_kernel(plan->second, task, handle_, trials_.stream());
}

std::optional<std::string> LayerNorms::describe() const {
  int raced = 0;
  std::set<std::string> winners;
  int lost = 0;
  for (const auto& [signature, verdict] : verdicts_) {
    raced += verdict.plans > 0 ? 1 : 0;
    if (!verdict.choice.empty()) {
      ++lost;
      winners.insert(verdict.choice.substr(0, verdict.choice.find(' ')));
    }
  }
  if (raced == 0) {
    return std::nullopt;
  }
  return fmt::format("Convoy's layer norms stay after {} of {} races against cuDNN{}{}",
                     raced - lost, raced, lost > 0 ? "; the others run on " : "",
                     fmt::join(winners, ", "));
}

}  // namespace convoy::cuda
