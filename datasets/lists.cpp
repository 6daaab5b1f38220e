#include "datasets/lists.h"

#include <algorithm>
#include <unordered_set>

#include "base/text.h"
#include "datasets/group_rows.h"
#include "datasets/joins.h"
#include "datasets/tables/class_names.h"
#include "datasets/tables/table_file.h"

namespace convoy {
namespace {

constexpr std::ptrdiff_t kFewNamesakes = 2;  // such as train.txt beside a plot, train.png

class ListCollector {
 public:
  ListCollector(ImageFinder& finder, const Homes& homes, const ImportOptions& options,
                Source& source)
      : finder_(finder),
        homes_(homes),
        options_(options),
        source_(source),
        groups_(finder.surveyed()) {}

  void add(const Blob& file, const std::string& path, std::vector<Table> tables) {
    for (Table& table : tables) {
      Sheet sheet{path,
                  file.name() + (table.part.empty() ? "" : " (" + printable(table.part) + ")"),
                  std::make_shared<Table>(std::move(table))};
      std::optional<ImageList> list = list_in(file, sheet);
      if (list && !only_numbers_classes(*list)) {
        lists.push_back(std::move(*list));
      } else {
        spare.push_back(std::move(sheet));
      }
    }
  }

  // Returns the files of the sheets that were joined.
  std::vector<std::string> finish() {
    std::vector<std::string> joined;
    for (std::size_t i = lists.size(); i-- > 0;) {
      if (has_anothers_keys(lists[i])) {
        spare.push_back(lists[i].sheet);
        lists.erase(lists.begin() + static_cast<std::ptrdiff_t>(i));
      }
    }
    std::erase_if(spare, [&](const Sheet& sheet) {
      const std::size_t before = joined.size();
      for (ImageList& list : lists) {
        if (join_into(list, sheet)) {
          joined.push_back(sheet.path);
        }
      }
      return joined.size() > before;
    });
    std::ranges::stable_sort(lists, {}, [](const ImageList& list) {
      return list.named == Side::unsaid ? Side::train : list.named;
    });
    for (ImageList& list : lists) {
      list.resolve(finder_, homes_, options_, source_);
    }
    return joined;
  }

  Lists lists;
  std::vector<Sheet> spare;

 private:
  std::optional<ImageList> list_in(const Blob& file, const Sheet& sheet) {
    const auto with = [&](Table table) {
      return ImageList::of({sheet.path, sheet.name, std::make_shared<Table>(std::move(table))},
                           finder_, homes_, options_, source_);
    };
    std::optional<ImageList> list = ImageList::of(sheet, finder_, homes_, options_, source_);
    // What looks like a delimiter may be a part of the names.
    const Table& table = *sheet.table;
    if (!list && table.delimiter != 0 && table.delimiter != ' ' &&
        !has_word(sheet.title(), {"csv", "tsv"})) {
      list = with(reread_at_spaces(file, options_.encoding));
    }
    if (std::optional<Table> expanded =
            list ? std::nullopt : groups_.by_image(sheet, options_.group_key)) {
      list = with(std::move(*expanded));
    }
    return list;
  }

  // Where one table numbers the images, another's 7 is that number, and not 7.png.
  bool has_anothers_keys(const ImageList& list) const {
    const auto has_numbers = [](const ImageList& own) {
      return own.size() > 0 && parse_number<int>(own.paths.at(0)).has_value();
    };
    const auto gives_the_keys = [&](const ImageList& other) {
      if (has_numbers(other) || other.columns.all.empty() ||
          other.columns.all.front().number != "1") {
        return false;
      }
      std::unordered_set<std::string_view> keys;
      for (std::size_t row = 0; row < other.size(); ++row) {
        keys.insert(other.columns.all.front().at(row));
      }
      return keys.size() == other.size() &&
             std::ranges::all_of(spread_rows(list.size(), 1000), [&](std::size_t row) {
               return keys.contains(list.paths.at(row));
             });
    };
    return has_numbers(list) && std::ranges::any_of(lists, gives_the_keys);
  }

  // "1 cat" and "2 dog" say nothing of 1.png and 2.png.
  bool only_numbers_classes(const ImageList& list) const {
    if (list.columns.all.empty() || 2 * list.size() >= finder_.size() ||
        list.named != Side::unsaid) {
      return false;
    }
    std::set<std::string_view> names;
    for (std::size_t row = 0; row < list.size(); ++row) {
      if (!parse_number<int>(list.paths.at(row)) ||
          !names.insert(list.columns.all.front().at(row)).second) {
        return false;
      }
    }
    return true;
  }

  ImageFinder& finder_;
  const Homes& homes_;
  const ImportOptions& options_;
  Source& source_;
  GroupFinder groups_;
};

// Captions and boxes often come as a file for each image.
std::vector<std::string> tables_to_read(const Findings& found, ImageFinder& finder,
                                        Account& account, Source& source) {
  const std::span all = found.survey.files(FileKind::table);
  const std::vector<std::string>& chosen = found.options.tables;
  std::vector<std::string> paths;
  std::vector<std::string> namesakes;
  for (const std::string& path : all) {
    if (!chosen.empty() && !matches_any(chosen, path)) {
      continue;
    }
    if (!chosen.empty()) {
      source.used.insert("tables");
    }
    if (std::ssize(all) > kFewNamesakes && finder.has_namesake(path)) {
      namesakes.push_back(path);
    } else if (!chosen.empty() || !has_word(base_name(path), {"submission", "readme", "license",
                                                              "predictions", "preds"})) {
      paths.push_back(path);
    }
  }
  if (std::ssize(namesakes) <= kFewNamesakes) {
    paths.insert(paths.end(), namesakes.begin(), namesakes.end());
  } else {
    std::ranges::for_each(namesakes,
                          [&](const std::string& path) { account.describe(path, 0, ""); });
  }
  return paths;
}

// A list of train and val together says nothing beside one of train alone.
void drop_unions(Lists& lists) {
  const auto is_union = [](const ImageList& list) {
    const std::string title = list.sheet.title();
    return list.named == Side::train &&
           (has_word(title, {"trainval"}) || splits_in(title).size() > 1);
  };
  const bool has_val = std::ranges::count(lists, Side::val, &ImageList::named) > 0;
  for (ImageList& list : lists) {
    if (has_val && is_union(list)) {
      list.named = Side::unsaid;
    }
  }
}

}  // namespace

Lists read_lists(const Findings& found, ImageFinder& finder, const Homes& homes, Account& account,
                 Source& source) {
  const ImportOptions& options = found.options;
  ListCollector collector(finder, homes, options, source);
  for (const std::string& path : tables_to_read(found, finder, account, source)) {
    const Blob file = found.tree.blob(path);
    std::vector<Table> tables;
    try {
      tables = read_tables(file, options.encoding);
    } catch (const EncodingError& error) {
      ListCollector trial(finder, homes, options, source);
      trial.add(file, path, skim_tables(file));
      if (!trial.lists.empty()) {
        throw;
      }
      account.describe(path, -1, error.what());
    } catch (const Damage& damage) {
      account.describe(path, -1, damage.what());
    } catch (const InputError&) {
      if (options.format != SourceFormat::folder) {
        throw;
      }
    }
    collector.add(file, path, std::move(tables));
    options.tick();
  }
  for (const std::string& path : collector.finish()) {
    account.explain(path);
  }
  for (const ImageList& list : collector.lists) {
    account.explain(list.sheet.path);
  }
  for (const Sheet& sheet : collector.spare) {
    account.describe(sheet);
  }
  account.find_class_file(collector.spare);
  drop_unions(collector.lists);
  return std::move(collector.lists);
}

Lists read_named_lists(const Blob& file, const std::string& path, ImageFinder& finder,
                       const Homes& homes, const ImportOptions& options, Source& source) {
  ListCollector collector(finder, homes, options, source);
  try {
    collector.add(file, path, read_tables(file, options.encoding));
  } catch (const Damage& damage) {
    throw InputError("{} cannot be read: {}; mend that, or save it again", file.name(),
                     damage.what());
  }
  collector.finish();
  for (const Sheet& sheet : collector.spare) {
    if (is_among(sheet.table->part, {"categories", "classes"})) {
      source.class_file = class_names_in(*sheet.table);
      source.class_file.file = sheet.name;
    }
  }
  return std::move(collector.lists);
}

}  // namespace convoy
