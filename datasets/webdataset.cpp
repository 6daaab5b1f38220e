// WebDataset: tars in which the files of one sample share a key.
#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "data/image/codec.h"
#include "datasets/importers.h"

namespace convoy {
namespace {

struct KeyedSample {
  std::string key;
  std::vector<const Member*> images;
  const Member* label = nullptr;
};

// The key ends at the first dot of the base name.
std::size_t key_length(const std::string& path) {
  return std::min(path.find('.', path.rfind('/') + 1), path.size());
}

bool has_suffix(const Member& member, const std::string& wanted) {
  return lower_case(member.path.substr(key_length(member.path))) == "." + lower_case(wanted);
}

bool is_label_member(const Member& member, const ImportOptions& options) {
  return has_suffix(member, options.label_key.empty() ? "cls" : options.label_key);
}

std::vector<KeyedSample> group_by_key(std::span<const Member> members,
                                      const ImportOptions& options) {
  std::vector<KeyedSample> samples;
  std::map<std::string, std::size_t> places;
  for (const Member& member : members) {
    const bool is_label = is_label_member(member, options);
    const bool is_image = options.image_key.empty() ? has_image_extension(member.path)
                                                    : has_suffix(member, options.image_key);
    if ((!is_label && !is_image) || std::ranges::any_of(split(member.path, "/"), is_litter)) {
      continue;
    }
    const auto [place, is_new] =
        places.try_emplace(member.path.substr(0, key_length(member.path)), samples.size());
    // Writers that number each class from zero use a key again.
    if (is_new ||
        (!samples[place->second].images.empty() && samples[place->second].label != nullptr &&
         place->second + 1 != samples.size())) {
      place->second = samples.size();
      samples.push_back({place->first});
    }
    if (is_label) {
      samples[place->second].label = &member;
    } else {
      samples[place->second].images.push_back(&member);
    }
  }
  return samples;
}

void scan_tar(const Findings& found, const std::string& path, const Emit& emit) {
  const Blob tar = found.tree.blob(path);
  const std::vector<Member> members = read_archive(tar, found.options);
  if (!is_webdataset(members, found.options)) {
    throw InputError(
        "{} has no .cls files, so it is no WebDataset shard; name the labels' suffix with "
        "--label-key, or unpack the archives into class folders",
        tar.name());
  }
  for (const KeyedSample& keyed : group_by_key(members, found.options)) {
    if (keyed.images.size() > 1) {
      throw InputError(
          "the sample {} in {} has several images; name the right suffix with --image-key",
          printable(keyed.key), tar.name());
    }
    const std::string top = keyed.key.substr(0, keyed.key.find('/'));
    const bool split_folder = top != keyed.key && words_of(top).size() == 1;
    SourceSample sample{
        split_in(path).value_or(split_in(split_folder ? top : "").value_or(SplitName::train)),
        keyed.key};
    sample.label = keyed.label != nullptr ? trimmed(as_text(keyed.label->blob.head(1024))) : "";
    if (keyed.images.empty() || sample.label.empty()) {
      sample.content = Fault{
          fmt::format("it has no {} in {}", keyed.images.empty() ? "image" : "label", tar.name())};
    } else {
      sample.content = keyed.images.front()->blob;
    }
    emit(std::move(sample));
  }
}

}  // namespace

bool is_webdataset(std::span<const Member> members, const ImportOptions& options) {
  return std::ranges::any_of(
      members, [&](const Member& member) { return is_label_member(member, options); });
}

Source import_webdataset(const Found& found) {
  const std::span files = found->survey.files(FileKind::archive);
  std::vector<std::string> tars(files.begin(), files.end());
  std::ranges::stable_sort(tars, {}, &std::string::size);  // shard-9 comes before shard-10
  return {"WebDataset", [found, tars](const Emit& emit) {
            for (const std::string& path : tars) {
              scan_tar(*found, path, emit);
            }
          }};
}

}  // namespace convoy
