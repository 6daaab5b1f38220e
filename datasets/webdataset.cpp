// WebDataset: tars in which the files of one sample share a key.
#include <algorithm>

#include "base/text.h"
#include "data/image/codec.h"
#include "datasets/columns.h"
#include "datasets/importers.h"
#include "datasets/tables/json_tables.h"

namespace convoy {
namespace {

using Fields = std::vector<std::pair<std::string, std::string>>;

struct KeyedSample {
  std::string key;
  std::vector<const Member*> images;
  std::map<std::string, const Member*> others;  // by suffix

  const Member* find(const std::string& suffix) const {
    const auto found = others.find(suffix);
    return found != others.end() ? found->second : nullptr;
  }
};

// The key ends at the first dot of the base name.
std::size_t key_length(const std::string& path) {
  return std::min(path.find('.', path.rfind('/') + 1), path.size());
}

std::string suffix_of(const Member& member) {
  return lower_case(member.path.substr(std::min(key_length(member.path) + 1, member.path.size())));
}

// Those that have an image, or what may be its label.
std::vector<KeyedSample> group_by_key(std::span<const Member> members,
                                      const ImportOptions& options) {
  std::vector<KeyedSample> samples;
  std::map<std::string, std::size_t> places;
  for (const Member& member : members) {
    const std::string suffix = suffix_of(member);
    const bool is_image = options.image_key.empty() ? has_image_extension(member.path)
                                                    : suffix == lower_case(options.image_key);
    const bool may_label =
        suffix == "cls" || suffix == "json" || suffix == lower_case(options.label_key);
    if ((!may_label && !is_image) || suffix.empty() ||
        std::ranges::any_of(split(member.path, "/"), is_litter)) {
      continue;
    }
    const auto [place, is_new] =
        places.try_emplace(member.path.substr(0, key_length(member.path)), samples.size());
    // Writers that number each class from zero use a key again.
    if (is_new || (!samples[place->second].images.empty() &&
                   !samples[place->second].others.empty() && place->second + 1 != samples.size())) {
      place->second = samples.size();
      samples.push_back({place->first});
    }
    if (is_image) {
      samples[place->second].images.push_back(&member);
    } else {
      samples[place->second].others[suffix] = &member;
    }
  }
  std::erase_if(samples, [](const KeyedSample& sample) {
    return sample.images.empty() && sample.others.size() == 1 && sample.others.contains("json");
  });
  return samples;
}

// None if it has no such file, or that is no JSON.
Fields fields_of(const KeyedSample& sample) try {
  const Member* json = sample.find("json");
  return json != nullptr ? parse_json_record(as_text(json->blob.read_all(1 << 24))) : Fields();
} catch (const Damage&) {
  return {};
}

std::string field_called(const Fields& fields, const std::string& name) {
  const auto found = std::ranges::find(fields, name, &Fields::value_type::first);
  return found != fields.end() ? found->second : "";
}

// Where the samples keep their labels and splits, as the first of them shows.
struct SampleRule {
  SampleRule(const KeyedSample& first, const std::string& tar, const ImportOptions& options,
             Source& source) {
    const std::string key = lower_case(options.label_key);
    const Fields fields = fields_of(first);
    for (const auto& [name, value] : fields) {
      if (options.split_key.empty() ? heads_splits(name) : name == options.split_key) {
        split_field = name;
      }
      if (heads_splits(name) || name == options.split_key) {
        source.used.insert({"split-key", "split-names"});
      }
    }
    suffix = key.empty() ? "cls" : key;
    if (suffix == "json" || first.find(suffix) == nullptr) {
      field = find_field(fields, key == "json" ? "" : options.label_key, tar);
      suffix = "json";
    }
  }

  static std::string find_field(const Fields& fields, const std::string& key,
                                const std::string& tar) {
    std::vector<Choice> choices;
    std::map<int, std::vector<std::string>> by_rank;
    for (const auto& [name, value] : fields) {
      if (key.empty() ? name.empty() : key == name || key == "json." + name) {
        return name;
      }
      by_rank[rank_as_label(name)].push_back(name);
      if (!heads_no_label(name) && !heads_paths(name) && !heads_splits(name)) {
        choices.push_back({"labels such as " + value.substr(0, 20), {{"label-key", name}}});
      }
    }
    if (fields.empty()) {
      throw InputError(
          "{} has no .{} files, so it is no WebDataset shard; name the labels' suffix with "
          "--label-key, or unpack the archives into class folders",
          tar, key.empty() ? "cls or .json" : printable(key));
    }
    const auto& [rank, names] = *by_rank.rbegin();
    if (!key.empty() || rank == 0 || names.size() > 1) {
      throw Ambiguity(choices, "cannot tell which field of the .json files in {} is the label",
                      tar);
    }
    return names.front();
  }

  std::string suffix;
  std::string field;  // of a JSON file
  std::string split_field;
};

void require_one_image(const KeyedSample& sample, const std::string& tar) {
  std::vector<Choice> choices;
  choices.reserve(sample.images.size());
  for (const Member* image : sample.images) {
    choices.push_back({"those are the pictures", {{"image-key", suffix_of(*image)}}});
  }
  if (choices.size() > 1) {
    throw Ambiguity(choices, "the sample {} in {} has several images", printable(sample.key), tar);
  }
}

void scan_tar(const std::string& tar, std::span<const Member> members, Side named,
              const SampleRule& rule, const ImportOptions& options, const Emit& emit) {
  const std::vector<KeyedSample> samples = group_by_key(members, options);
  if (samples.empty()) {
    throw InputError("{} has no samples, so it is no WebDataset shard; leave it out with --ignore",
                     tar);
  }
  for (Source unheard; const KeyedSample& keyed : samples) {
    require_one_image(keyed, tar);
    const bool needs_json = rule.suffix == "json" || !rule.split_field.empty();
    const Fields fields = needs_json ? fields_of(keyed) : Fields();
    Side side = named != Side::unsaid ? named : side_of(split_above(keyed.key));
    if (const std::string value = field_called(fields, rule.split_field);
        !rule.split_field.empty() && !value.empty()) {
      side = sides_of_values({{value, 1}}, rule.split_field, tar, options, unheard).at(value);
    }
    const Member* label = keyed.find(rule.suffix);
    SourceSample sample{split_of(side), keyed.key};
    sample.label = rule.suffix == "json" ? plain_label(field_called(fields, rule.field))
                   : label != nullptr    ? std::string(trimmed(as_text(label->blob.head(1024))))
                                         : "";
    if (keyed.images.empty() || sample.label.empty()) {
      sample.content =
          Fault{fmt::format("it has no {} in {}", keyed.images.empty() ? "image" : "label", tar)};
    } else {
      sample.content = keyed.images.front()->blob;
    }
    if (side != Side::none) {
      emit(std::move(sample));
    }
  }
}

}  // namespace

// Images in class folders may have a JSON file each too, but not one with their label.
bool is_webdataset(std::span<const Member> members, const ImportOptions& options) {
  const std::vector<KeyedSample> samples = group_by_key(members, options);
  const std::string suffix = options.label_key.empty() ? "cls" : lower_case(options.label_key);
  if (std::ranges::any_of(samples, [&](const KeyedSample& own) { return own.find(suffix); })) {
    return true;
  }
  const Fields fields = samples.empty() ? Fields() : fields_of(samples.front());
  return !fields.empty() && (folder_of(samples.front().key) == folder_of(samples.back().key) ||
                             std::ranges::any_of(fields, [&](const auto& field) {
                               return rank_as_label(field.first) == 2 ||
                                      field.first == options.label_key;
                             }));
}

Source import_webdataset(const Found& found) {
  const ImportOptions& options = found->options;
  const std::span files = found->survey.files(FileKind::archive);
  if (files.empty()) {
    throw InputError("{} has no tar files; leave out --format", found->tree.name());
  }
  std::vector<std::string> tars(files.begin(), files.end());
  std::ranges::stable_sort(tars, {}, &std::string::size);  // shard-9 comes before shard-10
  Source source{.kind = "WebDataset", .used = {"image-key", "label-key"}};
  const std::vector<Side> sides = sides_of_parts(tars, options, source);
  const std::string name = found->tree.name(tars.front());
  const auto first =
      std::make_shared<std::vector<Member>>(read_archive(found->tree.blob(tars.front()), options));
  std::vector<KeyedSample> samples = group_by_key(*first, options);
  std::ranges::stable_partition(samples,
                                [](const KeyedSample& own) { return !own.others.empty(); });
  samples.resize(1);
  require_one_image(samples.front(), name);
  const SampleRule rule(samples.front(), name, options, source);
  source.reading.push_back(fmt::format(
      "{} tar(s), with labels from each sample's .{}{}, and splits from {}", tars.size(),
      printable(rule.suffix), rule.field.empty() ? "" : " under " + printable(rule.field),
      rule.split_field.empty() ? "their names" : printable(rule.split_field)));
  source.archives = tars;
  source.scan_archives = [=](const std::function<bool(std::size_t)>& takes, const Emit& emit) {
    for (std::size_t i = 0; i < tars.size(); ++i) {
      if (sides[i] != Side::none && takes(i)) {
        const Blob tar = found->tree.blob(tars[i]);
        scan_tar(tar.name(),
                 i == 0 && !first->empty() ? std::exchange(*first, {})
                                           : read_archive(tar, found->options),
                 sides[i], rule, found->options, emit);
      }
    }
  };
  source.scan = [scan = source.scan_archives](const Emit& emit) {
    scan([](std::size_t /*archive*/) { return true; }, emit);
  };
  return source;
}

}  // namespace convoy
