#include "run/setup/packing.h"

#include "base/stopwatch.h"
#include "base/text.h"
#include "compiler/graph/graph.h"
#include "data/pack/parts.h"
#include "run/setup/build_info.h"
#include "run/setup/pack_choices.h"
#include "run/setup/pack_settings.h"

namespace convoy {
namespace {

std::string describe_counts(const SplitCounts& samples) {
  std::vector<std::string> counts;
  for (std::size_t split = 0; split < kSplitNames.size(); ++split) {
    if (samples[split] > 0) {
      counts.push_back(with_commas(samples[split]) + " " + kSplitNames[split]);
    }
  }
  return join(counts, " and ");
}

std::string describe_classes(const std::vector<std::string>& classes, Task task) {
  constexpr std::size_t kShown = 5;
  const std::span some = std::span(classes).first(std::min(classes.size(), kShown));
  return fmt::format("{} {} ({}{})", classes.size(), outputs_of(task), join(some, ", "),
                     classes.size() > kShown ? ", ..." : "");
}

std::vector<std::string> lines_of_reading(const Source& source, bool is_all) {
  std::vector<std::string> lines;
  lines.reserve(source.reading.size() + source.left_out.size());
  for (const std::string& text : source.reading) {
    lines.push_back("reading: " + text);
  }
  for (const std::string& text : source.left_out) {
    lines.push_back("left out: " + text);
  }
  if (source.left_out.empty() && is_all) {
    lines.emplace_back("left out: nothing");
  }
  return lines;
}

std::string describe_contents(const PackOutcome& outcome) {
  const DatasetHeader& header = outcome.header;
  if (outcome.samples == SplitCounts{}) {
    return "has no samples";
  }
  return fmt::format(
      "{} {} images of {}, {}{}{}{}", outcome.written ? "now holds" : "already holds",
      describe_counts(outcome.samples), describe_images(header),
      header.task == Task::classes ? fmt::format("in {} classes", header.classes.size())
                                   : "with " + describe_classes(header.classes, header.task),
      header.groups > 0 ? fmt::format(", {} groups", with_commas(header.groups)) : "",
      header.folds > 0 ? fmt::format(", {} folds", header.folds) : "",
      header.shuffled ? ", shuffled" : "");
}

PackResult result_of(const Path& folder, const PackOutcome& outcome, const std::string& subject,
                     const std::string& source) {
  return {folder, outcome.written, outcome.samples, outcome.header.classes,
          printable(fmt::format("{} {}, from {}", subject, describe_contents(outcome), source))};
}

PackResult attempt(const PackSpec& spec, Logger& logger, const CachePacking& cache) {
  const Path& folder = cache.folder.empty() ? spec.folder : cache.folder;
  ImportOptions import = import_options(spec);
  PackOptions options = pack_options(spec);
  options.viewing = cache.viewing.value_or(options.viewing);
  const ScopedProgress progress(logger);
  bool looking = true;
  Audience audience(folder);
  options.audience = &audience;
  import.on_open =
      std::make_shared<FileListener>([&](const Path& file) { audience.narrow_to(file); });
  import.scratch = scratch_for(folder);
  import.tick = [&] {
    cache.tick();
    if (looking) {
      progress.show("looking through the source", 0, 0);
    }
  };
  const auto say = [&](const char* kind, const std::string& text) {
    logger.info(fmt::format("{}: {}", kind, text));
  };
  PackListener listener{[&](const char* phase, std::int64_t done, std::int64_t total) {
                          cache.tick();
                          progress.show(phase, done, total);
                        },
                        [&](const std::string& text) { say("note", text); },
                        [&](const std::string& text) { say("bad file", text); }};
  if (*spec.merge && (options.part || *spec.dry_run)) {
    throw InputError("--merge finishes the parts, and goes without --part and --dry-run; keep one");
  }
  if (spec.source == kStream && (options.part || *spec.merge)) {
    throw InputError(
        "a stream is read once, and cannot be packed in parts; leave out --part and --merge");
  }
  if (*spec.merge) {
    return result_of(folder, merge_parts(folder, origin_of(spec), listener), folder, "its parts");
  }
  const Source source = import_source(spec.source, import);
  looking = false;
  require_effects(spec, source);
  std::vector<std::string> lines = lines_of_reading(source, !*spec.skip_bad);
  if (!source.likely_groups.empty() && (options.folds > 0 || options.val_fraction > 0)) {
    lines.push_back(
        printable(fmt::format("note: images of one {0} may lie on both sides, which flatters the "
                              "score; --group-key {1} keeps them together",
                              source.likely_groups, shell_quoted(source.likely_groups))));
  }
  if (*spec.dry_run) {
    options.part.reset();
    listener.note = [&](const std::string& text) { lines.push_back("note: " + text); };
    const PackOutcome outcome = foresee(source, options, listener);
    lines.push_back(fmt::format("{} would hold {} images, in {}, from {}", folder.string(),
                                describe_counts(outcome.samples),
                                describe_classes(outcome.header.classes, options.task),
                                source.kind));
    std::ranges::transform(lines, lines.begin(), printable);
    return {folder, false, outcome.samples, outcome.header.classes, join(lines, "\n")};
  }
  if (!options.part) {
    check_labels_early(source, options, listener);
  }
  std::ranges::for_each(lines, [&](const std::string& line) { logger.info(line); });
  if (const std::optional<Part> part = options.part) {
    const PackOutcome outcome =
        pack_part(source, folder, *part, origin_of(spec), build_info().commit, options, listener);
    return result_of(folder, outcome,
                     path_exists(folder / kManifestFile)
                         ? folder.string()
                         : fmt::format("part {} of {}", name_of(*part), folder.string()),
                     source.kind);
  }
  return result_of(folder, pack(source, folder, options, listener), folder, source.kind);
}

}  // namespace

std::string describe_images(const DatasetHeader& header) {
  const Shape& image = header.image;
  const std::vector<double>& sides = header.sides;
  const DType type = header.pixels.stored;
  return fmt::format("{}{}{}",
                     image.h > 0     ? describe_map(image)
                     : sides.empty() ? "various sizes"
                                     : fmt::format("{}-{} x {}-{} x {}", sides[0], sides[1],
                                                   sides[2], sides[3], image.c),
                     type == DType::u8 ? "" : " ", type == DType::u8 ? "" : pixel_type_name(type));
}

PackResult import_and_pack(const PackSpec& spec, Logger& logger, const CachePacking& cache) {
  const Stopwatch since;
  try {
    return attempt(spec, logger, cache);
  } catch (const Ambiguity& ambiguity) {
    throw InputError("{}{}", ambiguity.what(),
                     commands_for(ambiguity, spec, since.seconds(), cache.tick));
  } catch (const ForeignSource& source) {
    throw InputError("{}{}", source.what(), python_for(source, spec));
  }
}

}  // namespace convoy
