#include "datasets/list_labels.h"

#include <algorithm>

#include "base/text.h"

namespace convoy {
namespace {

using Trust = LabelColumns::Trust;

Choice by_folders() { return {"the folders are the classes", {{"format", "folder"}}}; }

// Whether some labels sort a list's images as their class folders do.
struct Comparison {
  Comparison(const ImageList& list, const LabelColumns& labels, const FolderLayout& layout) {
    std::map<std::string, std::string> by_folder;
    for (std::size_t row = 0; row < list.size() && !odd_row; ++row) {
      const Place* place =
          list.images[row] == kNoImage ? nullptr : layout.place_of(list.images[row]);
      if (place == nullptr || place->label.empty()) {
        continue;
      }
      const std::string label = labels.at(row);
      if (!label.empty() &&
          (by_folder.try_emplace(place->label, label).first->second != label ||
           folders.try_emplace(label, place->label).first->second != place->label)) {
        odd_row = row;
      }
    }
    // Swapped names sort alike too.
    for (const auto& [label, folder] : folders) {
      if (label != folder && by_folder.contains(label) && !parse_number<double>(label)) {
        odd_row = odd_row.value_or(0);
      }
    }
  }

  std::map<std::string, std::string> folders;  // by label
  std::optional<std::size_t> odd_row;
};

class LabelChooser {
 public:
  LabelChooser(Lists& lists, const FolderLayout& layout, const ImportOptions& options,
               Source& source)
      : lists_(lists), layout_(layout), options_(options), source_(source) {}

  LabelSource choose() {
    options_.label_key.empty() ? find_columns() : take_named_columns();
    LabelSource chosen = compare_with_folders();
    drop_row_numbers(chosen);
    if (chosen.folders && !chosen.confirmed && layout_.doubt) {
      throw Ambiguity(*layout_.doubt);
    }
    return chosen;
  }

 private:
  bool has_classes() const { return layout_.classes > 1 && options_.task == Task::classes; }
  static bool is_sure(const ImageList& list) { return list.labels.trust >= Trust::only_candidate; }

  void take_named_columns() {
    std::vector<std::string> keys;
    for (ImageList& list : lists_) {
      list.labels = find_labels(list.columns, options_, source_);
      for (const Column& column : list.columns.all) {
        keys.push_back(printable(column.key()));
      }
    }
    keys.resize(std::min<std::size_t>(keys.size(), 12));
    if (!lists_.empty() && std::ranges::none_of(lists_, is_sure)) {
      throw InputError("{} has no column '{}'; {}", lists_.front().sheet.name,
                       printable(options_.label_key),
                       keys.empty() ? "give a table that has each image's labels"
                                    : "give --label-key one of " + join(keys, ", "));
    }
  }

  // The class folders that a list's images lie in; with "" if some lie in none.
  std::set<std::string_view> folders_of(const ImageList& list) const {
    std::set<std::string_view> names;
    for (const ImageId image : list.images) {
      if (const Place* place = image == kNoImage ? nullptr : layout_.place_of(image)) {
        names.insert(place->label);
      }
    }
    return names;
  }

  LabelColumns by_content(const ImageList& list) const {
    const std::set<std::string_view> folders =
        has_classes() ? folders_of(list) : std::set<std::string_view>{""};
    if (!folders.contains("")) {
      for (const Column& column : list.columns.all) {
        LabelColumns labels{{column}, Trust::only_candidate};
        if (const Comparison same(list, labels, layout_);
            !same.odd_row && same.folders.size() > 1) {
          return labels;
        }
      }
      // A class may keep a table of boxes in its own folder.
      const bool is_its_own = folders.size() == 1 &&
                              std::ranges::count(split(list.sheet.path, "/"), *folders.begin()) > 0;
      if ((is_its_own && !layout_.doubt) || options_.format == SourceFormat::folder) {
        return {};
      }
    }
    try {
      return labels_by_content(list.columns);
    } catch (Ambiguity& ambiguity) {
      if (list.named == Side::unsaid && std::ranges::any_of(lists_, is_sure)) {
        return {};
      }
      if (!folders.contains("")) {
        ambiguity.choices.insert(ambiguity.choices.begin(), by_folders());
      }
      throw;
    }
  }

  // Once one table's labels are known, another's are under the same heading or not at all.
  void find_columns() {
    std::vector<std::string> keys;
    for (ImageList& list : lists_) {
      list.labels = labels_by_heading(list.columns);
      keys = keys.empty() ? list.labels.keys() : keys;
    }
    // Tables of all the images, with their boxes or sizes, come last.
    std::vector<ImageList*> order;
    for (ImageList& list : lists_) {
      order.push_back(&list);
    }
    std::ranges::stable_partition(
        order, [](const ImageList* list) { return list->named != Side::unsaid; });
    for (ImageList* next : order) {
      ImageList& list = *next;
      if (is_sure(list)) {
        continue;
      }
      const bool follows = list.columns.has_header && !keys.empty();
      list.labels = follows ? labels_called(list.columns, keys) : by_content(list);
      if (list.columns.has_header && keys.empty() && is_sure(list)) {
        keys = list.labels.keys();
      }
    }
  }

  // Whether the folders are those of --group-key.
  bool are_groups(const ImageList& list, const Comparison& comparison) const {
    const std::size_t row = comparison.odd_row.value_or(0);
    const Place* place =
        list.images[row] == kNoImage ? nullptr : layout_.place_of(list.images[row]);
    return place != nullptr && list.groups && place->label == list.group_at(row);
  }

  LabelSource compare_with_folders() {
    const bool has_labels = std::ranges::any_of(
        lists_, [](const ImageList& list) { return list.labels.trust != Trust::none; });
    if (has_labels && (!has_classes() || options_.format == SourceFormat::table)) {
      return {.confirmed = true};
    }
    LabelSource chosen{.folders = true};
    for (ImageList& list : lists_) {
      if (!is_sure(list)) {
        continue;
      }
      Comparison comparison(list, list.labels, layout_);
      const bool by_chance =
          layout_.doubt && !comparison.folders.empty() &&
          names_a_batch(comparison.folders.begin()->second) &&
          comparison.folders.begin()->first != comparison.folders.begin()->second;
      if (!comparison.odd_row && !by_chance) {
        chosen.confirmed = chosen.confirmed || comparison.folders.size() > 1;
        chosen.translation.merge(comparison.folders);
      } else if (options_.format == SourceFormat::folder) {
        list.labels = {};
      } else if (layout_.doubt || !options_.label_key.empty() || are_groups(list, comparison)) {
        return {.confirmed = true};
      } else {
        throw Ambiguity({{"the table gives the labels", {{"format", "table"}}}, by_folders()},
                        "{} labels the images otherwise than their folders do, as in {}",
                        list.labels.describe(), list.where(comparison.odd_row.value_or(0)));
      }
    }
    return chosen;
  }

  // A column whose cells all differ is labels only if there are no others, or it repeats those.
  void drop_row_numbers(const LabelSource& chosen) {
    const auto is_weak = [](const ImageList& list) {
      return list.labels.trust == Trust::unlike_cells;
    };
    if (std::ranges::none_of(lists_, is_weak) ||
        (!chosen.folders && std::ranges::none_of(lists_, is_sure))) {
      return;
    }
    std::set<std::string> known;
    for (const Place& place : layout_.places) {
      known.insert(place.label);
    }
    for (const ImageList& list : lists_) {
      for (std::size_t row = 0; is_sure(list) && row < list.size(); ++row) {
        known.insert(list.labels.at(row));
      }
    }
    for (ImageList& list : lists_) {
      for (std::size_t row = 0; is_weak(list) && row < list.size(); ++row) {
        if (!known.contains(list.labels.at(row))) {
          list.labels = {};
        }
      }
    }
  }

  Lists& lists_;
  const FolderLayout& layout_;
  const ImportOptions& options_;
  Source& source_;
};

}  // namespace

LabelSource choose_labels(Lists& lists, const FolderLayout& layout, const ImportOptions& options,
                          Source& source) {
  return LabelChooser(lists, layout, options, source).choose();
}

}  // namespace convoy
