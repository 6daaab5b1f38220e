// Tables with a row for each patient or study, and not for each image.
#pragma once

#include <unordered_map>

#include "datasets/image_list.h"

namespace convoy {

// A group is a folder, or the images whose names start alike: 100_left.png and 100_right.png.
class GroupFinder {
 public:
  explicit GroupFinder(std::span<const std::string> images) : images_(images) {}

  // The sheet's table with each row repeated for its group's images, whose paths take the place of
  // the group's name. If `group_key` asks for that name, it comes again in a last column. Nothing
  // unless a column names groups, and others tell those apart.
  std::optional<Table> by_image(const Sheet& sheet, const std::string& group_key);

 private:
  struct Run {
    std::string_view folder;  // empty for a name's start
    std::size_t first;
    std::size_t end;
  };

  void build();
  std::vector<Run> find(std::string_view cell, SplitName split) const;

  std::span<const std::string> images_;
  std::unordered_map<std::string_view, std::vector<Run>> runs_;  // by the last part of the name
};

}  // namespace convoy
