// A folder for each class, as torchvision's ImageFolder has them, perhaps within one for each
// split.
#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "datasets/importers.h"
#include "datasets/label_table.h"

namespace convoy {
namespace {

struct SplitFolder {
  std::string path;
  std::vector<std::string> classes;           // its folders, or else:
  std::map<std::string, std::string> labels;  // by image, from a table
};

class FolderImporter {
 public:
  explicit FolderImporter(Found found)
      : found_(std::move(found)), tree_(found_->tree), survey_(found_->survey) {}

  Source read() {
    const std::string top = find_top();
    std::map<SplitName, SplitFolder> splits = find_splits(top);
    if (splits.empty()) {
      if (const std::vector<std::string> tables = tables_instead_of_folders(top); !tables.empty()) {
        return import_tables(tree_, tables, found_->options);
      }
      splits[SplitName::train] = {top, folders_in(top)};
    }
    for (auto at = splits.begin(); at != splits.end();) {
      at = label(at->first, at->second) ? std::next(at) : splits.erase(at);
    }
    if (const SplitFolder& train = splits[SplitName::train]; train.labels.empty()) {
      source_.classes = train.classes;
      source_.numbers_are_indices = false;
    }
    note_what_is_left_out();
    source_.scan = [found = found_, splits](const Emit& emit) {
      for (const auto& [split, folder] : splits) {
        scan(found->tree, split, folder, emit);
      }
    };
    return source_;
  }

 private:
  std::vector<std::string> folders_in(const std::string& folder) const {
    return survey_.image_folders_in(tree_, folder);
  }
  bool has_folders(const std::string& folder) const { return !folders_in(folder).empty(); }

  // Goes down through folders that only wrap the dataset.
  std::string find_top() const {
    std::string top;
    for (;;) {
      const std::vector<std::string> inner = folders_in(top);
      if (inner.size() != 1 || !has_folders(below(top, inner[0])) ||
          found_->options.top_folders == ImportOptions::TopFolders::classes) {
        return top;
      }
      top = below(top, inner[0]);
    }
  }

  // Empty if the folders are classes. There is a class called train in many a dataset of vehicles.
  std::map<SplitName, SplitFolder> find_splits(const std::string& top) {
    using Top = ImportOptions::TopFolders;
    std::map<SplitName, SplitFolder> splits;
    std::vector<std::string> others;
    std::string twice;
    for (const std::string& name : folders_in(top)) {
      if (const std::optional<SplitName> split = split_in(name); !split) {
        others.push_back(name);
      } else if (!splits.try_emplace(*split, below(top, name)).second) {
        twice = name;
      }
    }
    const auto nests = [&](const std::string& name) { return has_folders(below(top, name)); };
    const bool train_nests =
        splits.contains(SplitName::train) && has_folders(splits[SplitName::train].path);
    const bool plainly = !splits.empty() && (others.empty() || (splits.size() > 1 && train_nests));
    const auto asked = found_->options.top_folders;
    if (asked == Top::classes ||
        (asked == Top::automatic && !plainly && !train_nests &&
         !(splits.size() > 0 && !others.empty() && std::ranges::all_of(others, nests)))) {
      return {};
    }
    if (asked == Top::automatic && !plainly) {
      throw InputError(
          "the folders in {}, such as {}, could be classes or splits; say which with "
          "--top-folders classes or splits",
          tree_.name(top), printable(others.front()));
    }
    if (!twice.empty() || !splits.contains(SplitName::train)) {
      throw InputError(
          "{} has {}; rename its folders to train, val and test, or pass --top-folders classes",
          tree_.name(top),
          twice.empty() ? "no train folder" : "two folders for the split of " + printable(twice));
    }
    if (!others.empty()) {
      source_.notes.push_back("left out the folder(s) that name no split: " +
                              printable(join(others, ", ")));
    }
    for (auto& [split, folder] : splits) {
      for (folder.classes = folders_in(folder.path);
           folder.classes.size() == 1 && only_wraps(folder);) {
        folder.path = below(folder.path, folder.classes[0]);
        folder.classes = folders_in(folder.path);
      }
    }
    return splits;
  }

  static bool only_wraps(const SplitFolder& folder) {
    return folder.classes[0] == base_name(folder.path) || lower_case(folder.classes[0]) == "images";
  }

  // The tables at or above `folder` that label images in it.
  std::map<std::string, std::vector<LabelRow>> tables_for(const std::string& folder,
                                                          bool from_own_folder) const {
    std::map<std::string, std::vector<LabelRow>> tables;
    FileFinder shared(tree_, folder);
    for (const std::string& table : survey_.files(FileKind::table)) {
      const bool above = below(folder, "").starts_with(below(folder_of(table), ""));
      if (above && lower_case(table).find("submission") == std::string::npos &&
          !lower_case(base_name(table)).starts_with("readme")) {
        FileFinder own(tree_, folder_of(table));
        FileFinder& finder = from_own_folder ? own : shared;
        try {
          tables[table] = read_label_table(tree_.blob(table), finder, found_->options);
        } catch (const EncodingError&) {
          if (may_name_images(tree_.blob(table), finder, found_->options)) {
            throw;
          }
        } catch (const Damage&) {  // NOLINT(bugprone-empty-catch): it is prose
        }
      }
    }
    std::erase_if(tables, [](const auto& entry) { return entry.second.empty(); });
    return tables;
  }

  std::vector<std::string> tables_instead_of_folders(const std::string& top) const {
    if (found_->options.format == SourceFormat::folder) {
      return {};
    }
    const bool flat = folders_in(top).size() <= 1;
    std::vector<std::string> names;
    for (const auto& [table, rows] : tables_for(top, true)) {
      std::map<std::string, std::string> labels;  // by folder
      const bool agrees = std::ranges::all_of(rows, [&](const LabelRow& row) {
        return row.path.empty() ||
               labels.try_emplace(folder_of(row.path), row.label).first->second == row.label;
      });
      if (!flat && !agrees) {
        throw InputError(
            "{} labels the images otherwise than their folders do; choose with --format "
            "table or --format folder",
            tree_.name(table));
      }
      if (flat) {
        names.push_back(table);
      }
    }
    return names;
  }

  // Returns whether the split's images have labels.
  bool label(SplitName split, SplitFolder& folder) {
    if (!folder.classes.empty()) {
      std::int64_t inside = 0;
      for (const std::string& name : folder.classes) {
        inside += survey_.images_below(below(folder.path, name));
      }
      if (const std::int64_t loose = survey_.images_below(folder.path) - inside; loose > 0) {
        source_.notes.push_back(
            fmt::format("left out {} image(s) in {} that are in no class's folder", loose,
                        tree_.name(folder.path)));
      }
      source_.expected += inside;
      return true;
    }
    for (const LabelRow& row : rows_for(folder.path)) {
      folder.labels[row.path] = row.label;
    }
    if (folder.labels.empty() && split == SplitName::test) {
      source_.notes.push_back(
          fmt::format("left out {}, whose images have no labels", tree_.name(folder.path)));
      return false;
    }
    if (folder.labels.empty()) {
      throw InputError(
          "the images in {} are in no class folders; sort them into some, or give a table of "
          "file names and classes with --labels, such as ImageNet's LOC_val_solution.csv (the "
          "devkit's numbers are in another order, and will not do)",
          tree_.name(folder.path));
    }
    source_.expected += survey_.images_below(folder.path);
    return true;
  }

  std::vector<LabelRow> rows_for(const std::string& folder) {
    if (const Path& given = found_->options.labels; !given.empty()) {
      FileFinder finder(tree_, folder);
      return read_label_table(Blob(given), finder, found_->options);
    }
    auto tables = tables_for(folder, false);
    if (tables.size() > 1) {
      throw InputError("both {} and {} label the images in {}; choose with --labels",
                       tree_.name(tables.begin()->first), tree_.name(tables.rbegin()->first),
                       tree_.name(folder));
    }
    if (tables.empty()) {
      return {};
    }
    source_.notes.push_back(fmt::format("the labels of {} are from {}", tree_.name(folder),
                                        tree_.name(tables.begin()->first)));
    return std::move(tables.begin()->second);
  }

  void note_what_is_left_out() {
    if (survey_.skipped > 0) {
      source_.notes.push_back(fmt::format("skipped {} file(s) or folder(s) that are no images",
                                          with_commas(survey_.skipped)));
    }
    for (const std::string& link : survey_.broken_links) {
      source_.notes.push_back(fmt::format(
          "skipped {}, which is no file, or leads outside or round in a circle", tree_.name(link)));
    }
  }

  static void scan(const Tree& tree, SplitName split, const SplitFolder& folder, const Emit& emit) {
    for (const std::string& name :
         folder.classes.empty() ? std::vector<std::string>{""} : folder.classes) {
      tree.walk(name.empty() ? folder.path : below(folder.path, name), [&](const std::string& inner,
                                                                           const Listing& listing) {
        for (const std::string& file : listing.files) {
          const std::string path = below(inner, file);
          if (!is_image_file(tree, path)) {
            continue;
          }
          const auto row = folder.labels.find(path);
          SourceSample sample{split, path.substr(below(folder.path, "").size()),
                              row != folder.labels.end() ? row->second : name, tree.blob(path)};
          if (sample.label.empty()) {
            sample.content = Fault{"the table gives it no label"};
          }
          emit(std::move(sample));
        }
      });
    }
  }

  Found found_;
  const Tree& tree_;
  const Survey& survey_;
  Source source_{"an image folder"};
};

}  // namespace

Source import_image_folder(const Found& found) { return FolderImporter(found).read(); }

}  // namespace convoy
