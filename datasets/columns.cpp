#include "datasets/columns.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "data/pack/numbers.h"
#include "datasets/tables/table.h"
#include "datasets/words.h"

namespace convoy {
namespace {

using Trust = LabelColumns::Trust;

constexpr std::size_t kSampledRows = 2000;
constexpr std::size_t kFewRows = 8;  // which may all differ by chance

bool is_on(std::string_view cell) {
  return parse_number<double>(cell) == 1 || plain_label(cell) == "1" || is_among(cell, {"true"});
}
bool is_off(std::string_view cell) {
  return cell.empty() || parse_number<double>(cell) == 0 || plain_label(cell) == "0" ||
         is_among(cell, {"false"});
}

const std::string& name_of_output(const Column& column) {
  return column.heading.empty() ? column.number : column.heading;
}

// What a sample of a column's cells is like.
struct Profile {
  Profile(const Column& own, std::size_t rows) : column(own) {
    std::optional<double> before;
    for (const std::size_t row : spread_rows(rows, kSampledRows)) {
      const std::string_view cell = own.at(row);
      const std::optional<double> number = parse_number<double>(cell);
      ++sampled;
      values.insert(cell);
      flags += is_on(cell) || is_off(cell) ? 1 : 0;
      has_others = has_others || (number && std::isfinite(*number) && *number != 0 && *number != 1);
      numbers = numbers && number;
      amounts += may_be_number(cell) ? 1 : 0;
      rises = rises && number && (!before || *number > *before);
      before = number;
    }
  }

  bool is_empty() const { return values.size() == 1 && values.begin()->empty(); }
  // A stray word does not change that, and is refused when it is read.
  bool is_binary() const { return !has_others && 10 * flags > 9 * sampled; }
  bool has_amounts() const { return 2 * amounts > sampled; }
  bool all_differ() const { return values.size() == sampled && (sampled >= kFewRows || rises); }

  Column column;
  std::size_t sampled = 0;
  std::set<std::string_view> values;
  std::size_t flags = 0;    // cells that are on or off
  bool has_others = false;  // numbers
  std::size_t amounts = 0;  // cells that could be a regression's
  bool numbers = true;
  bool rises = true;
};

// Unless that would leave none.
template <class Keep>
void narrow(std::vector<Profile>& profiles, Keep keep) {
  if (std::ranges::any_of(profiles, keep)) {
    std::erase_if(profiles, std::not_fn(keep));
  }
}

bool holds_splits(const Column& column, std::size_t rows) {
  const std::vector<std::size_t> sample = spread_rows(rows, kSampledRows);
  std::set<std::optional<SplitName>> shortened;
  for (const std::size_t row : sample) {
    shortened.insert(column.at(row) == "val" ? SplitName::val : short_split(column.at(row)));
  }
  if (shortened.size() > 1 && *shortened.begin() == SplitName::train) {
    return true;
  }
  const auto named = std::ranges::count_if(sample, [&](std::size_t row) {
    return column.at(row).size() <= 16 && split_in(column.at(row)) &&
           column.at(row).find_first_of("./0123456789") == std::string_view::npos;
  });
  const bool plainly = std::ranges::any_of(
      sample, [&](std::size_t row) { return plain_split(column.at(row)).has_value(); });
  return plainly && (2 * named > std::ssize(sample) + 1 || named == std::ssize(sample));
}

bool say_the_same(const Column& a, const Column& b, std::size_t rows) {
  std::map<std::string_view, std::string_view> forth;
  std::map<std::string_view, std::string_view> back;
  for (std::size_t row = 0; row < rows; ++row) {
    if (forth.try_emplace(a.at(row), b.at(row)).first->second != b.at(row) ||
        back.try_emplace(b.at(row), a.at(row)).first->second != a.at(row)) {
      return false;
    }
  }
  return true;
}

Choice choosing(const Profile& profile) {
  std::vector<std::string> examples;
  for (auto value = profile.values.begin(); value != profile.values.end() && examples.size() < 3;
       ++value) {
    examples.emplace_back(value->substr(0, 20));
  }
  Choice choice{"labels such as " + join(examples, ", "), {{"label-key", profile.column.key()}}};
  if (profile.numbers && profile.values.contains("1") && !profile.values.contains("0")) {
    choice.options.emplace_back("first-label", "1");
  }
  return choice;
}

// How many sampled rows have no, one, and several of these columns on.
std::array<std::size_t, 3> count_hot(std::span<const Column> columns, std::size_t rows) {
  std::array<std::size_t, 3> counts{};
  for (const std::size_t row : spread_rows(rows, kSampledRows / 10)) {
    const auto on =
        std::ranges::count_if(columns, [&](const Column& c) { return is_on(c.at(row)); });
    ++counts[std::min<std::size_t>(on, 2)];
  }
  return counts;
}

LabelColumns among_several(const std::vector<Profile>& profiles, std::size_t rows) {
  LabelColumns hot{.trust = Trust::only_candidate};
  std::vector<Choice> choices;
  std::vector<std::string> keys;
  for (const Profile& profile : profiles) {
    if (profile.is_binary()) {
      hot.columns.push_back(profile.column);
    }
    if (profile.values.size() > 1 || rows == 1) {
      choices.push_back(choosing(profile));
    }
    keys.push_back(printable(profile.column.key()));
  }
  const auto [none, one, several] = count_hot(hot.columns, rows);
  const bool only_binary = hot.columns.size() == profiles.size();
  if (hot.columns.size() > 1 && several == 0 && one > none) {
    const auto is_clean = [](const Profile& profile) { return profile.flags == profile.sampled; };
    if (only_binary && (none == 0 || !std::ranges::all_of(profiles, is_clean))) {
      return hot;
    }
    choices.insert(choices.begin(),
                   {"a column for each class", {{"label-key", join(hot.keys(), ",")}}});
  }
  if (hot.columns.size() > 1 && several > 0) {
    choices.insert(choices.begin(), learning(Task::multi_label))
        ->options.emplace_back("label-key", join(hot.keys(), ","));
  }
  keys.resize(std::min<std::size_t>(keys.size(), 12));
  throw Ambiguity(choices, "cannot tell which column of {} holds the labels, among {}{}",
                  profiles.front().column.table, join(keys, ", "),
                  only_binary && several > 0 ? "; some images have several labels" : "");
}

// Tags or targets, of which there may be several columns.
LabelColumns targets_among(std::vector<Profile> profiles, const Columns& columns) {
  const bool are_tags = columns.task == Task::multi_label;
  const auto fits = [&](const Profile& own) {
    return are_tags ? own.is_binary() : own.has_amounts();
  };
  if (!are_tags) {
    narrow(profiles, fits);
  }
  std::vector<Column> fitting;
  std::vector<Choice> choices;
  std::vector<std::string> keys;
  for (const Profile& profile : profiles) {
    if (fits(profile)) {
      fitting.push_back(profile.column);
    }
    if (!are_tags || !fits(profile)) {
      choices.push_back({choosing(profile).meaning, {{"label-key", profile.column.key()}}});
    }
    keys.push_back(printable(profile.column.key()));
  }
  if (profiles.size() == 1) {
    return LabelColumns::of({profiles.front().column}, Trust::only_candidate, columns);
  }
  LabelColumns all = LabelColumns::of(fitting, Trust::only_candidate, columns);
  if (are_tags && choices.empty()) {
    return all;
  }
  if (are_tags ? !fitting.empty() : fitting.size() > 1) {
    choices.insert(choices.begin(), {are_tags ? "a column for each tag" : "all are targets",
                                     {{"label-key", join(all.keys(), ",")}}});
  }
  keys.resize(std::min<std::size_t>(keys.size(), 12));
  throw Ambiguity(choices, "cannot tell which columns of {} hold the {}, among {}",
                  profiles.front().column.table, are_tags ? "tags" : "targets", join(keys, ", "));
}

}  // namespace

std::string plain_label(std::string_view cell) {
  // NumPy writes 3.000000000000000000e+00.
  if (cell.size() > 6 && cell[1] == '.' && cell.substr(cell.size() - 4).starts_with("e+0")) {
    const double value = parse_number<double>(cell).value_or(NAN);
    return value == std::floor(value) ? std::to_string(std::llround(value)) : std::string(cell);
  }
  const std::size_t point = cell.find_last_not_of('0');
  const bool whole = point != std::string::npos && point + 1 < cell.size() &&
                     (cell[point] == '.' ? cell.size() - point != 4
                                         : cell[point] == ',' && cell.size() - point <= 3) &&
                     parse_number<std::int64_t>(cell.substr(0, point));  // but 1.000 may be 1000
  return std::string(whole ? cell.substr(0, point) : cell);
}

std::string Column::key() const {
  const bool usable = !heading.empty() && heading.find(',') == std::string::npos;
  return usable || number.empty() ? heading : number;
}

bool Column::answers_to(const std::string& key) const {
  return lower_case(heading) == lower_case(key) || key == number;
}

std::string Column::describe() const {
  return fmt::format("the column {} of {}", printable(heading.empty() ? number : heading), table);
}

std::optional<SplitColumn> take_split_column(Columns& columns, const ImportOptions& options,
                                             Source& source) {
  const std::string& key = options.split_key;
  const auto found = std::ranges::find_if(columns.all, [&](const Column& column) {
    if (!key.empty() && key != "none") {
      return column.answers_to(key);
    }
    const bool is_label = rank_as_label(column.heading) == 2 ||
                          (!options.label_key.empty() && column.answers_to(options.label_key));
    return !is_label && (heads_splits(column.heading) || holds_splits(column, columns.rows));
  });
  if (found == columns.all.end()) {
    return std::nullopt;
  }
  Column column = std::move(*found);
  columns.all.erase(found);
  source.used.insert("split-key");
  if (key == "none") {
    return std::nullopt;
  }
  ValueCounts values;
  for (std::size_t row = 0; row < columns.rows; ++row) {
    ++values[std::string(column.at(row))];
  }
  ValueSides sides = sides_of_values(values, column.heading, column.describe(), options, source);
  return SplitColumn{std::move(column), std::move(sides)};
}

std::optional<Column> take_group_column(Columns& columns, const ImportOptions& options,
                                        Source& source) {
  const auto found = std::ranges::find_if(columns.all, [&](const Column& column) {
    return options.group_key.empty()
               ? has_word(column.heading, {"patient", "patientid", "subject", "participant"})
               : column.answers_to(options.group_key);
  });
  if (found == columns.all.end()) {
    return std::nullopt;
  }
  if (options.group_key.empty()) {
    const Profile profile(*found, columns.rows);
    if (profile.values.size() > 2 && profile.values.size() < profile.sampled) {
      source.likely_groups = found->key();
    }
    return std::nullopt;
  }
  Column column = std::move(*found);
  columns.all.erase(found);
  source.used.insert("group-key");
  source.reading.push_back("groups from " + column.describe());
  return column;
}

LabelColumns LabelColumns::of(std::vector<Column> own, Trust trust, const Columns& table) {
  const auto is_flags = [&] {
    const Profile profile(own.front(), table.rows);
    return profile.flags == profile.sampled && !profile.is_empty();
  };
  const bool one_each = !own.empty() && table.task != Task::classes &&
                        (table.task == Task::regression || own.size() > 1 || is_flags());
  return {std::move(own), trust, table.task, one_each};
}

std::string LabelColumns::at(std::size_t row) const {
  std::string label;
  if (task == Task::regression) {
    for (const Column& column : columns) {
      label.append(1, kPart).append(column.at(row));
    }
    return label.size() > columns.size() ? label : "";
  }
  if (columns.size() == 1 && !one_each) {
    const std::string_view cell = columns.front().at(row);
    const std::string& heading = columns.front().heading;
    const bool boxes = heading.size() >= 16 && is_among(heading, {"predictionstring"});
    label = plain_label(boxes ? cell.substr(0, cell.find(' ')) : cell);  // a class, then its boxes
    return task == Task::multi_label && label.empty() ? std::string(1, kPart) : label;
  }
  for (const Column& column : columns) {
    if (const std::string_view cell = column.at(row); cell != "0" && !is_off(cell)) {
      if (!is_on(cell)) {
        throw InputError(
            "{} has '{}', and so is not {}; correct that, or give --label-key one column",
            column.describe(), printable(cell), one_each ? "a tag, with 0 or 1" : "one-hot");
      }
      label += one_each ? fmt::format("{}{}", kPart, &column - columns.data())
                        : (label.empty() ? "" : "|") + name_of_output(column);
    }
  }
  return one_each && label.empty() ? std::string(1, kPart) : label;
}

std::vector<std::string> LabelColumns::keys() const {
  std::vector<std::string> keys;
  std::ranges::transform(columns, std::back_inserter(keys), &Column::key);
  return keys;
}

void LabelColumns::name_outputs(Source& source) const {
  if (source.classes.empty() && (one_each || columns.size() > 1)) {
    std::ranges::transform(columns, std::back_inserter(source.classes), name_of_output);
    source.label_columns = one_each ? columns.size() : 0;
  }
}

std::string LabelColumns::describe() const {
  return columns.size() == 1 ? columns.front().describe()
                             : fmt::format("{} {}columns of {}", columns.size(),
                                           one_each ? "" : "one-hot ", columns.front().table);
}

LabelColumns labels_called(const Columns& columns, const std::vector<std::string>& keys) {
  std::vector<Column> own;
  for (const std::string& key : keys) {
    auto found = std::ranges::find(columns.all, key, &Column::heading);
    if (found == columns.all.end()) {
      found = std::ranges::find_if(columns.all, [&](const Column& c) { return c.answers_to(key); });
    }
    if (found == columns.all.end()) {
      return {};
    }
    own.push_back(*found);
  }
  return LabelColumns::of(own, keys.empty() ? Trust::none : Trust::headed, columns);
}

LabelColumns labels_by_heading(const Columns& columns) {
  std::vector<Profile> profiles;
  for (const Column& column : columns.all) {
    const bool heads_tags = columns.task == Task::multi_label && is_among(column.heading, {"tags"});
    if (rank_as_label(column.heading) > 0 || heads_tags) {
      profiles.emplace_back(column, columns.rows);
    }
  }
  std::erase_if(profiles, [&](const Profile& own) {
    return own.is_empty() || (columns.task == Task::regression && !own.has_amounts()) ||
           (columns.task == Task::multi_label && own.is_binary());
  });
  narrow(profiles, [](const Profile& p) { return rank_as_label(p.column.heading) == 2; });
  if (profiles.size() == 2 && say_the_same(profiles[0].column, profiles[1].column, columns.rows)) {
    narrow(profiles, [](const Profile& p) { return !p.numbers; });
    profiles.erase(profiles.begin() + 1, profiles.end());
  }
  return profiles.size() == 1 ? LabelColumns::of({profiles.front().column}, Trust::headed, columns)
                              : LabelColumns();
}

LabelColumns labels_by_content(const Columns& columns) {
  std::vector<Profile> profiles;
  for (const Column& column : columns.all) {
    Profile profile(column, columns.rows);
    const bool numbers_rows = column.heading.empty() && column.number == "1";
    const bool measures =
        columns.task == Task::regression &&
        has_word(column.heading, {"x", "y", "w", "h", "n", "count", "total", "width", "height"});
    const bool excluded = columns.has_header && heads_no_label(column.heading) && !measures &&
                          (numbers_rows || !column.heading.empty());
    if (!profile.is_empty() && (!excluded || (profile.is_binary() && columns.all.size() > 2))) {
      profiles.push_back(std::move(profile));
    }
  }
  if (columns.task != Task::classes && !profiles.empty()) {
    return targets_among(std::move(profiles), columns);
  }
  // Without a header, four numbers after a word are its box.
  const auto has_numbers = [](const Profile& profile) { return profile.numbers; };
  if (!columns.has_header && profiles.size() == 5 && !profiles.front().numbers &&
      std::all_of(profiles.begin() + 1, profiles.end(), has_numbers)) {
    profiles.erase(profiles.end() - 4, profiles.end());
  }
  narrow(profiles, [](const Profile& profile) { return !profile.all_differ(); });
  if (profiles.empty()) {
    return {};
  }
  if (profiles.front().all_differ()) {
    return {{profiles.back().column}, Trust::unlike_cells};
  }
  return profiles.size() == 1 ? LabelColumns{{profiles.front().column}, Trust::only_candidate}
                              : among_several(profiles, columns.rows);
}

LabelColumns find_labels(const Columns& columns, const ImportOptions& options, Source& source) {
  if (!options.label_key.empty()) {
    LabelColumns labels = labels_called(columns, {options.label_key});
    labels =
        labels.columns.empty() ? labels_called(columns, split(options.label_key, ",")) : labels;
    if (!labels.columns.empty()) {
      source.used.insert("label-key");
    }
    return labels;
  }
  LabelColumns labels = labels_by_heading(columns);
  return labels.columns.empty() ? labels_by_content(columns) : labels;
}

}  // namespace convoy
