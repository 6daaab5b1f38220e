#include "datasets/group_rows.h"

#include <algorithm>

#include "base/text.h"

namespace convoy {
namespace {

constexpr std::size_t kGroupTrialRows = 100;
constexpr std::size_t kMostGroupColumns = 8;  // that are tried

// A list of classes names folders too, but has something else to say of each.
bool sorts_its_rows(const Sheet& sheet, std::size_t key) {
  const Table& table = *sheet.table;
  const auto heading = [&](std::size_t column) {
    return column < table.headings.size() ? table.headings[column] : table.cell(0, column);
  };
  if (rank_as_label(heading(key)) > 0 || has_word(sheet.title(), {"categories", "classes"})) {
    return false;
  }
  for (std::size_t column = 0; column < table.width(table.size() - 1); ++column) {
    std::set<std::string_view> values;
    for (std::size_t row = 1; row < table.size() && 3 * values.size() <= 2 * table.size(); ++row) {
      values.insert(table.cell(row, column));
    }
    const bool is_told = rank_as_label(heading(column)) == 2 || heads_splits(heading(column));
    if (column != key && !heads_no_label(heading(column)) && values.size() > 1 &&
        (3 * values.size() <= 2 * table.size() || (is_told && values.size() + 1 < table.size()))) {
      return true;
    }
  }
  return table.width(table.size() - 1) == 1 && !splits_in(sheet.title()).empty();
}

}  // namespace

void GroupFinder::build() {
  const auto add = [&](std::string_view name, std::string_view folder, std::size_t first,
                       std::size_t end) {
    std::vector<Run>& runs = runs_[name];
    if (!runs.empty() && runs.back().end == first && runs.back().folder == folder) {
      runs.back().end = end;
    } else {
      runs.push_back({folder, first, end});
    }
  };
  for_each_folder(images_, [&](const std::string& /*folder*/, std::size_t first, std::size_t end) {
    const std::string_view path = images_[first];
    std::size_t start = 0;
    for (std::size_t slash = 0; (slash = path.find('/', start)) != std::string_view::npos;
         start = slash + 1) {
      add(path.substr(start, slash - start), path.substr(0, slash), first, end);
    }
    for (; first < end; ++first) {
      const std::string_view name = std::string_view(images_[first]).substr(start);
      if (const std::size_t gap = name.find_last_of("_-"); gap != std::string_view::npos) {
        add(name.substr(0, gap), "", first, first + 1);
      }
    }
  });
}

std::vector<GroupFinder::Run> GroupFinder::find(std::string_view cell, SplitName split) const {
  cell = cell.substr(0, cell.find_last_not_of('/') + 1);
  const auto found = runs_.find(cell.substr(cell.rfind('/') + 1));
  if (cell.empty() || found == runs_.end()) {
    return {};
  }
  std::vector<Run> runs;
  const bool is_path = cell.find('/') != std::string_view::npos;
  std::ranges::copy_if(found->second, std::back_inserter(runs), [&](const Run& run) {
    return !is_path ||
           (!run.folder.empty() && (run.folder.ends_with(cell) || cell.ends_with(run.folder)));
  });
  const auto is_start = [](const Run& run) { return run.folder.empty(); };
  if (!std::ranges::all_of(runs, is_start)) {
    std::erase_if(runs, is_start);
  }
  // Splits may number their groups alike.
  const auto is_elsewhere = [&](const Run& run) {
    return split_above(images_[run.first]) != split;
  };
  if (runs.size() > 1 && !std::ranges::all_of(runs, is_elsewhere)) {
    std::erase_if(runs, is_elsewhere);
  }
  return runs;
}

std::optional<Table> GroupFinder::by_image(const Sheet& sheet, const std::string& group_key) {
  const Table& table = *sheet.table;
  if (table.size() < 2 || images_.empty()) {
    return std::nullopt;
  }
  const SplitName split = split_in(sheet.title()).value_or(SplitName::train);
  const std::vector<std::size_t> trial = spread_rows(table.size(), kGroupTrialRows);
  for (std::size_t key = 0; key < std::min(table.width(table.size() - 1), kMostGroupColumns);
       ++key) {
    const std::string heading(key < table.headings.size() ? table.headings[key]
                                                          : table.cell(0, key));
    const bool is_asked = !group_key.empty() && lower_case(heading) == lower_case(group_key);
    std::set<std::string_view> names;
    for (const std::size_t row : trial) {
      names.insert(table.cell(row, key));
    }
    if (names.size() < trial.size() || !(is_asked || sorts_its_rows(sheet, key))) {
      continue;
    }
    if (runs_.empty()) {
      build();
    }
    const auto is_group = [&](std::string_view name) { return !find(name, split).empty(); };
    if (2 * std::ranges::count_if(names, is_group) <= std::ssize(trial)) {
      continue;
    }
    Table expanded;
    expanded.delimiter = table.delimiter == 0 ? '\0' : '\t';
    expanded.headings = table.headings;
    const std::size_t headed = std::max(table.headings.size(), table.width(0));
    if (is_asked && !table.headings.empty()) {
      expanded.headings.push_back(heading);
    }
    for (std::size_t row = 0; row < table.size(); ++row) {
      const auto add = [&](std::string_view name) {
        for (std::size_t column = 0; column < (is_asked ? headed : table.width(row)); ++column) {
          expanded.add_cell(column == key ? name : table.cell(row, column));
        }
        expanded.add_cell(is_asked ? table.cell(row, key) : "");
        expanded.end_row(table.line(row));
      };
      const std::vector<Run> runs = find(table.cell(row, key), split);
      if (runs.empty()) {
        add(table.cell(row, key));
      }
      for (const Run& run : runs) {
        std::ranges::for_each(images_.subspan(run.first, run.end - run.first), add);
      }
    }
    return expanded;
  }
  return std::nullopt;
}

}  // namespace convoy
