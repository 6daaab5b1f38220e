// Packing as far as it goes without pixels.
#include <algorithm>

#include "base/text.h"
#include "data/pack/pack.h"
#include "data/pack/split_plan.h"
#include "data/pack/target_table.h"

namespace convoy {
namespace {

struct Tally {
  Tally(const Source& source, const PackOptions& options, const PackListener& listener)
      : census(options), missing(options) {
    (source.list ? source.list : source.scan)([&](const SourceSample& sample) {
      if (const auto* fault = std::get_if<Fault>(&sample.content)) {
        ++bad;
        listener.bad_file(printable(fmt::format("{}: {}", sample.name, fault->reason)));
      } else {
        (is_missing_label(sample.label, source, options) ? missing : census)
            .add(sample.label, sample.split, sample.name);
      }
      if (++seen % 4096 == 0) {
        listener.progress("listing", seen, source.expected);
      }
    });
    for (const Label& label : missing.labels()) {
      bad += label.samples[0] + label.samples[1] + label.samples[2];
    }
    if (!missing.labels().empty() && !options.skip_bad) {
      const Label& label = missing.labels().front();
      std::vector<Choice> choices = {{"leave those samples out", {{"skip-bad", "true"}}}};
      if (options.task != Task::regression) {
        choices.push_back(accepting(Doubt::missing, "make it a class"));
      }
      throw Ambiguity(
          choices, "{} has the label '{}', which stands for a missing value; fill it in",
          label.example.empty() ? "a sample" : printable(label.example), shown_label(label.text));
    }
  }

  LabelCensus census;
  LabelCensus missing;
  std::int64_t seen = 0;
  std::int64_t bad = 0;
};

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
