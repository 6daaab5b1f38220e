#include "compiler/backend/cuda/convolutions.h"

#include <cstring>

#include "base/agreement.h"
#include "base/text.h"
#include "compiler/backend/cuda/engine_proof.h"
#include "compiler/backend/cuda/fusion_proof.h"
#include "compiler/backend/cuda/module.h"
#include "compiler/backend/cuda/own_engine.h"
#include "compiler/backend/cuda/own_kernel.h"

namespace convoy::cuda {
namespace {

// Each costs about a second at every start, and a network's largest maps give most of the gain.
constexpr int kMostCompiledFusions = 10;

const Candidate* find_candidate(const std::vector<Candidate>& all, const std::string& name) {
  const auto found = std::ranges::find(all, name, &Candidate::name);
  return found == all.end() ? nullptr : &*found;
}

}  // namespace

// A verdict on our own kernels holds for one build.
std::string Convolutions::key_of(const ConvTask& task) const {
  return task.signature() + (options_.deterministic ? ", deterministic" : "") +
         (has_own_engine(task) ? fmt::format(", build {}", convoy_cuda_module.build) : "") +
         (task.statistics && options_.fuses_all ? ", however slow" : "");
}

// For a leader, what the ranks that it leads want: their batches may differ by one. The plain
// convolutions come first, since fusions are compared with them, and then the most gainful.
std::vector<Convolutions::Demand> Convolutions::gather_demands(const std::vector<Op>& ops,
                                                               double steps) {
  std::map<std::string, Demand> by_key;
  const auto add = [&](const ConvTask& task) {
    by_key.try_emplace(key_of(task), Demand{task}).first->second.launches += steps;
  };
  for (const Op& op : ops) {
    if (const auto problem = conv_problem(op)) {
      add({*problem});
      if (std::holds_alternative<ConvStats>(op)) {
        add({*problem, true});
      }
    }
  }
  std::string own;
  for (const auto& [key, demand] : by_key) {
    own += as_text(std::as_bytes(std::span(&demand, 1)));
  }
  World& world = trials_.world();
  const std::vector<std::string> by_rank = world.gather(own);
  std::vector<Demand> all;
  std::set<std::string> seen;
  for (int rank = 0; rank < world.size(); ++rank) {
    for (std::size_t at = 0; trials_.leader_of(rank) == world.rank() && at < by_rank[rank].size();
         at += sizeof(Demand)) {
      Demand demand;
      std::memcpy(&demand, &by_rank[rank][at], sizeof demand);
      if (seen.insert(key_of(demand.task)).second) {
        all.push_back(demand);
      }
    }
  }
  std::ranges::stable_sort(all, {}, [](const Demand& demand) {
    return std::pair(demand.task.statistics, -likely_gain(demand.task, demand.launches));
  });
  return all;
}

void Convolutions::choose(const std::vector<Op>& ops, double steps) {
  const Verdicts own = decide_all(gather_demands(ops, steps));
  std::vector<std::string> dropped;
  for (const auto& [key, verdict] : own) {
    dropped.insert(dropped.end(), verdict.dropped.begin(), verdict.dropped.end());
  }
  verdicts_ = trials_.agree(own, dropped);
}

void Convolutions::expect(double launches) {
  unseen_launches_ = launches;
  verdicts_.clear();
  plans_.clear();
}

Verdicts Convolutions::decide_all(const std::vector<Demand>& demands) {
  Verdicts all;
  std::set<std::string> compiled_fusions;  // whatever their batch
  int done = 0;
  for (const auto& [task, launches] : demands) {
    const bool hurries = trials_.world().activity().stopping;
    Effort effort = effort_for(task, hurries ? 0 : launches);
    if (task.statistics) {
      ConvTask unbatched = task;
      unbatched.problem.x.shape.n = 1;
      if (compiled_fusions.size() < kMostCompiledFusions) {
        compiled_fusions.insert(unbatched.signature());
      }
      effort.compiles = effort.compiles && compiled_fusions.contains(unbatched.signature());
    }
    const std::string key = key_of(task);
    all[key] = verdicts_.contains(key) ? verdicts_[key] : decide(task, effort, [&] {
      options_.on_trial(done, static_cast<int>(demands.size()));
    });
    ++done;
  }
  options_.on_trial(done, done);
  return all;
}

Verdict Convolutions::decide(const ConvTask& task, Effort effort, const Work& on_start) {
  const std::string key = key_of(task);
  const bool forced = task.statistics && options_.fuses_all;
  if (options_.deterministic || forced) {  // the choice must not depend on the run's length
    effort = {.plans = 1, .compiles = true};
  }
  EngineSearch::Rules rules{effort.plans, task.statistics ? !forced : effort.plans > 1,
                            trials_.bars()};
  if (!effort.compiles) {
    rules.bars.insert(kCompiledEngines);
  }
  std::vector<Candidate> candidates = all_candidates(task, handle_, options_.deterministic);
  if (const Verdict* known = trials_.cache().find(key);
      known != nullptr && known->holds(rules.plans, rules.bars)) {
    const Candidate* choice = find_candidate(candidates, known->choice);
    if (choice != nullptr ? !trials_.bars().contains(choice->engine) &&
                                !(choice->compiled && trials_.bars().contains(kCompiledEngines))
                          : known->choice.empty() && task.statistics) {
      return verdicts_[key] = *known;
    }
  }

  if (task.statistics && !plan_for({task.problem})) {  // before this testbed takes memory
    return verdicts_[key] = {};
  }
  EngineSearch search(trials_, handle_, task, std::move(candidates), rules, [&] {
    ++trial_count_;
    on_start();
  });
  const auto parts = [&](const Testbed& testbed) {
    const ConvProblem& on = testbed.problem();
    return apart({{on.x, on.w, on.y, on.geometry}, testbed.sums()});
  };
  const auto [verdict, plan] =
      task.statistics ? decide_fusion(search, parts, !forced) : decide_engine(search);
  trials_.cache().remember(key, verdict);
  plans_[key] = plan;
  return verdicts_[key] = verdict;
}

const std::optional<EnginePlan>& Convolutions::plan_for(const ConvTask& task) {
  const std::string key = key_of(task);
  const auto decide_here = [&] {
    for (const std::string& line :
         decide(task, effort_for(task, unseen_launches_), [] {}).dropped) {
      trials_.report(line);
    }
  };
  if (!verdicts_.contains(key)) {
    decide_here();
  }
  if (!plans_.contains(key) && !verdicts_[key].choice.empty()) {
    plans_[key] = plan_again(all_candidates(task, handle_, options_.deterministic),
                             verdicts_[key].choice, handle_, workspace_cap(task.problem));
    if (!plans_[key]) {
      trials_.cache().forget(key);
      decide_here();
    }
  }
  return plans_[key];
}

Kernel Convolutions::prepare(const ConvProblem& problem) {
  const ConvTask task{problem};
  const std::optional<EnginePlan>& plan = plan_for(task);
  if (!plan) {
    throw InputError(
        "cuDNN has no working engine for the convolution {}; {}lower the batch size, or try "
        "another --precision or version of cuDNN",
        task.signature(), options_.barred_engines.empty() ? "" : "bar fewer with --bar-engine, ");
  }
  return kernel_of(*plan, problem, {}, handle_, trials_.stream());
}

Kernel Convolutions::prepare(const ConvStats& op) {
  const ConvProblem problem = problem_of(op.conv);
  const std::optional<EnginePlan>& plan = plan_for({problem, true});
  return plan ? kernel_of(*plan, problem, op.statistics(), handle_, trials_.stream()) : apart(op);
}

Kernel Convolutions::apart(const ConvStats& op) {
  return in_sequence(prepare(problem_of(op.conv)), own_kernel(op.statistics(), trials_.stream()));
}

std::string Convolutions::describe() const {
  std::set<std::string> engines;
  for (const auto& [key, verdict] : verdicts_) {
    engines.insert(verdict.choice.substr(0, verdict.choice.find(' ')));
  }
  engines.erase("");
  return fmt::format("the engines {} are proved at their shapes; {}",
                     join(std::vector(engines.begin(), engines.end()), ", "),
                     trial_count_ > 0 ? fmt::format("{} trials ran at this start", trial_count_)
                                      : "the verdicts were cached");
}

}  // namespace convoy::cuda
