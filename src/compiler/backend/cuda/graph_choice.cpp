#include "compiler/backend/cuda/graph_choice.h"

#include <algorithm>
#include <set>

#include "base/agreement.h"
#include "base/text.h"
#include "compiler/backend/cuda/graph.h"

namespace convoy::cuda {
namespace {

constexpr const char* kReplayed = "replayed";

// The ranks' programs differ with their cards, and where the batch does not divide evenly.
std::string key_of(World& world, const ReplayProof& proof) {
  const auto hash = [](const std::string& text) {
    return fmt::format("{:016x}", std::hash<std::string>{}(text));
  };
  const std::vector<std::string> all = world.gather(hash(proof.program));
  const std::set<std::string> distinct(all.begin(), all.end());
  return fmt::format("graph of {} on {} rank(s), {}", proof.subject, world.size(),
                     hash(join(std::vector(distinct.begin(), distinct.end()), " ")));
}

// What the first rank that has anything to say says.
std::string first_word(World& world, const std::string& own) {
  const std::vector<std::string> all = world.gather(own);
  const auto first = std::ranges::find_if_not(all, &std::string::empty);
  return first == all.end() ? "" : *first;
}

class GraphTrial {
 public:
  GraphTrial(TrialRunner& trials, const ReplayProof& proof, const std::string& key,
             const Work& drain)
      : trials_(trials),
        world_(trials.world()),
        proof_(proof),
        drain_(drain),
        trial_(fmt::format("the CUDA graph of {} (program {})", proof.subject,
                           key.substr(key.size() - 8))) {}

  // With a lasting verdict at hand, it only captures.
  Verdict hold(const Work& work, std::optional<Verdict> known) {
    const auto failure = trials_.attempt(kGraphs, trial_, [&] { record(work); });
    if (const std::string why = first_word(world_, failure ? failure->reason : ""); !why.empty()) {
      return {.dropped = {describe(why)}, .lasting = false};
    }
    if (known) {
      return *known;
    }
    const std::string why = first_word(world_, prove());
    return why.empty() ? Verdict{.choice = kReplayed}
                       : Verdict{.dropped = {describe(why)}, .lasting = !launch_failed_};
  }

  Work replay;

 private:
  // NCCL is of no use after an error, so the job cannot go on without the graph, but the next can.
  void record(const Work& work) try {
    replay = record_graph(trials_.stream(), work);
  } catch (const CollectiveError& error) {
    trials_.abandon_trial();
    throw CollectiveError("{} cannot be captured; start again with --no-graph: {}", trial_,
                          error.what());
  }

  std::string prove() {
    std::optional<Fault> failure;
    const std::optional<std::string> difference = proof_.find_fault([&] {
      failure = failure ? failure : trials_.attempt(kGraphs, trial_, [&] {
        replay();
        drain_();
      });
      if (failure && world_.size() > 1) {  // the others are waiting in their graphs' all-reduces
        throw Error("{} cannot be launched: {}; or pass --no-graph", trial_, failure->reason);
      }
    });
    launch_failed_ = failure.has_value();
    return failure ? failure->reason : difference.value_or("");
  }

  std::string describe(const std::string& why) const {
    return fmt::format("dropped {}, whose kernels are launched one by one instead: {}", trial_,
                       why);
  }

  TrialRunner& trials_;
  World& world_;
  const ReplayProof& proof_;
  const Work& drain_;
  std::string trial_;
  bool launch_failed_ = false;
};

}  // namespace

Work capture_if_right(TrialRunner& trials, const Work& work, const ReplayProof& proof,
                      const Work& drain) {
  World& world = trials.world();
  if (!first_word(world, trials.bars().contains(kGraphs) ? kGraphs : "").empty()) {
    return {};
  }
  const std::string key = key_of(world, proof);
  Verdicts cached;
  if (const Verdict* found = trials.cache().find(key); found != nullptr && world.is_root()) {
    cached[key] = *found;
  }
  cached = parse_verdicts(shared_text(world, print_verdicts(cached)));
  const auto known = cached.contains(key) ? std::optional(cached.at(key)) : std::nullopt;

  GraphTrial trial(trials, proof, key, drain);
  const Verdict verdict = known && known->choice.empty() ? *known : trial.hold(work, known);
  if (!known && world.is_root()) {
    trials.cache().remember(key, verdict);
  }
  trials.report_together(verdict.dropped);
  return verdict.choice.empty() ? Work() : trial.replay;
}

}  // namespace convoy::cuda
