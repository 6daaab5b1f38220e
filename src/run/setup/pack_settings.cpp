#include "run/setup/pack_settings.h"

#include <unistd.h>

#include "base/text.h"
#include "datasets/tables/class_names.h"
#include "run/launch/cores.h"

namespace convoy {
namespace {

Doubts accepted_by(const PackSpec& spec) {
  const std::vector<std::string> names(kDoubtNames.begin(), kDoubtNames.end());
  Doubts doubts;
  for (const std::string& name : spec.classes.accept.value_or({})) {
    doubts.insert(static_cast<Doubt>(syntax::index_among(names, name, "a value of --accept")));
  }
  return doubts;
}

std::map<std::string, std::optional<SplitName>> split_names_of(const PackSpec& spec) {
  std::map<std::string, std::optional<SplitName>> splits;
  for (const std::string& entry : spec.ambiguity.split_names.value_or({})) {
    const std::size_t equals = entry.rfind('=');
    if (equals == std::string::npos) {
      throw InputError("--split-names has '{}'; give pairs such as holdout=test", printable(entry));
    }
    const std::size_t split = syntax::index_among(
        {"train", "val", "test", "none"}, entry.substr(equals + 1), "a split in --split-names");
    splits[lower_case(entry.substr(0, equals))] =
        split < kSplitNames.size() ? std::optional(static_cast<SplitName>(split)) : std::nullopt;
  }
  return splits;
}

bool asks_for_something(const OptionBase& option) {
  return option.given() && option.text() != option.info().fallback;
}

std::optional<Part> part_of(const PackSpec& spec) {
  if (!spec.part.given()) {
    return std::nullopt;
  }
  const std::string_view text = *spec.part;
  const std::size_t slash = std::min(text.find('/'), text.size() - 1);
  const Part part{parse_number<int>(text.substr(0, slash)).value_or(-1),
                  parse_number<int>(text.substr(slash + 1)).value_or(0)};
  if (text[slash] != '/' || part.number < 0 || part.number >= part.count ||
      part.count > kMostParts) {
    throw InputError("--part is '{}'; give I/N, with I from 0 to N - 1, and N up to {}",
                     printable(text), with_commas(kMostParts));
  }
  for (const OptionBase* option :
       std::initializer_list<const OptionBase*>{&spec.splits.folds, &spec.splits.group_key}) {
    if (option->given()) {
      throw InputError(
          "{} has to see all samples at once, and a part does not; leave it out, or --part",
          option->setting().where);
    }
  }
  return part;
}

}  // namespace

PartOrigin origin_of(const PackSpec& spec) {
  PartOrigin origin{real_path(spec.source)};
  const std::array<const OptionBase*, 5> free = {&spec.part, &spec.merge, &spec.threads,
                                                 &spec.skip_bad, &spec.dry_run};
  for (const OptionBase* option : spec.options()) {
    if (std::ranges::count(free, option) == 0 && (!*spec.merge || option->given())) {
      const bool is_file = option->info().is_path && option->given();
      origin.settings[option->key()] =
          is_file ? real_path(option->text()).string() : option->text();
    }
  }
  // A file of arrays has no names to tell a change by.
  if (struct stat facts{};
      !*spec.merge && ::stat(spec.source.c_str(), &facts) == 0 && S_ISREG(facts.st_mode)) {
    origin.contents =
        fmt::format("{} {}.{}", facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec);
  }
  return origin;
}

PackOptions pack_options(const PackSpec& spec) {
  const std::string& encoding = *spec.ambiguity.encoding;
  const PixelOptions& pixels = spec.pixels;
  if (asks_for_something(spec.quality) && *spec.store != Store::jpeg &&
      (*spec.store == Store::raw || !spec.short_side.given())) {
    throw InputError(
        "--quality has no effect, since no JPEG is encoded; leave it out, or add --store jpeg");
  }
  if (asks_for_something(spec.splits.seed) && *spec.splits.val_fraction == 0 &&
      !spec.splits.folds.given()) {
    throw InputError(
        "--split-seed has no effect, since nothing is carved; leave it out, or add --val-fraction "
        "or --folds");
  }
  const std::vector<double> bands = pixels.bands.value_or({});
  const Viewing viewing{*pixels.apply_exif, *pixels.alpha, {bands.begin(), bands.end()}};
  return {.shard_bytes = std::int64_t{*spec.shard_mb} << 20,
          .short_side = spec.short_side.value_or(0),
          .store = *spec.store,
          .quality = *spec.quality,
          .channels = pixels.channels.value_or(0),
          .viewing = viewing,
          .range = range_of(pixels.value_range),
          .eight_bits = pixels.bits.given(),
          .task = *spec.classes.task,
          .tag_separator = spec.classes.tag_separator.value_or(""),
          .val_fraction = *spec.splits.val_fraction,
          .folds = spec.splits.folds.value_or(0),
          .by_groups = spec.splits.group_key.given(),
          .split_seed = static_cast<std::uint64_t>(*spec.splits.seed),
          .shuffles = *spec.shuffle,
          .part = part_of(spec),
          .skip_bad = *spec.skip_bad,
          .accepted = accepted_by(spec),
          .classes = spec.classes.list.given()
                         ? read_class_names(Blob(*spec.classes.list), encoding)
                         : ClassNames(),
          .first_label = *spec.classes.first_label,
          .encoding = encoding,
          .threads = spec.threads.value_or(count_cpus())};
}

ImportOptions import_options(const PackSpec& spec) {
  const AmbiguityOptions& options = spec.ambiguity;
  if (spec.splits.group_key.given() && spec.splits.group_key.text() == options.label_key.text()) {
    throw InputError(
        "--group-key and --label-key are both {}; the groups are what images share, such as their "
        "patient",
        printable(options.label_key.text()));
  }
  const std::vector<double> sides = options.image_shape.value_or({});
  return {.format = *options.format,
          .ignore = options.ignore.value_or({}),
          .tables = options.tables.value_or({}),
          .top_folders = *options.top_folders,
          .class_level = options.class_level.value_or(0),
          .labels = spec.classes.labels.value_or(""),
          .label_pattern = spec.classes.label_pattern.value_or(""),
          .image_key = options.image_key.value_or(""),
          .label_key = options.label_key.value_or(""),
          .task = *spec.classes.task,
          .group_key = spec.splits.group_key.value_or(""),
          .split_key = options.split_key.value_or(""),
          .split_names = split_names_of(spec),
          .encoding = *options.encoding,
          .layout = *options.layout,
          .image_shape = {sides.begin(), sides.end()},
          .accepted = accepted_by(spec)};
}

void require_effects(const PackSpec& spec, const Source& source) {
  std::set<std::string> used = source.used;
  used.insert("format");
  if (source.has_files) {
    used.insert({"exif", "alpha"});
  }
  if (source.has_files || spec.classes.list.given() || !source.class_file.empty()) {
    used.insert("encoding");
  }
  std::vector<const OptionBase*> options = spec.ambiguity.options();
  options.insert(options.end(),
                 {&spec.splits.group_key, &spec.classes.labels, &spec.classes.label_pattern,
                  &spec.pixels.apply_exif, &spec.pixels.alpha});
  for (const OptionBase* option : options) {
    std::string idle =
        asks_for_something(*option) && !used.contains(option->key()) ? option->text() : "";
    if (!idle.empty() &&
        (option == &spec.ambiguity.ignore || option == &spec.ambiguity.split_names)) {
      std::vector<std::string> entries = split(idle, ",");
      std::erase_if(entries, [&](const std::string& entry) {
        return used.contains(option->key() + " " +
                             (option == &spec.ambiguity.ignore
                                  ? entry
                                  : lower_case(entry.substr(0, entry.rfind('=')))));
      });
      idle = join(entries, ",");
    }
    if (!idle.empty()) {
      throw InputError(
          "{} {} has no effect on {}, which is read as {}; correct it, or leave it out",
          option->setting().where, printable(idle), printable(spec.source.string()), source.kind);
    }
  }
}

Path scratch_for(const Path& folder) {
  Path place = std::filesystem::absolute(folder);
  while (!is_folder(place)) {
    place = place.parent_path();
  }
  return ::access(place.c_str(), W_OK) == 0 ? place : std::filesystem::temp_directory_path();
}

}  // namespace convoy
