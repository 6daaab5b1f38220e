#include "compiler/backend/cuda/rewrite_choice.h"

#include "base/text.h"
#include "compiler/backend/cuda/module.h"

namespace convoy::cuda {
namespace {

// The kernels are ours, so a verdict holds for one build.
Verdict verdict_on(TrialRunner& trials, const RewriteProof& proof) {
  const std::string key =
      fmt::format("{} {:016x}", proof.rewrite,
                  std::hash<std::string>{}(proof.block + convoy_cuda_module.build));
  if (const Verdict* known = trials.cache().find(key)) {
    return *known;
  }
  const std::string trial = fmt::format("{} at {}", proof.rewrite, proof.place);
  std::optional<std::string> difference;
  const auto failure =
      trials.attempt(proof.rewrite, trial, [&] { difference = proof.find_fault(); });
  Verdict verdict{.choice = proof.rewrite};
  if (failure || difference) {
    verdict = {
        .dropped = {fmt::format(
            "dropped {} on all ranks, which run the plain blocks instead: at {}, {}", proof.rewrite,
            proof.place, failure ? failure->reason : difference.value_or(""))},
        .lasting = !failure};
  }
  trials.cache().remember(key, verdict);
  return verdict;
}

}  // namespace

std::set<std::string> disprove_rewrites(TrialRunner& trials,
                                        const std::vector<RewriteProof>& proofs) {
  std::set<std::string> wrong;
  std::vector<std::string> dropped;
  for (const RewriteProof& proof : proofs) {
    if (trials.bars().contains(proof.rewrite)) {
      wrong.insert(proof.rewrite);
    } else if (trials.leads() && !wrong.contains(proof.rewrite)) {
      for (const std::string& line : verdict_on(trials, proof).dropped) {
        wrong.insert(proof.rewrite);
        dropped.push_back(line);
      }
    }
  }
  trials.report_together(dropped);
  const std::string own = join(std::vector(wrong.begin(), wrong.end()), " ");
  const std::vector<std::string> all = split(join(trials.world().gather(own), " "), " ");
  return {all.begin(), all.end()};
}

}  // namespace convoy::cuda
