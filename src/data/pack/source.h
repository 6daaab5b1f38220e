// A dataset as an importer hands it to `pack`.
#pragma once

#include <array>
#include <functional>
#include <variant>

#include "data/pack/blob.h"

namespace convoy {

enum class SplitName : std::uint8_t { train, val, test };
inline constexpr std::array<const char*, 3> kSplitNames = {"train", "val", "test"};

// Why a sample that the source lists cannot be had.
struct Fault {
  std::string reason;
};

struct SourceSample {
  SplitName split = SplitName::train;
  std::string name;                                 // its file's or its key; may be empty
  std::string label;                                // its class's name or number
  std::variant<Fault, Blob, Bytes, Image> content;  // the middle two are image files
};

using Emit = std::function<void(SourceSample)>;

struct Source {
  std::string kind;  // for people: "an image folder"
  // Passes every sample on. Each split's come in the source's order.
  std::function<void(const Emit&)> scan;
  // Whether labels that are all whole numbers are class indices. A folder's names are not.
  bool numbers_are_indices = true;
  std::vector<std::string> classes;  // in order, if the source names them
  std::int64_t expected = 0;         // samples, or 0 if that is not known
  std::vector<std::string> notes;    // what was inferred or left out
};

}  // namespace convoy
