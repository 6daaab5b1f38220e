// Image files, whose splits and labels come from their folders, their names and tables.
#include <algorithm>

#include "base/text.h"
#include "datasets/image_scan.h"
#include "datasets/image_sides.h"
#include "datasets/label_pattern.h"
#include "datasets/list_labels.h"

namespace convoy {
namespace {

class ImageSetReader {
 public:
  explicit ImageSetReader(const Found& found)
      : found_(*found),
        options_(found->options),
        set_(std::make_shared<ImageSet>(found)),
        account_(found_, source_) {}

  // Its scan is empty if there are no images.
  Source read_folder() {
    set_->layout = FolderLayout(found_.tree, found_.survey.images, {}, options_, source_);
    const Homes homes = layout().homes();
    lists() = read_lists(found_, set_->finder, homes, account_, source_);
    if (!options_.labels.empty()) {
      add_outside_labels(homes);
    }
    if (set_->finder.size() == 0) {
      return {};
    }
    if (layout().doubt && layout().split_folders.empty()) {
      narrow_layout_to_lists();
    }
    settle(true);
    account_.close();
    return std::move(source_);
  }

  std::optional<Source> read_table(const std::string& path) {
    lists() = read_named_lists(found_.tree.blob(path), path, set_->finder, {}, options_, source_);
    if (lists().empty()) {
      return std::nullopt;
    }
    if (lists().size() == 1) {
      lists().front().named = Side::unsaid;
    }

    settle(false);
    account_.tell_what_is_left_out();
    return std::move(source_);
  }

 private:
  Lists& lists() { return set_->lists; }
  const FolderLayout& layout() const { return set_->layout; }

  // The source's own tables still say the splits.
  void add_outside_labels(const Homes& homes) {
    Lists given = read_named_lists(Blob(options_.labels, options_.on_open), "", set_->finder, homes,
                                   options_, source_);
    if (given.empty()) {
      throw InputError("{} names none of the images in {}; give --labels a table of their names",
                       printable(options_.labels.string()), found_.tree.name());
    }
    source_.used.insert("labels");
    for (ImageList& list : lists()) {
      list.columns.all.clear();
    }
    std::erase_if(lists(), [](const ImageList& list) {
      return list.named == Side::unsaid && !list.split && !list.groups;
    });
    for (ImageList& list : given) {
      list.named = Side::unsaid;
      lists().push_back(std::move(list));
    }
  }

  // Where lists name the training images, folders that they do not mention are no classes.
  void narrow_layout_to_lists() {
    std::vector<bool> wanted(set_->finder.size());
    for (const ImageList& list : lists()) {
      for (const ImageId image : list.images) {
        if (image != kNoImage) {
          wanted[image] = true;
        }
      }
    }
    if (std::ranges::count(lists(), Side::train, &ImageList::named) > 0) {
      set_->layout = FolderLayout(found_.tree, found_.survey.images, wanted, options_, source_);
    }
  }

  void settle(bool is_folder) {
    set_->sides = sides_of_images(found_, set_->finder, layout(), lists(), source_);
    set_->labels.resize(set_->finder.size());
    if (!options_.group_key.empty()) {
      find_groups();
    }
    options_.label_pattern.empty() ? label_by_evidence() : label_by_name();
    if (!is_folder || (source_.kind == "a table" && layout().split_folders.empty())) {
      order_by_rows();
    }
    leave_out_what_has_no_part(is_folder);
    if (is_folder) {
      account_.require_no_evidence(counts_, confirmed_);
    }
    require_labels();
    if (!found_.survey.images.empty() && is_named_as_array(found_.survey.images.front())) {
      source_.used.insert("layout");
    }
    add_scans(set_, source_);
  }

  void find_groups() {
    if (!source_.used.contains("group-key") && options_.group_key == "folder") {
      set_->folders_are_groups = true;
      source_.used.insert("group-key");
      source_.reading.emplace_back("groups from the names of the folders that hold the images");
    } else if (!source_.used.contains("group-key")) {
      std::vector<std::string> keys;
      for (const ImageList& list : lists()) {
        std::ranges::transform(list.columns.all, std::back_inserter(keys), &Column::key);
      }
      keys.resize(std::min<std::size_t>(keys.size(), 12));
      throw InputError(
          "no table of these images has a column '{}'; give --group-key {}",
          printable(options_.group_key),
          keys.empty()
              ? "a column of a table that names them, or folder for the folders that hold them"
              : "one of " + printable(join(keys, ", ")));
    }
    set_->groups = claim_groups(lists(), set_->finder.size());
  }

  // An image may have a row for each of its tags.
  void add_further_tags() {
    for (const ImageList& list : lists()) {
      for (std::size_t row = 0; row < list.size() && !list.labels.columns.empty(); ++row) {
        const ImageId image = list.images[row];
        if (image != kNoImage && set_->labels[image] != nullptr &&
            *set_->labels[image] != list.labels.at(row)) {
          set_label(image, *set_->labels[image] +
                               (list.labels.one_each ? "" : std::string(1, kPart)) +
                               list.labels.at(row));
        }
      }
    }
  }

  void set_label(std::size_t image, const std::string& label) {
    set_->labels[image] = label.empty() ? nullptr : &*set_->texts.insert(label).first;
  }

  void label_by_name() {
    const auto label_of = label_by_pattern(options_.label_pattern);
    for (ImageId image = 0; image < std::ssize(set_->labels); ++image, options_.tick()) {
      set_label(image, label_of(set_->finder.path(image)));
    }
    if (set_->texts.empty()) {
      throw InputError("--label-pattern fits no image's name, such as {}; correct it",
                       printable(set_->finder.path(0)));
    }
    source_.kind = "named images";
    source_.used.insert("label-pattern");
    source_.reading.emplace_back("labels from the images' names");
    confirmed_ = true;
  }

  void label_by_evidence() {
    const LabelSource chosen = choose_labels(lists(), layout(), options_, source_);
    if (options_.format == SourceFormat::table && lists().empty()) {
      throw InputError("no table in {} names its images; leave out --format table",
                       found_.tree.name());
    }
    by_folders_ = chosen.folders;
    confirmed_ = chosen.confirmed;
    label_rows_ = claim_labels(lists(), set_->finder.size(), by_folders_ ? &layout() : nullptr);
    std::set<const ImageList*> givers;
    bool any_folder = false;
    for (ImageId image = 0; image < std::ssize(set_->labels); ++image) {
      const Place* place = layout().place_of(image);
      const auto [list, row] = label_rows_[image];
      if (list != nullptr) {
        const std::string label = list->labels.at(row);
        const auto known = chosen.translation.find(label);
        set_label(image, known != chosen.translation.end() ? known->second : label);
        givers.insert(list);
      } else if (place != nullptr && !place->label.empty() &&
                 (by_folders_ || (layout().classes < 2 && !layout().split_folders.empty()))) {
        set_label(image, place->label);
        any_folder = true;
      }
    }
    if (options_.task == Task::multi_label) {
      add_further_tags();
    }
    tell_of_labels(any_folder, givers);
  }

  void tell_of_labels(bool any_folder, const std::set<const ImageList*>& givers) {
    constexpr std::size_t kMostTold = 4;
    source_.kind = by_folders_ ? "an image folder" : "a table";
    source_.labels_are_folders = by_folders_;
    if (any_folder) {
      const Place& first = *std::ranges::find_if(
          layout().places, [](const Place& place) { return !place.label.empty(); });
      source_.reading.push_back(
          fmt::format("labels from folders such as {}", found_.tree.name(first.path)));
      source_.used.insert("class-level");
    }
    std::size_t told = 0;
    for (const ImageList* list : givers) {
      if (++told <= kMostTold) {
        source_.reading.push_back(fmt::format("labels from {}, for the images in its column {}",
                                              list->labels.describe(),
                                              printable(list->paths.key())));
      }
      if (!by_folders_) {
        list->labels.name_outputs(source_);
      }
    }
  }

  // An image that lists name without labelling it belongs to the first of them.
  void order_by_rows() {
    Claims& rows = set_->rows = std::move(label_rows_);
    rows.resize(set_->finder.size());
    for (const ImageList& list : lists()) {
      const bool speaks = !list.labels.columns.empty() || list.split ||
                          list.named != Side::unsaid || lists().size() == 1;
      for (std::size_t row = 0; speaks && row < list.size(); ++row) {
        if (const ImageId image = list.images[row];
            image != kNoImage && rows[image].list == nullptr) {
          rows[image] = {&list, row};
        }
      }
    }
  }

  // Why an image is left out; null if it is not.
  const char* excuse_for(ImageId image, const Place* place) const {
    const Side side = set_->sides[image];
    if (side == Side::none) {
      return place != nullptr && !place->excuse.empty() ? place->excuse.c_str()
                                                        : "which are said to be in no split";
    }
    if (side == Side::unsaid || (!set_->rows.empty() && set_->rows[image].list == nullptr)) {
      return layout().split_folders.empty() ? "which no table lists"
                                            : "which are in no split's folder";
    }
    if (set_->labels[image] != nullptr) {
      return nullptr;
    }
    if (side == Side::test && labelled_[2] == 0) {
      return "which have no labels";
    }
    const bool is_loose = place != nullptr && sorted_.contains(place->root);
    return by_folders_ && is_loose ? "which are in no class's folder" : nullptr;
  }

  void leave_out_what_has_no_part(bool is_folder) {
    std::vector<Side>& sides = set_->sides;
    for (std::size_t image = 0; image < sides.size(); ++image) {
      if (sides[image] < Side::none && set_->labels[image] != nullptr) {
        ++labelled_[static_cast<int>(sides[image])];
      }
    }
    for (const Place& place : layout().places) {
      if (!place.label.empty()) {
        sorted_.insert(place.root);
      }
    }
    std::map<std::pair<std::string_view, std::string_view>, std::int64_t> left;
    ImageId stray = kNoImage;  // has a label, and is in no list
    for (ImageId image = 0; image < std::ssize(sides); ++image) {
      const Place* place = layout().place_of(image);
      const char* excuse = excuse_for(image, place);
      if (excuse == nullptr) {
        ++counts_[static_cast<int>(sides[image])];
        continue;
      }
      if (sides[image] == Side::unsaid && set_->labels[image] != nullptr) {
        stray = image;
      }
      if (is_folder || set_->rows[image].list != nullptr) {
        ++left[{place != nullptr ? std::string_view(place->root) : "", excuse}];
      }
      held_out_ = held_out_ || sides[image] == Side::val || sides[image] == Side::test;
      sides[image] = Side::none;
    }
    require_no_hidden_split(stray);
    for (const auto& [kind, count] : left) {
      account_.leave_out(count, "image(s) in " + found_.tree.name(std::string(kind.first)),
                         std::string(kind.second));
    }
    for (const ImageList& list : lists()) {
      if (set_->rows.empty() || list.labels.columns.empty() || found_.survey.ignored > 0) {
        account_.leave_out(std::ranges::count(list.images, kNoImage),
                           "row(s) of " + list.sheet.name, "which name no image of the source");
      }
    }
    for (const ImageList& list : lists()) {
      if (list.labels.columns.empty() && !list.split && !list.groups &&
          list.named == Side::unsaid) {
        account_.leave_out(1, "table, " + list.sheet.name, "which gives neither labels nor splits");
      }
    }
    source_.expected = counts_[0] + counts_[1] + counts_[2];
  }

  // What a lone list of training images passes over may be the test split, or just newer.
  void require_no_hidden_split(ImageId stray) const {
    if (stray != kNoImage && layout().split_folders.empty() && counts_[1] + counts_[2] == 0 &&
        !held_out_ && !options_.accepted.contains(Doubt::unlisted)) {
      throw Ambiguity(
          {accepting(Doubt::unlisted, "leave those out"),
           {"train on all", {{"split-key", "none"}}}},
          "{} lists the training images, and no table says what others such as {} are for",
          set_->lists.front().sheet.name, found_.tree.name(set_->finder.path(stray)));
    }
  }

  void require_labels() const {
    const Lists& all = set_->lists;
    if (counts_[0] == 0 && counts_[1] + counts_[2] > 0) {
      throw Ambiguity({{"train on those", {{"split-key", "none"}}}},
                      "{} has labelled images only for val or test; add those for train",
                      found_.tree.name());
    }
    const Side side = labelled_[0] == 0 ? Side::train : Side::val;
    if (side == Side::val && (labelled_[1] > 0 || counts_[1] == 0)) {
      return;
    }
    if (side == Side::train && !all.empty()) {
      throw Ambiguity(usual_patterns(),
                      "{} has no column with labels in it; fill in each image's class, or name the "
                      "column with --label-key",
                      all.front().sheet.name);
    }
    const auto first = std::ranges::find(set_->sides, side);
    const std::string folder =
        first == set_->sides.end()
            ? ""
            : folder_of(set_->finder.path(static_cast<ImageId>(first - set_->sides.begin())));
    std::vector<Choice> choices = usual_patterns();
    if (side == Side::val) {
      choices = {{"do without them", {{"ignore", pattern_for(folder)}}}};
    }
    throw Ambiguity(
        choices,
        "the images in {} are in no class folders; sort them into some, or give a table "
        "of file names and classes with --labels",
        found_.tree.name(folder));
  }

  const Findings& found_;
  const ImportOptions& options_;
  std::shared_ptr<ImageSet> set_;
  Source source_;
  Account account_;
  Claims label_rows_;
  bool by_folders_ = false;
  bool confirmed_ = false;
  bool held_out_ = false;         // some images were for val or test, and had no labels
  std::set<std::string> sorted_;  // the roots that have class folders
  SplitCounts labelled_{};
  SplitCounts counts_{};
};

}  // namespace

Source import_image_set(const Found& found) { return ImageSetReader(found).read_folder(); }

std::optional<Source> import_image_table(const Found& found, const std::string& table) {
  return ImageSetReader(found).read_table(table);
}

}  // namespace convoy
