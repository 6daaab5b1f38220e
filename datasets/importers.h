// One importer for each kind of source.
#pragma once

#include "datasets/import.h"
#include "datasets/survey.h"

namespace convoy {

// What was found at the path that the user gave. It is shared with the Source, which reads later.
struct Findings {
  Findings(Tree found, ImportOptions given)
      : tree(std::move(found)), options(std::move(given)), survey(tree, options.tick) {}

  Tree tree;
  ImportOptions options;
  Survey survey;
};
using Found = std::shared_ptr<const Findings>;

Source import_idx(const Found& found);
Source import_cifar(const Found& found);
Source import_datadings(const Found& found);
Source import_arrays(const Found& found);
Source import_webdataset(const Found& found);
Source import_image_folder(const Found& found);
// Each table's rows name files of the tree, and give their labels.
Source import_tables(const Tree& tree, std::span<const std::string> tables,
                     const ImportOptions& options);

bool is_webdataset(std::span<const Member> members, const ImportOptions& options);
bool is_named_as_images(const std::string& array);

inline constexpr std::size_t kImportBlockBytes = std::size_t{4} << 20;

// From one plane for each channel.
Image image_of_planes(const std::uint8_t* planes, const Shape& shape);

}  // namespace convoy
