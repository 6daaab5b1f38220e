#include "run/setup/packing.h"

#include <fmt/format.h>

#include "base/text.h"
#include "compiler/model/network.h"

namespace convoy {

std::string describe_images(const ShardHeader& header) {
  const Shape& image = header.image;
  const std::vector<double>& sides = header.sides;
  if (image.h > 0) {
    return describe_map(image);
  }
  return sides.empty()
             ? "various sizes"
             : fmt::format("{}-{} x {}-{} x {}", sides[0], sides[1], sides[2], sides[3], image.c);
}

PackResult import_and_pack(const Path& source_path, const Path& folder, ImportOptions import,
                           PackOptions options, Logger& logger) {
  const ScopedProgress progress(logger);
  const std::function<void()> tick = import.tick;
  bool looking = true;
  Audience audience(folder);
  options.audience = &audience;
  import.on_open =
      std::make_shared<FileListener>([&](const Path& file) { audience.narrow_to(file); });
  import.scratch = folder;
  import.tick = [&] {
    tick();
    if (looking) {
      progress.show("looking through the source", 0, 0);
    }
  };
  const auto say = [&](const char* kind, const std::string& text) {
    logger.info(fmt::format("{}: {}", kind, text));
  };
  const PackListener listener{[&](const char* phase, std::int64_t done, std::int64_t total) {
                                tick();
                                progress.show(phase, done, total);
                              },
                              [&](const std::string& text) { say("note", text); },
                              [&](const std::string& text) { say("bad file", text); }};
  const Source source = import_source(source_path, import);
  looking = false;
  for (const std::string& note : source.notes) {
    listener.note(note);
  }
  const PackOutcome outcome = pack(source, folder, options, listener);
  std::vector<std::string> counts;
  for (std::size_t split = 0; split < kSplitNames.size(); ++split) {
    if (outcome.samples[split] > 0) {
      counts.push_back(with_commas(outcome.samples[split]) + " " + kSplitNames[split]);
    }
  }
  return {folder, outcome.written, outcome.samples, outcome.header.classes,
          fmt::format("{} {} {} images of {}, in {} classes, from {}", folder.string(),
                      outcome.written ? "now holds" : "already holds", join(counts, " and "),
                      describe_images(outcome.header), outcome.header.classes.size(), source.kind)};
}

}  // namespace convoy
