#include "datasets/label_table.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "data/image/codec.h"
#include "datasets/csv.h"
#include "datasets/survey.h"

namespace convoy {
namespace {

constexpr std::uint64_t kLargestTable = std::uint64_t{1} << 30;
constexpr std::size_t kTrialRows = 200;
constexpr std::size_t kMostColumns = 256;

using Names = std::initializer_list<std::string_view>;

std::string squeezed(const std::string& name) { return join(words_of(name), ""); }

bool is_among(const std::string& cell, Names names) {
  return std::ranges::count(names, squeezed(cell)) > 0;
}

bool is_path_heading(const std::string& cell) {
  return is_among(
      cell, {"path", "paths", "file", "filename", "filenames", "filepath", "filepaths", "image",
             "images", "imagepath", "imageid", "imagename", "img", "imgpath", "id", "name"});
}

bool is_label_heading(const std::string& cell) {
  return is_among(cell, {"label", "labels", "class", "classname", "classid", "category", "target",
                         "y", "predictionstring", "noisylabels0"});
}

// A spreadsheet that has once seen an empty cell writes 3 as 3.0, or as 3,0.
std::string plain_label(const std::string& cell) {
  const std::size_t point = cell.find_last_not_of('0');
  const bool whole = point != std::string::npos && point + 1 < cell.size() &&
                     cell.size() - point <= 3 && (cell[point] == '.' || cell[point] == ',') &&
                     parse_number<std::int64_t>(cell.substr(0, point));
  return whole ? cell.substr(0, point) : cell;
}

class TableReader {
 public:
  TableReader(std::string name, std::string_view text, FileFinder& finder,
              const ImportOptions& options)
      : name_(std::move(name)), finder_(finder), options_(options), rows_(parse_csv(text)) {}

  bool names_images() {
    return lists_files() || std::ranges::any_of(trial(), [](const CsvRow& row) {
             return row.cells.size() > 1 && std::ranges::any_of(row.cells, has_image_extension);
           });
  }

  std::vector<LabelRow> read() {
    if (!lists_files()) {
      return {};
    }
    find_header();
    const std::optional<std::size_t> split = find_split_column();
    const std::size_t label = find_label_column(split);
    const bool boxes =
        squeezed(header_.cell(label)) == "predictionstring";  // a class, then its boxes
    std::vector<LabelRow> rows;
    for (const CsvRow& row : rows_) {
      LabelRow own{fmt::format("line {} of {}", row.line, name_), row.cell(paths_),
                   finder_.find(row.cell(paths_)),
                   plain_label(row.cell(label).substr(
                       0, boxes ? row.cell(label).find(' ') : std::string::npos))};
      const bool remark = own.path.empty() && !has_image_extension(own.cell) &&
                          (own.label.empty() || row.cells == header_.cells ||
                           is_among(row.cell(0), {"total", "sum", "count"}));
      if (remark) {
        continue;
      }
      own.split = split ? split_of(row.cell(*split), *split) : own.split;
      if (split && !own.split) {
        throw InputError("{} has the split '{}'; make it train, val or test", own.where,
                         printable(row.cell(*split)));
      }
      rows.push_back(std::move(own));
    }
    return rows;
  }

 private:
  std::span<const CsvRow> trial() const {
    return std::span(rows_).first(std::min(rows_.size(), kTrialRows));
  }

  std::size_t width() const {
    std::size_t most = 0;
    for (const CsvRow& row : trial()) {
      most = std::max(most, row.cells.size());
    }
    return std::min(most, kMostColumns);
  }

  bool lists_files() {
    if (find_paths()) {
      return true;
    }
    finder_.search_by_name(options_.encoding);
    return find_paths();
  }

  // The column that names the most different files. Row numbers may name some too.
  bool find_paths() {
    std::size_t most = 0;
    for (std::size_t column = 0; column < width(); ++column) {
      std::set<std::string> files;
      bool headed = false;
      bool chosen = options_.image_key.empty() || options_.image_key == std::to_string(column + 1);
      for (const CsvRow& row : trial()) {
        const std::string path = finder_.find(row.cell(column));
        if (has_image_extension(path) ||
            (!path.empty() && base_name(path).find('.') == std::string::npos)) {
          files.insert(path);
        }
        headed =
            headed || is_path_heading(row.cell(column)) || has_image_extension(row.cell(column));
        chosen = chosen || lower_case(row.cell(column)) == lower_case(options_.image_key);
      }
      if (const std::size_t score = files.size() * (headed ? 2 : 1); chosen && score > most) {
        most = score;
        paths_ = column;
      }
    }
    return most > 0 && width() > 1;
  }

  // Titles and notes may stand above it. A row that names a missing image is neither.
  void find_header() {
    const auto is_data = [&](const CsvRow& row) {
      return has_image_extension(row.cell(paths_)) || !finder_.find(row.cell(paths_)).empty();
    };
    const auto data = std::ranges::find_if(rows_, is_data);
    auto header = std::find_if(rows_.begin(), data, [&](const CsvRow& row) {
      return row.cells.size() > 1 && (is_path_heading(row.cell(paths_)) ||
                                      std::ranges::any_of(row.cells, is_label_heading));
    });
    if (header == data) {
      header = std::find_if(rows_.begin(), data, [&](const CsvRow& row) {
        return row.cells.size() >= data->cells.size();
      });
    }
    if (header != data) {
      header_ = *header++;
    }
    rows_.erase(rows_.begin(), header);
  }

  std::optional<SplitName> split_of(const std::string& cell, std::size_t column) const {
    if (squeezed(header_.cell(column)) == "isvalid") {
      return is_among(cell, {"true", "1", "yes"}) ? SplitName::val : SplitName::train;
    }
    return words_of(cell).size() == 1 ? split_in(cell) : std::nullopt;
  }

  std::optional<std::size_t> find_split_column() const {
    for (std::size_t column = 0; column < width() && width() > 2; ++column) {
      const auto names_split = [&](const CsvRow& row) {
        return split_of(row.cell(column), column).has_value();
      };
      if (column != paths_ && !is_label_heading(header_.cell(column)) &&
          (is_among(header_.cell(column), {"split", "subset"}) ||
           2 * std::ranges::count_if(trial(), names_split) > std::ssize(trial()) + 1 ||
           std::ranges::all_of(trial(), names_split))) {
        return column;
      }
    }
    return std::nullopt;
  }

  std::size_t find_label_column(std::optional<std::size_t> split) const {
    const std::string& key = options_.label_key;
    std::vector<std::size_t> columns;
    std::vector<std::string> names;
    for (std::size_t column = 0; column < width(); ++column) {
      const std::string& heading = header_.cell(column);
      const bool empty =
          std::ranges::all_of(trial(), [&](const CsvRow& row) { return row.cell(column).empty(); });
      const bool numbers_rows = column == 0 && !header_.cells.empty() &&
                                is_among(heading, {"", "unnamed0", "index", "id", "no"});
      if (!key.empty() &&
          (lower_case(heading) == lower_case(key) || key == std::to_string(column + 1))) {
        return column;
      }
      if (column != paths_ && column != split && !empty && !numbers_rows) {
        columns.push_back(column);
        names.push_back(heading.empty() ? std::to_string(column + 1) : printable(heading));
      }
    }
    const auto is_headed = [&](std::size_t column) {
      return is_label_heading(header_.cell(column));
    };
    if (key.empty() && std::ranges::count_if(columns, is_headed) == 1) {
      return *std::ranges::find_if(columns, is_headed);
    }
    // Tiny ImageNet has no header, and a box after the label.
    const bool boxed = header_.cells.empty() && paths_ == 0 && columns.size() == 5;
    if (key.empty() && (columns.size() == 1 || boxed)) {
      return columns.front();
    }
    if (columns.empty()) {
      throw InputError("{} has no column with labels in it; fill in each image's class", name_);
    }
    throw InputError(
        "cannot tell which column of {} holds the labels, among {}; name it with --label-key",
        name_, join(names, ", "));
  }

  std::string name_;
  FileFinder& finder_;
  const ImportOptions& options_;
  std::vector<CsvRow> rows_;
  CsvRow header_;
  std::size_t paths_ = 0;
};

void require_one_label_each(const std::vector<LabelRow>& rows) {
  std::map<std::string, const LabelRow*> by_path;
  std::map<std::string, const LabelRow*> by_label;
  for (const LabelRow& row : rows) {
    const LabelRow& twin = *by_path.try_emplace(row.path, &row).first->second;
    if (!row.path.empty() && twin.label != row.label) {
      throw InputError("{} and {} give {} different labels; keep one", twin.where, row.where,
                       printable(row.cell));
    }
    // Single letters in both cases are the classes of a character set.
    const LabelRow& other = *by_label.try_emplace(lower_case(row.label), &row).first->second;
    if (other.label != row.label && row.label.size() > 1) {
      throw InputError(
          "{} has the label '{}' and {} has '{}'; spell them alike, or make them differ by more "
          "than case",
          other.where, printable(other.label), row.where, printable(row.label));
    }
  }
}

}  // namespace

std::vector<LabelRow> read_label_table(const Blob& table, FileFinder& finder,
                                       const ImportOptions& options) {
  const std::string text =
      decode_text(as_text(table.read_all(kLargestTable)), table.name(), options.encoding);
  std::vector<LabelRow> rows = TableReader(table.name(), text, finder, options).read();
  require_one_label_each(rows);
  return rows;
}

bool may_name_images(const Blob& file, FileFinder& finder, const ImportOptions& options) {
  Bytes bytes = file.read_all(kLargestTable);
  std::erase(bytes, 0);
  try {
    return TableReader(file.name(), as_text(bytes), finder, options).names_images();
  } catch (const Damage&) {
    return false;
  }
}

}  // namespace convoy
