// A dataset as an importer hands it to `pack`.
#pragma once

#include <array>
#include <functional>
#include <variant>

#include "base/task.h"
#include "data/pack/ambiguity.h"
#include "data/pack/blob.h"

namespace convoy {

enum class SplitName : std::uint8_t { train, val, test };
inline constexpr std::array<const char*, 3> kSplitNames = {"train", "val", "test"};
using SplitCounts = std::array<std::int64_t, kSplitNames.size()>;

inline const char* name_of(SplitName split) { return kSplitNames[static_cast<int>(split)]; }

// Why a sample that the source lists cannot be had.
struct Fault {
  std::string reason;
};

struct SourceSample {
  SplitName split = SplitName::train;
  std::string name;   // its file's or its key; may be empty
  std::string label;  // its class's name or number, its tags, or its values
  std::variant<Fault, Blob, Bytes, Image> content;  // the middle two are image files
  std::string group;                                // such as its patient; empty for none
  std::uint64_t lot = 0;  // its place in a shuffled split, which `pack` draws
};

// A label from several columns has this before each of its parts: a regression's values, or the
// numbers of the columns that are on. By itself it stands for no tags.
inline constexpr char kPart = '\x1f';

using Emit = std::function<void(SourceSample)>;

// A file of class names. Which of its two readings holds depends on the labels.
struct ClassNames {
  std::string file;
  std::string pattern;             // that --ignore knows it by, if it lies in the source
  std::vector<std::string> lines;  // a name each
  std::vector<std::string> keys;   // where it reads as a table: the labels,
  std::vector<std::string> names;  // and what they are called
  bool is_table = false;           // whether it surely is one

  bool empty() const { return lines.empty(); }
};

struct Source {
  std::string kind;  // for people: "an image folder"
  // Passes every sample on. Each split's come in the source's order.
  std::function<void(const Emit&)> scan;
  // The same with splits, labels and faults alone, where those come quickly. It may be empty.
  std::function<void(const Emit&)> list;
  // For a source of many archives: their names, and the scan of those that `takes` by number.
  std::vector<std::string> archives;
  std::function<void(const std::function<bool(std::size_t)>& takes, const Emit&)> scan_archives;
  // Then numbers are names, and not class indices.
  bool labels_are_folders = false;
  bool has_files = true;             // or else pixels
  double precision = 0;              // relative, of values that were less precise than fp32
  std::vector<std::string> classes;  // in order, if the format names them
  std::size_t label_columns = 0;     // of tags or targets that have one each
  ClassNames class_file;             // one that lies in the source, for labels that are numbers
  std::int64_t expected = 0;         // samples, or 0 if that is not known
  std::string likely_groups;         // the key of a column that looks as if it had them
  std::vector<std::string> reading;  // what was understood
  std::vector<std::string> left_out;
  std::set<std::string> used;  // the keys of the options that had an effect
};

}  // namespace convoy
