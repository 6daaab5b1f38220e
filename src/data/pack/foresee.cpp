// Packing as far as it goes without pixels.
#include "data/pack/pack.h"
#include "data/pack/split_plan.h"
#include "data/pack/tally.h"
#include "data/pack/target_table.h"

namespace convoy {
namespace {

PackOutcome outcome_of(const Tally& tally, const Source& source, const PackOptions& options,
                       const PackListener& listener) {
  const std::vector<Label>& labels = tally.census.labels();
  require_good_samples(labels, tally.bad, tally.seen, options, listener);
  PackOutcome outcome;
  outcome.header.classes = make_target_table(source, labels, options, listener).names;
  outcome.samples = SplitPlan::foresee(labels, options);
  return outcome;
}

}  // namespace

PackOutcome foresee(const Source& source, const PackOptions& options,
                    const PackListener& listener) {
  return outcome_of(Tally(source, options, listener), source, options, listener);
}

bool check_labels_early(const Source& source, const PackOptions& options,
                        const PackListener& listener) {
  if (!source.list) {
    return true;
  }
  const Tally tally(source, options, {listener.progress});
  if (tally.bad > 0 && !options.skip_bad) {
    return false;
  }
  outcome_of(tally, source, options, {});
  return true;
}

}  // namespace convoy
