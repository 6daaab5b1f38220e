#include "data/pack/tally.h"

#include <xxhash.h>

#include "base/text.h"

namespace convoy {

Tally::Tally(const Source& source, const PackOptions& options, const PackListener& listener)
    : census(options) {
  LabelCensus missing(options);
  (source.list ? source.list : source.scan)([&](const SourceSample& sample) {
    if (const auto* fault = std::get_if<Fault>(&sample.content)) {
      ++bad;
      listener.bad_file(printable(fmt::format("{}: {}", sample.name, fault->reason)));
    } else {
      (is_missing_label(sample.label, source, options) ? missing : census)
          .add(sample.label, sample.split, sample.name);
    }
    ++listed[static_cast<int>(sample.split)];
    hash += static_cast<int>(sample.split);
    for (const std::string* text : {&sample.name, &sample.label}) {
      hash = XXH3_64bits_withSeed(text->data(), text->size(), hash);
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
    throw Ambiguity(choices, "{} has the label '{}', which stands for a missing value; fill it in",
                    label.example.empty() ? "a sample" : printable(label.example),
                    shown_label(label.text));
  }
}

}  // namespace convoy
