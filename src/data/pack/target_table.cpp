#include "data/pack/target_table.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "data/pack/label_doubts.h"
#include "data/pack/numbers.h"

namespace convoy {
namespace {

// Of tags or targets that have a column each.
std::vector<std::string> column_names(const Source& source, std::size_t columns,
                                      const PackOptions& options) {
  std::vector<std::string> names = source.classes;
  if (const ClassNames& file = options.classes; !file.empty()) {
    const std::vector<std::string>& given = file.is_table ? file.names : file.lines;
    if (given != names && std::ranges::is_permutation(given, names)) {
      throw InputError("{} has the columns' names in another order; give that order to --label-key",
                       printable(file.file));
    }
    names = given;
  }
  for (std::size_t i = 0; source.classes.empty() && options.classes.empty() && i < columns; ++i) {
    names.push_back(std::to_string(i));
  }
  if (names.size() != columns) {
    throw InputError("there are {} names for {} {}; give --classes a name for each", names.size(),
                     columns, outputs_of(options.task));
  }
  if (std::set(names.begin(), names.end()).size() < columns) {
    throw InputError("two of the {} have one name; give each its own", outputs_of(options.task));
  }
  for (std::string& name : names) {
    name = as_utf8(decode_name(name, options.encoding));
  }
  return names;
}

// What lies between the brackets of a list, tuple or set, as Python, NumPy and JSON write them.
std::optional<std::string_view> items_of(std::string_view cell) {
  for (const std::string_view brackets : {"[]", "()", "{}"}) {
    if (cell.size() > 1 && cell.front() == brackets[0] && cell.back() == brackets[1]) {
      return cell.substr(1, cell.size() - 2);
    }
  }
  return cell == "set()" ? std::optional(std::string_view()) : std::nullopt;
}

std::vector<std::string> tags_in(std::string_view cell, const std::string& separator) {
  std::vector<std::string> tags;
  std::string_view rest = items_of(cell).value_or(cell);
  if (items_of(cell) && trimmed(rest).find_first_of("'\"") == 0) {
    for (std::size_t open = 0; (open = rest.find_first_of("'\"")) != std::string_view::npos;) {
      const std::size_t close = std::min(rest.find(rest[open], open + 1), rest.size());
      tags.emplace_back(trimmed(rest.substr(open + 1, close - open - 1)));
      rest.remove_prefix(std::min(close + 1, rest.size()));
    }
  } else {
    std::ranges::transform(split(rest, separator + kPart), std::back_inserter(tags),
                           [](const std::string& piece) { return std::string(trimmed(piece)); });
  }
  std::erase(tags, "");
  return tags;
}

// A kPart stands between the tags of an image that has a row for each.
std::string find_separator(std::span<const Label> labels) {
  for (const char separator : {'|', ';', ',', '\n', '+', kPart}) {
    const auto parts_tags = [&](const Label& label) {
      return label.text.size() > 1 && label.text.find(separator) != std::string::npos &&
             tags_in(label.text, {separator}).size() > (items_of(label.text) ? 0 : 1);
    };
    if (std::ranges::any_of(labels, parts_tags)) {
      return {separator};
    }
  }
  return " ";
}

// People who fill in one table do not all write lists alike.
void require_one_separator(std::span<const Label> tags,
                           const std::map<std::string, std::size_t>& known) {
  constexpr const char* kUsual = "|;,";
  for (const Label& tag : tags) {
    const std::vector<std::string> parts = tags_in(tag.text, kUsual);
    if (parts.size() > 1 &&
        std::ranges::any_of(parts, [&](const std::string& part) { return known.contains(part); })) {
      throw Ambiguity(
          {{"cut at each of these", {{"tag-separator", kUsual}}}},
          "the tag {} looks like several, with another mark between them than other cells have; "
          "write all alike, or give the one mark as --tag-separator",
          shown_label(tag));
    }
  }
}

void add_tags(TargetRows& rows, const std::set<std::int32_t>& tags) {
  for (const std::int32_t tag : tags) {
    rows.add(tag, 1);
  }
  rows.end_row();
}

ClassTable tags_of_cells(const Source& source, std::span<const Label> labels,
                         const PackOptions& options, const PackListener& listener) {
  const std::string separator =
      options.tag_separator.empty() ? find_separator(labels) : options.tag_separator;
  std::map<std::string, std::size_t> places;
  std::vector<Label> tags;
  for (const Label& label : labels) {
    for (const std::string& tag : tags_in(label.text, separator)) {
      const auto [place, is_new] = places.try_emplace(tag, tags.size());
      SplitCounts& own =
          (is_new ? tags.emplace_back(tag, SplitCounts(), label.example) : tags[place->second])
              .samples;
      std::ranges::transform(own, label.samples, own.begin(), std::plus{});
    }
  }
  if (options.tag_separator.empty()) {
    require_one_separator(tags, places);
  }
  judge_labels(tags, source, options);
  const ClassTable known = make_class_table(source, tags, options, listener);
  ClassTable table{known.names};
  for (const Label& label : labels) {
    std::set<std::int32_t> own;
    for (const std::string& tag : tags_in(label.text, separator)) {
      own.insert(known.indices[places.at(tag)]);
    }
    add_tags(table.targets, own);
  }
  if (separator == " " && options.tag_separator.empty() && !items_of(labels.back().text)) {
    listener.note("tags are cut at spaces; if a tag has several words, give --tag-separator '|'");
  }
  return table;
}

ClassTable tags_of_columns(const Source& source, std::span<const Label> labels,
                           const PackOptions& options) {
  ClassTable table{column_names(source, source.label_columns, options)};
  for (const Label& label : labels) {
    std::set<std::int32_t> own;
    for (const std::string& part : split(label.text, {&kPart, 1})) {
      const std::size_t column = parse_number<std::size_t>(part).value_or(SIZE_MAX);
      if (column >= table.names.size()) {
        throw InputError("some labels have a column for each tag, and {} has not; write all alike",
                         shown_label(label));
      }
      own.insert(static_cast<std::int32_t>(column));
    }
    add_tags(table.targets, own);
  }
  return table;
}

// A table of test images may have the columns, with nothing in them.
void require_some_tags(std::span<const Label> labels) {
  for (const SplitName split : {SplitName::train, SplitName::val, SplitName::test}) {
    const auto occurs = [&](const Label& label) {
      return label.samples[static_cast<int>(split)] > 0;
    };
    const auto has_tags = [&](const Label& label) {
      return occurs(label) && !tags_in(label.text, "|").empty();
    };
    if (std::ranges::any_of(labels, occurs) && std::ranges::none_of(labels, has_tags)) {
      throw Ambiguity(
          {{"leave that split out", {{"split-names", fmt::format("{}=none", name_of(split))}}}},
          "no image in {} has any tag; fill them in", name_of(split));
    }
  }
}

// The mark that all values of a column agree with. 1,234 could have either.
char decimal_mark(std::span<const Label> labels, std::span<const std::vector<std::string>> rows,
                  std::size_t column) {
  std::array<const Label*, 2> against{};  // a point, and a comma
  const Label* with_comma = nullptr;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const std::string& cell = rows[row][column];
    const std::array values = {read_number(cell, '.'), read_number(cell, ',')};
    if (!(std::abs(values[0].value_or(values[1].value_or(NAN))) <= 1e30)) {
      throw InputError(
          "the label {} is not a finite number, or is beyond 1e30; write a plain one, without a "
          "unit, or choose other labels with --label-key",
          shown_label(labels[row]));
    }
    for (const int mark : {0, 1}) {
      against[mark] = values[mark] ? against[mark] : &labels[row];
    }
    with_comma = cell.find(',') != std::string::npos ? &labels[row] : with_comma;
  }
  if (against[0] != nullptr && against[1] != nullptr) {
    throw InputError("the label {} has a decimal comma, and {} a decimal point; write all alike",
                     shown_label(*against[0]), shown_label(*against[1]));
  }
  if (with_comma != nullptr && against[0] == against[1]) {
    throw InputError(
        "the comma in the label {} could part thousands or decimals; write the numbers with a "
        "decimal point, and without commas",
        shown_label(*with_comma));
  }
  return against[0] == nullptr ? '.' : ',';
}

ClassTable numbers_of(const Source& source, std::span<const Label> labels,
                      const PackOptions& options) {
  std::vector<std::vector<std::string>> rows;
  for (const Label& label : labels) {
    if (rows.emplace_back(parts_of(label.text)).size() != rows.front().size()) {
      throw InputError("the labels {} and {} have different numbers of values; write all alike",
                       shown_label(labels.front()), shown_label(label));
    }
  }
  ClassTable table{column_names(source, rows.front().size(), options)};
  std::string marks;
  while (marks.size() < table.names.size()) {
    marks += decimal_mark(labels, rows, marks.size());
  }
  for (const std::vector<std::string>& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      table.targets.add(column,
                        static_cast<float>(read_number(row[column], marks[column]).value_or(0)));
    }
    table.targets.end_row();
  }
  return table;
}

}  // namespace

ClassTable make_target_table(const Source& source, std::span<const Label> labels,
                             const PackOptions& options, const PackListener& listener) {
  const bool in_cells = options.task == Task::multi_label && source.label_columns == 0;
  if (!in_cells && !options.tag_separator.empty()) {
    throw InputError(
        "--tag-separator has no effect, since no cell is read as several tags; leave it out");
  }
  if (options.task == Task::classes) {
    judge_labels(labels, source, options);
    return make_class_table(source, labels, options, listener);
  }
  if (!in_cells) {
    require_no_first_label(options);
  }
  if (options.task == Task::multi_label) {
    require_some_tags(labels);
  }
  ClassTable table = options.task == Task::regression ? numbers_of(source, labels, options)
                     : in_cells ? tags_of_cells(source, labels, options, listener)
                                : tags_of_columns(source, labels, options);
  table.indices.resize(labels.size());
  return table;
}

}  // namespace convoy
