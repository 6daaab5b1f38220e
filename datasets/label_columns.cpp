#include "datasets/label_columns.h"

#include <algorithm>

#include "datasets/column_profile.h"

namespace convoy {
namespace {

using Trust = LabelColumns::Trust;

const std::string& name_of_output(const Column& column) {
  return column.heading.empty() ? column.number : column.heading;
}

// Unless that would leave none.
template <class Keep>
void narrow(std::vector<Profile>& profiles, Keep keep) {
  if (std::ranges::any_of(profiles, keep)) {
    std::erase_if(profiles, std::not_fn(keep));
  }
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
