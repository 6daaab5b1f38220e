// One importer for each kind of source.
#pragma once

#include "data/pack/labels.h"
#include "datasets/import.h"
#include "datasets/survey.h"

namespace convoy {

// What was found at the path that the user gave. It is shared with the Source, which reads later.
struct Findings {
  Findings(Tree found, ImportOptions given, Survey seen);

  Tree tree;
  ImportOptions options;
  Survey survey;
  std::vector<std::string> masks;  // which are no longer among the survey's images
};
using Found = std::shared_ptr<const Findings>;

Source import_idx(const Found& found);
Source import_cifar(const Found& found);
Source import_datadings(const Found& found);
Source import_arrays(const Found& found);
Source import_webdataset(const Found& found);
// It can be scanned only once.
Source import_stream(const ImportOptions& options);
// Image files, with whatever their folders, names and tables say of them.
Source import_image_set(const Found& found);
// The files that one table names, and nothing else. Nothing if it names none.
std::optional<Source> import_image_table(const Found& found, const std::string& table);
// Nothing unless some of the tables hold pixels.
std::optional<Source> import_pixel_tables(const Found& found, std::span<const std::string> tables);

bool is_webdataset(std::span<const Member> members, const ImportOptions& options);
bool is_named_as_images(const std::string& array);

// Such a training sample is bad, since it might belong to any.
inline bool lacks_group(const SourceSample& sample, bool has_groups) {
  return has_groups && says_unknown(sample.group) && sample.split == SplitName::train;
}
inline constexpr const char* kNoGroup = "it has no group";

inline constexpr std::size_t kImportBlockBytes = std::size_t{4} << 20;

}  // namespace convoy
