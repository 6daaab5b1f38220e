// What a part has written so far, and what it was made from. It lies in the part's own folder.
#pragma once

#include "data/pack/pack_options.h"
#include "data/shards/manifest.h"
#include "data/shards/pixel_moments.h"

namespace convoy {

// What all parts of a dataset must have in common.
struct PartOrigin {
  std::string source;                           // its real path
  std::map<std::string, std::string> settings;  // by option
  std::string contents;                         // changes with its labels and names

  bool operator==(const PartOrigin&) const = default;
  // For the manifest of the whole. It begins with source_mark().
  std::string mark() const;
  std::string source_mark() const;
};

struct PartRecord {
  static constexpr const char* kFile = "part.json";

  PartOrigin origin;
  std::uint64_t listing = 0;  // a hash of the names and labels that this part went through
  std::string attempt;        // what else must be the same for unfinished work to go on
  bool is_done = false;
  bool has_whole_archives = false;
  mode_t mask = 0;  // of its audience
  std::optional<PixelMoments> moments;
  Manifest manifest;  // without shards until the first is whole

  void write(const Path& folder) const;
  // Nothing if there is none, or it is damaged.
  static std::optional<PartRecord> read(const Path& folder);
};

// "3/8", as --part takes it.
std::string name_of(Part part);
Path folder_of_part(const Path& dataset, Part part);
// By their folders, in order.
std::vector<Part> list_parts(const Path& dataset);

}  // namespace convoy
