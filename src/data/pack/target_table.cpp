#include "data/pack/target_table.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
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

std::string find_separator(std::span<const Label> labels) {
  for (const char* separator : {"|", ";", ",", "\n", "+"}) {
    if (std::ranges::any_of(
            labels, [&](const Label& label) { return split(label.text, separator).size() > 1; })) {
      return separator;
    }
  }
  if (std::ranges::any_of(
          labels, [](const Label& label) { return split(label.text, {&kPart, 1}).size() > 1; })) {
    return {kPart};  // each tag has its own row
  }
  // A list in Python's spelling has commas, if it has two tags.
  return labels.front().text.starts_with('[') && labels.front().text.ends_with(']') &&
                 std::ranges::none_of(
                     labels,
                     [](const Label& label) { return label.text.find("' '") != std::string::npos; })
             ? ","
             : " ";
}

std::vector<std::string> tags_in(std::string_view cell, const std::string& separator) {
  const bool is_list = cell.size() > 1 && ((cell.starts_with('[') && cell.ends_with(']')) ||
                                           (cell.starts_with('{') && cell.ends_with('}')));
  std::vector<std::string> tags;
  for (const std::string& piece :
       split(is_list ? cell.substr(1, cell.size() - 2) : cell, separator + kPart)) {
    std::string_view tag = trimmed(piece);
    if (is_list && tag.size() > 1 && tag.front() == tag.back() &&
        (tag[0] == '\'' || tag[0] == '"')) {
      tag = tag.substr(1, tag.size() - 2);
    }
    if (!tag.empty()) {
      tags.emplace_back(tag);
    }
  }
  return tags;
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
  if (separator == " " && options.tag_separator.empty()) {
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
