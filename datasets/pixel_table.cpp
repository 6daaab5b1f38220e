// Tables that hold the pixels themselves: in a column each, or all in one cell.
#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "datasets/account.h"
#include "datasets/array_images.h"
#include "datasets/tables/table_file.h"

namespace convoy {
namespace {

constexpr std::size_t kFewestPixels = 16;
constexpr std::string_view kBetweenPixels = " ,|[]\n";

bool is_pixel(std::string_view cell) { return parse_number<double>(cell).has_value(); }

// A glance, which spares reading a long list of files twice.
bool may_hold_pixels(const Blob& file) {
  const Bytes head = file.head(1 << 20);
  std::size_t run = 0;
  for (const std::string& word : split(as_text(head), " ,;|[]\t\"")) {
    run = is_pixel(word) ? run + 1 : 0;
    if (run + 2 >= kFewestPixels) {
      return true;
    }
  }
  return false;
}

struct PixelTable {
  // Nothing unless it has pixels.
  static std::optional<PixelTable> of(const Sheet& sheet, const ImportOptions& options);

  std::vector<double> values_in(std::size_t row) const {
    std::vector<double> values;
    const auto add = [&](std::string_view cell) {
      values.push_back(parse_number<double>(cell).value_or(NAN));
    };
    if (pixels.size() == 1) {
      std::ranges::for_each(split(pixels.front().at(row), kBetweenPixels), add);
    } else {
      std::ranges::for_each(pixels, [&](const Column& column) { add(column.at(row)); });
    }
    return values;
  }

  Sheet sheet;
  std::size_t first_row = 0;
  std::vector<Column> pixels;
  Columns others;
  Side side = Side::unsaid;
  std::optional<SplitColumn> split_column;
  std::optional<Column> groups;
  LabelColumns labels;
  ArrayLayout layout;
};

// pandas heads unnamed columns 0, 1, 2 and so on.
bool is_header(const Table& table, std::size_t row) {
  bool counts = true;
  bool has_words = false;
  const std::size_t width = table.width(row);
  for (std::size_t column = 0; column < width; ++column) {
    const std::string_view cell = table.cell(row, column);
    has_words = has_words || (!is_pixel(cell) && is_pixel(table.cell(row + 1, column))) ||
                has_word(cell, {"pixels"});
    counts = counts &&
             (column < 2 || parse_number<int>(cell) ==
                                parse_number<int>(table.cell(row, column - 1)).value_or(-2) + 1);
  }
  return has_words || (counts && width >= kFewestPixels);
}

// Below any titles.
std::size_t first_full_row(const Table& table) {
  std::size_t row = 0;
  while (row + 2 < table.size() && 2 * table.width(row) <= table.width(table.size() - 1)) {
    ++row;
  }
  return row;
}

bool is_constant(const Column& column, std::size_t rows) {
  return std::ranges::all_of(spread_rows(rows, 2000),
                             [&](std::size_t row) { return column.at(row) == column.at(0); });
}

// Without headings, the label is the first or the last of the numbers.
void part_with_label(PixelTable& table, const ImportOptions& options) {
  std::vector<Column>& pixels = table.pixels;
  auto label = std::ranges::find_if(pixels, [&](const Column& column) {
    return !options.label_key.empty() && options.label_key == column.number;
  });
  const auto side = static_cast<std::size_t>(std::llround(std::sqrt(pixels.size())));
  if (label == pixels.end() && (!table.others.all.empty() || side * side == pixels.size())) {
    return;
  }
  if (label == pixels.end()) {
    const bool first_is_blank = is_constant(pixels.front(), table.others.rows);
    if (first_is_blank == is_constant(pixels.back(), table.others.rows)) {
      throw Ambiguity({{"the first", {{"label-key", pixels.front().number}}},
                       {"the last", {{"label-key", pixels.back().number}}}},
                      "cannot tell which column of {} holds the labels, and not pixels",
                      table.sheet.name);
    }
    label = first_is_blank ? pixels.end() - 1 : pixels.begin();
  }
  table.others.all.push_back(*label);
  table.others.all.back().heading = "label";
  pixels.erase(label);
}

std::optional<PixelTable> PixelTable::of(const Sheet& sheet, const ImportOptions& options) {
  const Table& table = *sheet.table;
  if (table.size() < 2) {
    return std::nullopt;
  }
  const std::size_t top = first_full_row(table);
  PixelTable found{sheet, top + (table.headings.empty() && is_header(table, top) ? 1 : 0)};
  const std::size_t first = found.first_row;
  found.others = {table.size() - first, first > top || !table.headings.empty(), {}, options.task};
  // Pixels' headings are alike but for their numbers: pixel0, or 1x1.
  std::map<std::string, std::vector<Column>> alike;
  std::set<std::string_view> levels;
  for (std::size_t index = 0; index < std::max(table.width(top), table.headings.size()); ++index) {
    const std::string heading = first > top ? std::string(table.cell(top, index))
                                : index < table.headings.size() ? table.headings[index]
                                                                : "";
    const auto at = [own = sheet.table, first, index](std::size_t row) {
      return own->cell(first + row, index);
    };
    const Column column{heading, std::to_string(index + 1), at, sheet.name};
    const std::vector<std::string> words = split(at(0), kBetweenPixels);
    if (words.size() >= kFewestPixels && std::ranges::all_of(words, is_pixel) &&
        found.pixels.empty()) {
      found.pixels = {column};
    } else if (is_pixel(at(0)) && (!found.others.has_header || !heading.empty())) {
      alike[join(split(heading, "0123456789"), "")].push_back(column);
      levels.insert({at(0), at(found.others.rows - 1)});
    } else {
      found.others.all.push_back(column);
    }
  }
  const bool names_files = std::ranges::any_of(
      found.others.all, [](const Column& column) { return has_picture_extension(column.at(0)); });
  for (auto& [letters, columns] : alike) {
    const bool said = has_word(letters, {"pixel", "pix", "px"});
    if (found.pixels.empty() && columns.size() >= kFewestPixels &&
        (said || (levels.size() > 2 && !names_files && letters.size() <= 1))) {
      found.pixels = std::move(columns);
    } else {
      found.others.all.insert(found.others.all.end(), columns.begin(), columns.end());
    }
  }
  if (found.pixels.empty() || (found.pixels.size() == 1 && names_files)) {
    return std::nullopt;
  }
  if (found.pixels.size() > 1) {
    part_with_label(found, options);
  }
  return found;
}

void scan_table(const PixelTable& table, bool reads, const Emit& emit) {
  for (std::size_t row = 0; row < table.others.rows; ++row) {
    const Side side = table.split_column ? table.split_column->at(row) : table.side;
    if (side == Side::none) {
      continue;
    }
    SourceSample sample{split_of(side), "", table.labels.at(row), Bytes(),
                        table.groups ? plain_label(table.groups->at(row)) : ""};
    const bool is_loose = lacks_group(sample, table.groups.has_value());
    const std::vector<double> values = reads ? table.values_in(row) : std::vector<double>();
    const bool fits = std::ssize(values) == table.layout.image.elements() &&
                      std::ranges::none_of(values, [](double value) { return std::isnan(value); });
    if (sample.label.empty() || is_loose || (reads && !fits)) {
      sample.name = fmt::format("line {} of {}", table.sheet.table->line(table.first_row + row),
                                table.sheet.name);
      sample.content = Fault{sample.label.empty() ? "it has no label"
                             : is_loose           ? kNoGroup
                                                  : "it lacks a number for some pixel"};
    } else if (reads) {
      sample.content = table.layout.image_of(values, DType::f32, false);
    }
    emit(std::move(sample));
  }
}

std::vector<PixelTable> read_pixel_tables(const Findings& found,
                                          std::span<const std::string> paths) {
  const ImportOptions& options = found.options;
  std::vector<PixelTable> tables;
  for (const std::string& path : paths) {
    const Blob file = found.tree.blob(path);
    if ((!options.tables.empty() && !matches_any(options.tables, path)) || !may_hold_pixels(file)) {
      continue;
    }
    try {
      for (Table& table : read_tables(file, options.encoding)) {
        const Sheet sheet{path, file.name(), std::make_shared<Table>(std::move(table))};
        if (std::optional<PixelTable> pixels = PixelTable::of(sheet, options)) {
          tables.push_back(std::move(*pixels));
        }
      }
    } catch (const Damage& damage) {
      throw InputError("{} cannot be read: {}; mend that, or save it again", file.name(),
                       damage.what());
    }
  }
  return tables;
}

}  // namespace

std::optional<Source> import_pixel_tables(const Found& found, std::span<const std::string> paths) {
  const ImportOptions& options = found->options;
  const auto tables = std::make_shared<std::vector<PixelTable>>(read_pixel_tables(*found, paths));
  if (tables->empty()) {
    return std::nullopt;
  }
  Source source{.kind = "a table of pixels", .has_files = false, .used = {"tables", "encoding"}};
  Account account(*found, source);
  std::vector<std::string> titles;
  std::ranges::transform(*tables, std::back_inserter(titles),
                         [](const PixelTable& table) { return table.sheet.title(); });
  const std::vector<Side> sides =
      titles.size() > 1 ? sides_of_parts(titles, options, source) : std::vector{Side::train};
  for (std::size_t i = 0; i < tables->size(); ++i) {
    PixelTable& table = (*tables)[i];
    account.explain(table.sheet.path);
    table.side = sides[i];
    table.groups = take_group_column(table.others, options, source);
    table.split_column = take_split_column(table.others, options, source);
    table.labels = find_labels(table.others, options, source);
    const auto rows = static_cast<std::int64_t>(table.others.rows);
    if (table.labels.trust < LabelColumns::Trust::only_candidate && table.side == Side::test) {
      account.leave_out(rows, "row(s) of " + table.sheet.name, "which have no labels");
      table.others.rows = 0;
      continue;
    }
    if (table.labels.columns.empty()) {
      throw InputError(
          "{} has no column with labels in it; fill in each image's class, or name the column with "
          "--label-key",
          table.sheet.name);
    }
    table.layout =
        ArrayLayout::of({table.values_in(0).size()}, DType::f32, table.sheet.name, options, source);
    const Shape& image = table.layout.image;
    table.labels.name_outputs(source);
    source.expected += rows;
    source.reading.push_back(
        fmt::format("{}x{}x{} pixels and labels from {}; {}", image.h, image.w, image.c,
                    table.labels.describe(),
                    table.split_column ? "splits from " + table.split_column->column.describe()
                                       : name_of(split_of(table.side))));
  }
  for (const bool reads : {true, false}) {
    (reads ? source.scan : source.list) = [tables, reads](const Emit& emit) {
      std::ranges::for_each(*tables,
                            [&](const PixelTable& table) { scan_table(table, reads, emit); });
    };
  }
  account.find_class_file({});
  account.leave_out_images();
  account.close();
  return source;
}

}  // namespace convoy
