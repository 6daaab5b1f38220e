#include "compiler/backend/cuda/rewrite_choice.h"

#include <limits>

#include "base/text.h"
#include "compiler/backend/cuda/handles.h"
#include "compiler/backend/cuda/module.h"

namespace convoy::cuda {
namespace {

double least_milliseconds(cudaStream_t stream, const Work& work) {
  constexpr int kTimings = 5;
  const OwnedEvent start = make_event(cudaEventDefault);
  const OwnedEvent end = make_event(cudaEventDefault);
  float least = std::numeric_limits<float>::infinity();
  for (int i = 0; i < kTimings; ++i) {
    check(cudaEventRecord(start.get(), stream), "cudaEventRecord");
    work();
    check(cudaEventRecord(end.get(), stream), "cudaEventRecord");
    check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "cudaEventElapsedTime");
    least = std::min(least, milliseconds);
  }
  return least;
}

// Says by how much the rewrite loses, if it clearly does.
std::optional<std::string> race(TrialRunner& trials, const RewriteProof& proof) {
  constexpr double kClearly = 1.05;
  const auto milliseconds = [&](bool rewritten) {
    double least = 0;
    proof.with_block(rewritten,
                     [&](const Work& work) { least = least_milliseconds(trials.stream(), work); });
    return least;
  };
  const double plain = milliseconds(false);
  const double rewritten = milliseconds(true);
  if (rewritten <= kClearly * plain) {
    return std::nullopt;
  }
  return fmt::format("it takes {:.3g} ms, and the plain block {:.3g}", rewritten, plain);
}

// The kernels are ours, so a verdict holds for one build.
Verdict verdict_on(TrialRunner& trials, const RewriteProof& proof, bool timed) {
  const bool raced = timed && proof.with_block;
  const std::string key =
      fmt::format("{} {:016x}", proof.rewrite,
                  std::hash<std::string>{}(proof.block + (raced ? ", raced, " : ", ") +
                                           convoy_cuda_module.build));
  if (const Verdict* known = trials.cache().find(key)) {
    return *known;
  }
  const std::string trial = fmt::format("{} at {}", proof.rewrite, proof.place);
  std::optional<std::string> difference;
  const auto failure = trials.attempt(proof.rewrite, trial, [&] {
    difference = proof.find_fault();
    difference = !difference && raced ? race(trials, proof) : difference;
  });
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
                                        const std::vector<RewriteProof>& proofs, bool timed) {
  std::set<std::string> wrong;
  std::vector<std::string> dropped;
  for (const RewriteProof& proof : proofs) {
    if (trials.bars().contains(proof.rewrite)) {
      wrong.insert(proof.rewrite);
    } else if (trials.leads() && !wrong.contains(proof.rewrite)) {
      for (const std::string& line : verdict_on(trials, proof, timed).dropped) {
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
