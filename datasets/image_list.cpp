#include "datasets/image_list.h"

#include <algorithm>

#include "base/text.h"
#include "datasets/spaced_names.h"

namespace convoy {
namespace {

constexpr std::size_t kTrialRows = 400;
constexpr std::size_t kMostPathColumns = 256;  // that are tried

Side side_of_title(const std::string& title) {
  const std::set<SplitName> splits = splits_in(title);
  if (is_titled_as_splits(title) || splits.empty() ||
      (splits.size() > 1 && splits.contains(SplitName::test))) {
    return Side::unsaid;
  }
  return side_of(*splits.begin());
}

Clues clues_for(const Sheet& sheet, Side side, const Homes& homes) {
  Clues clues{folder_of(sheet.path), homes.without_labels};
  if (side < Side::none) {
    clues.split = split_of(side);
    clues.homes = homes.of_split[static_cast<int>(side)];
  }
  return clues;
}

// Finds the column of paths and the header.
class ListReader {
 public:
  ListReader(const Sheet& sheet, ImageFinder& finder, Clues clues, const ImportOptions& options)
      : sheet_(sheet),
        table_(*sheet.table),
        finder_(finder),
        clues_(std::move(clues)),
        options_(options),
        trial_(spread_rows(table_.size(), kTrialRows)),
        header_(table_.headings) {
    for (const std::size_t row : trial_) {
      width_ = std::max(width_, table_.width(row));
    }
  }

  // The column that names the most different files. Row numbers may name some too.
  bool find_paths() {
    std::size_t most = 0;
    std::vector<std::size_t> scores;
    for (std::size_t column = 0; column < std::min(width_, kMostPathColumns); ++column) {
      if (const std::size_t score = scores.emplace_back(score_of(column)); score > most) {
        most = score;
        paths_ = column;
      }
    }
    for (std::size_t column = 0; column < scores.size() && most > 0; ++column) {
      if (column != paths_ && 10 * scores[column] >= 9 * most) {
        require_no_rival(column);
      }
    }
    return most > 0;
  }

  ImageList read() {
    const auto rows = std::make_shared<std::vector<std::uint32_t>>();
    for (std::size_t row = header_.empty() ? find_header() : 0; row < table_.size(); ++row) {
      if (!is_remark(row)) {
        rows->push_back(static_cast<std::uint32_t>(row));
      }
    }
    ImageList list{.sheet = sheet_,
                   .rows = rows,
                   .columns = {rows->size(), !header_.empty(), {}, options_.task}};
    header_.resize(std::max(header_.size(), width_));
    for (std::size_t index = 0; index < header_.size(); ++index) {
      const auto at = [table = sheet_.table, rows, index](std::size_t row) {
        return table->cell((*rows)[row], index);
      };
      const Column column{header_[index], std::to_string(index + 1), at, sheet_.name};
      (index == paths_ ? list.paths : list.columns.all.emplace_back()) = column;
    }
    return list;
  }

 private:
  std::size_t score_of(std::size_t column) {
    const std::string key = lower_case(options_.image_key);
    const std::string heading = column < header_.size() ? header_[column] : "";
    bool chosen = key.empty() || key == std::to_string(column + 1) || key == lower_case(heading);
    const bool by_position = parse_number<std::size_t>(key).value_or(width_ + 1) <= width_;
    bool headed = heads_paths(heading);
    bool masks = has_word(heading, {"mask", "masks"});
    std::set<ImageId> images;
    std::size_t named = 0;  // cells that are, or look like, an image's name
    std::size_t numbers = 0;
    for (const std::size_t row : trial_) {
      const std::string_view cell = table_.cell(row, column);
      const ImageId image = finder_.find(cell, clues_).image;
      images.insert(image);
      named += image != kNoImage || has_picture_extension(cell) ? 1 : 0;
      numbers += image != kNoImage && parse_number<int>(cell) ? 1 : 0;
      headed = headed || (image == kNoImage && row < kTrialRows / 20 && heads_paths(cell));
      masks = masks || (image == kNoImage && row == 0 && has_word(cell, {"mask", "masks"}) &&
                        !has_picture_extension(cell));
      chosen = chosen || (!by_position && lower_case(std::string(cell)) == key);
    }
    images.erase(kNoImage);
    // Prose may mention a file, and any table may count its rows.
    const bool by_chance =
        !headed && key.empty() &&
        (2 * named < trial_.size() || (numbers == named && 4 * table_.size() < finder_.size() &&
                                       splits_in(sheet_.title()).empty()));
    return chosen && !by_chance && !(masks && key.empty()) ? images.size() * (headed         ? 4
                                                                              : numbers == 0 ? 2
                                                                                             : 1)
                                                           : 0;
  }

  // Where files are numbered, so may be the rows, and only a heading could tell those apart.
  void require_no_rival(std::size_t other) {
    constexpr std::ptrdiff_t kFewRows = 8;
    const auto differs = [&](std::size_t row) {
      const auto own = parse_number<int>(table_.cell(row, paths_));
      const auto rival = parse_number<int>(table_.cell(row, other));
      return own && rival && own != rival;
    };
    const auto is_index = [&](std::size_t column) {
      const std::string_view heading =
          column < header_.size() ? header_[column] : table_.cell(0, column);
      return is_among(heading, {"", "unnamed0", "index", "idx"});
    };
    if ((is_index(paths_) || is_index(other)) &&
        std::ranges::count_if(trial_, differs) >= kFewRows) {
      const auto choosing = [](std::size_t column) {
        return Choice{fmt::format("column {} names them", column + 1),
                      {{"image-key", std::to_string(column + 1)}}};
      };
      throw Ambiguity({choosing(std::max(paths_, other)), choosing(std::min(paths_, other))},
                      "the numbers in columns {} and {} of {} could both name the images",
                      std::min(paths_, other) + 1, std::max(paths_, other) + 1, sheet_.name);
    }
  }

  bool is_data(std::size_t row) {
    const std::string_view cell = table_.cell(row, paths_);
    return has_picture_extension(cell) || finder_.find(cell, clues_).image != kNoImage;
  }

  // Titles and notes may stand above it. A row that names a missing image is neither. Returns the
  // row after it.
  std::size_t find_header() {
    std::size_t data = 0;
    while (!is_data(data)) {
      ++data;
    }
    const auto has_headings = [&](std::size_t row) {
      bool found = heads_paths(table_.cell(row, paths_));
      for (std::size_t column = 0; column < table_.width(row); ++column) {
        found = found || rank_as_label(table_.cell(row, column)) == 2;
      }
      return found && table_.width(row) >= std::min<std::size_t>(table_.width(data), 2);
    };
    std::size_t row = 0;
    while (row < data && !has_headings(row)) {
      ++row;
    }
    if (row == data) {
      for (row = 0; row < data && table_.width(row) < table_.width(data);) {
        ++row;
      }
    }
    // R writes no heading over the rows' names.
    if (const std::size_t above = data - 1;
        data > 0 && row >= above && paths_ == 0 && table_.width(above) + 1 == table_.width(data) &&
        !heads_paths(table_.cell(above, 0)) &&
        (table_.width(above) > 1 || rank_as_label(table_.cell(above, 0)) > 0)) {
      row = above;
      header_.emplace_back();
    }
    for (std::size_t column = 0; row < data && column < table_.width(row); ++column) {
      header_.emplace_back(table_.cell(row, column));
    }
    return row < data ? row + 1 : data;
  }

  // A note, a total, or the header again.
  bool is_remark(std::size_t row) {
    const std::string_view cell = table_.cell(row, paths_);
    const std::string_view first = table_.cell(row, 0);
    const bool odd = (table_.width(row) == 1 && width_ > 1) ||
                     (paths_ < header_.size() && cell == header_[paths_]) ||
                     (first.size() <= 6 && is_among(first, {"total", "sum", "count"}));
    return odd && !is_data(row);
  }

  const Sheet& sheet_;
  const Table& table_;
  ImageFinder& finder_;
  Clues clues_;
  const ImportOptions& options_;
  std::vector<std::size_t> trial_;
  std::vector<std::string> header_;
  std::size_t width_ = 0;
  std::size_t paths_ = 0;
};

[[noreturn]] void refuse_rivals(const ImageList& list, std::size_t row, const std::string& a,
                                const std::string& b) {
  const auto ignoring = [](const std::string& kept, const std::string& other) {
    const auto fork = std::ranges::mismatch(kept, other).in2 - other.begin();
    const std::size_t slash = other.find('/', fork);
    return Choice{
        "it is " + kept,
        {{"ignore", slash != std::string::npos            ? pattern_for(other.substr(0, slash))
                    : folder_of(kept) == folder_of(other) ? "*" + Path(other).extension().string()
                                                          : pattern_for(other)}}};
  };
  throw Ambiguity({ignoring(a, b), ignoring(b, a)}, "{} names {}, which is both {} and {}",
                  list.where(row), printable(list.paths.at(row)), printable(a), printable(b));
}

}  // namespace

std::string Sheet::title() const {
  return base_name(path.empty() ? name : path) + " " + table->part;
}

bool is_titled_as_splits(const std::string& title) {
  return has_word(title, {"partition", "partitions"}) ||
         (has_word(title, {"split", "splits"}) && splits_in(title).size() != 1);
}

std::string ImageList::where(std::size_t row) const {
  return fmt::format("{} {} of {}", sheet.table->delimiter != 0 ? "line" : "record",
                     sheet.table->line((*rows)[row]), sheet.name);
}

std::optional<ImageList> ImageList::of(Sheet sheet, ImageFinder& finder, const Homes& homes,
                                       const ImportOptions& options, Source& source) {
  Side named = side_given(Path(sheet.path).stem().string(), options, source);
  named = named != Side::unsaid ? named : side_of(plain_split(sheet.table->part));
  named = named != Side::unsaid ? named : side_of_title(sheet.title());
  const Clues clues = clues_for(sheet, named, homes);
  if (sheet.table->delimiter == ' ') {
    const auto is_image = [&](std::string_view name) {
      return finder.find(name, clues).image != kNoImage;
    };
    if (std::optional<Table> mended = with_spaced_names(*sheet.table, is_image)) {
      sheet.table = std::make_shared<Table>(std::move(*mended));
    }
  }
  ListReader reader(sheet, finder, clues, options);
  if (!reader.find_paths()) {
    return std::nullopt;
  }
  source.used.insert("image-key");
  ImageList list = reader.read();
  list.named = named;
  if (std::vector<Column>& all = list.columns.all;
      all.size() == 1 && all.front().heading.empty() && is_titled_as_splits(sheet.title())) {
    all.front().heading = "split";
  }
  return list;
}

void ImageList::resolve(ImageFinder& finder, const Homes& homes, const ImportOptions& options,
                        Source& source) {
  constexpr std::size_t kMostClues = 8;
  groups = take_group_column(columns, options, source);
  split = take_split_column(columns, options, source);
  std::map<Side, Clues> clues;
  std::map<Side, std::optional<SplitName>> settled;  // the folders' split that rivals went to
  images.resize(size());
  for (std::size_t row = 0; row < size(); ++row, options.tick()) {
    const Side side = side_at(row);
    Clues& own = clues.contains(side) ? clues[side] : clues[side] = clues_for(sheet, side, homes);
    own.cells.clear();
    for (const Column& column :
         std::span(columns.all).first(std::min(columns.all.size(), kMostClues))) {
      own.cells.push_back(column.at(row));
    }
    const Match match = finder.find(paths.at(row), own);
    if (match.rival != kNoImage) {
      refuse_rivals(*this, row, finder.path(match.image), finder.path(match.rival));
    }
    images[row] = match.image;
    if (match.by_split && !settled.contains(side)) {
      settled[side] = split_in(folder_of(finder.path(match.image)));
    }
  }
  // Where splits number their images alike, one that a split lacks is not the other's.
  for (std::size_t row = 0; row < size() && !settled.empty(); ++row) {
    const auto home = settled.find(side_at(row));
    if (home != settled.end() && images[row] != kNoImage &&
        paths.at(row).find('/') == std::string_view::npos &&
        split_in(folder_of(finder.path(images[row]))) != home->second) {
      images[row] = kNoImage;
    }
  }
}

}  // namespace convoy
