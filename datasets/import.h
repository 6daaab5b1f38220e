// Finds the one reading of a source that explains all of its files.
#pragma once

#include <map>
#include <optional>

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
  std::vector<std::string> ignore;  // patterns of files, folders and arrays
  std::vector<std::string> tables;  // likewise, of the only tables that count
  TopFolders top_folders = TopFolders::automatic;
  int class_level = 0;        // of the folders that are classes, from 1; 0 if it is not given
  Path labels;                // a table from outside the source
  std::string label_pattern;  // whose first group takes the label from a file's name
  std::string image_key;      // the column, array, suffix or field that holds the images
  std::string label_key;
  Task task = Task::classes;
  std::string group_key;
  std::string split_key;  // or "none", or "name" for the images' own names
  // By a name in lower case. One without a split is left out.
  std::map<std::string, std::optional<SplitName>> split_names;
  std::string encoding = kUtf8;  // of tables, and of names that are not UTF-8
  Layout layout = Layout::automatic;
  std::vector<std::uint64_t> image_shape;  // of flattened images
  Doubts accepted;

  Path scratch;  // a folder for unpacking archives
  std::function<void()> tick = [] {};
  std::shared_ptr<const FileListener> on_open;  // for each file on disk; may be null
};

// As a source, the samples that the Python package writes to standard input.
inline constexpr const char* kStream = "-";

// A source that the Python package reads.
class ForeignSource : public InputError {
 public:
  using InputError::InputError;
  const char* extra = "";  // of the package, with the libraries that it takes
};

// Throws an Ambiguity where evidence is left over, or conflicts.
Source import_source(const Path& path, const ImportOptions& options);

}  // namespace convoy
