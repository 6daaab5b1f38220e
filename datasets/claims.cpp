#include "datasets/claims.h"

#include <algorithm>

#include "base/text.h"

namespace convoy {
namespace {

// Lists belong together if their names differ only in the split: train1.txt and test1.txt.
std::string family_of(const ImageList& list) {
  std::vector<std::string> words = words_of(list.sheet.path);
  for (std::string& word : words) {
    if (split_in(word)) {
      word.erase(0, word.find_last_not_of("0123456789") + 1);
    }
  }
  std::erase(words, "");
  return join(words, " ");
}

std::vector<Choice> choices_between(const Lists& lists, const ImageList& a, const ImageList& b) {
  constexpr std::size_t kMostFamilies = 5;
  std::map<std::string, std::set<std::string>> families;
  for (const ImageList& list : lists) {
    if (list.named != Side::unsaid) {
      families[family_of(list)].insert(list.sheet.path);
    }
  }
  std::vector<Choice> choices;
  if (a.named != Side::unsaid && b.named != Side::unsaid && family_of(a) != family_of(b)) {
    std::erase_if(families, [](const auto& family) { return family.second.size() < 2; });
    for (const auto& [name, paths] : families) {
      Choice& choice = choices.emplace_back("only these tables");
      for (const std::string& path : paths) {
        choice.options.emplace_back("tables", pattern_for(path));
      }
    }
    choices.resize(std::min(choices.size(), kMostFamilies));
  }
  if (families.size() < 2 || choices.empty()) {
    for (const ImageList* list : {&b, &a}) {
      if (a.sheet.path != b.sheet.path && !list->sheet.path.empty()) {
        choices.push_back({"do without that table", {{"ignore", pattern_for(list->sheet.path)}}});
      }
    }
  }
  return choices;
}

}  // namespace

Claims claim_groups(const Lists& lists, std::size_t images) {
  Claims claims(images);
  for (const ImageList& list : lists) {
    for (std::size_t row = 0; row < list.size(); ++row) {
      if (list.images[row] == kNoImage || list.group_at(row).empty()) {
        continue;
      }
      if (Claim& first = claims[list.images[row]]; first.list == nullptr) {
        first = {&list, row};
      } else if (first.list->group_at(first.row) != list.group_at(row)) {
        throw InputError("{} and {} put {} in different groups; keep one",
                         first.list->where(first.row), list.where(row),
                         printable(list.paths.at(row)));
      }
    }
  }
  return claims;
}

Claims claim_splits(const Lists& lists, std::size_t images) {
  Claims claims(images);
  for (const ImageList& list : lists) {
    for (std::size_t row = 0; row < list.size(); ++row) {
      const Side side = list.side_at(row);
      if (list.images[row] == kNoImage || side == Side::unsaid) {
        continue;
      }
      Claim& first = claims[list.images[row]];
      const Side before = first.list != nullptr ? first.list->side_at(first.row) : Side::none;
      if (before == Side::none) {
        first = {&list, row};
      } else if (side != before && side != Side::none) {
        throw Ambiguity(choices_between(lists, *first.list, list),
                        "{} is in two splits: in {} by {}, and in {} by {}; remove it from one",
                        printable(list.paths.at(row)), name_of(split_of(before)),
                        first.list->where(first.row), name_of(split_of(side)), list.where(row));
      }
    }
  }
  return claims;
}

Claims claim_labels(const Lists& lists, std::size_t images, const FolderLayout* layout) {
  Claims claims(images);
  for (const ImageList& list : lists) {
    for (std::size_t row = 0; row < list.size() && !list.labels.columns.empty(); ++row) {
      const ImageId image = list.images[row];
      const Place* place =
          layout != nullptr && image != kNoImage ? layout->place_of(image) : nullptr;
      const bool is_settled = image == kNoImage || (place != nullptr && !place->label.empty());
      const std::string label = is_settled ? "" : list.labels.at(row);
      if (label.empty()) {
        continue;
      }
      Claim& first = claims[list.images[row]];
      if (first.list == nullptr) {
        first = {&list, row};
      } else if (list.labels.task != Task::multi_label &&
                 first.list->labels.at(first.row) != label) {
        std::vector<Choice> choices = choices_between(lists, *first.list, list);
        if (first.list == &list && list.labels.task == Task::classes) {
          choices.push_back(learning(Task::multi_label));
        }
        throw Ambiguity(choices, "{} and {} give {} different labels; keep one",
                        first.list->where(first.row), list.where(row),
                        printable(list.paths.at(row)));
      }
    }
  }
  return claims;
}

}  // namespace convoy
