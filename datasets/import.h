// Recognises a dataset by its content.
#pragma once

#include "base/unicode.h"
#include "data/pack/source.h"

namespace convoy {

enum class SourceFormat : std::uint8_t {
  automatic,
  folder,
  table,
  idx,
  cifar,
  webdataset,
  datadings,
  arrays
};
inline constexpr std::array<const char*, 8> kFormatNames = {
    "auto", "folder", "table", "idx", "cifar", "webdataset", "datadings", "arrays"};

// Each settles something that a source may leave ambiguous.
struct ImportOptions {
  enum class TopFolders : std::uint8_t { automatic, classes, splits };
  enum class Layout : std::uint8_t { automatic, nhwc, nchw };

  SourceFormat format = SourceFormat::automatic;
  TopFolders top_folders = TopFolders::automatic;
  Path labels;            // a table for a split whose images are in no class folders
  std::string image_key;  // the column, array, suffix or field that holds the images
  std::string label_key;
  std::string encoding = kUtf8;  // of tables, and of names that are not UTF-8
  Layout layout = Layout::automatic;
  std::vector<std::uint64_t> image_shape;  // of flattened images
  std::vector<double> value_range;         // the values of black and white

  Path scratch;  // a folder for unpacking archives
  std::function<void()> tick = [] {};
  std::shared_ptr<const FileListener> on_open;  // for each file on disk; may be null
};

Source import_source(const Path& path, const ImportOptions& options);

}  // namespace convoy
