#include "data/pack/class_table.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"

namespace convoy {
namespace {

bool is_whole_number(const std::string& text) {
  return parse_number<std::int64_t>(text).has_value();
}

ClassTable by_index(std::span<const Label> labels, std::vector<std::string> names,
                    std::int64_t first) {
  const bool named = !names.empty();
  const std::int64_t limit = named ? std::ssize(names) : kMostClasses;
  ClassTable table{std::move(names)};
  for (const Label& label : labels) {
    const std::int64_t number = parse_number<std::int64_t>(label.text).value_or(-1);
    if (number < first || number >= first + limit) {
      throw InputError("the label {} is not from {} to {}{}; correct it, or give {}", number, first,
                       first + limit - 1, named ? ", as the class names would have it" : "",
                       named ? "--first-label or other --classes"
                             : "--first-label, or name the labels in --classes");
    }
    table.indices.push_back(static_cast<std::int32_t>(number - first));
    while (std::ssize(table.names) <= number - first) {
      table.names.push_back(std::to_string(std::ssize(table.names) + first));
    }
  }
  return table;
}

ClassTable by_name(std::span<const Label> labels, std::vector<std::string> names, bool listed) {
  if (names.empty()) {
    for (const Label& label : labels) {
      if (label.samples.front() > 0) {
        names.push_back(label.text);
      }
    }
    std::ranges::sort(names);
  }
  std::map<std::string, std::int32_t> indices;
  for (const std::string& name : names) {
    if (!indices.try_emplace(name, indices.size()).second) {
      throw InputError("the class '{}' is listed twice; give each its own name", printable(name));
    }
  }
  ClassTable table;
  for (const Label& label : labels) {
    const auto found = indices.find(label.text);
    if (found == indices.end()) {
      throw InputError("the class '{}' {}{}; correct it, or list all classes in --classes FILE",
                       printable(label.text),
                       listed ? "is not in --classes" : "is in val or test, but not in train",
                       printable(did_you_mean(label.text, names)));
    }
    table.indices.push_back(found->second);
  }
  table.names = std::move(names);
  return table;
}

void note_empty_classes(const ClassTable& table, std::span<const Label> labels, bool indexed,
                        const PackListener& listener) {
  std::vector<bool> trained(table.names.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    trained[table.indices[i]] = trained[table.indices[i]] || labels[i].samples.front() > 0;
  }
  if (const auto first = std::find(trained.begin(), trained.end(), false); first != trained.end()) {
    listener.note(fmt::format(
        "{} class(es) have no training images, such as '{}'{}",
        std::count(first, trained.end(), false), printable(table.names[first - trained.begin()]),
        indexed && !trained[0]
            ? "; labels are kept as they are, and --first-label 1 would shift them"
            : ""));
  }
}

// Whether a spreadsheet may have made this of a whole number: #DIV/0!, 0E+00, or full-width digits.
bool is_mangled_number(const std::string& text) {
  const std::optional<double> value = parse_number<double>(text);
  const bool is_error = text.size() > 3 && text.starts_with('#') && text != lower_case(text);
  const bool is_wide = text >= "\uff10" && text < "\uff1a";
  return !is_whole_number(text) && (is_error || is_wide || (value && *value == std::floor(*value)));
}

void require_no_mangled_numbers(std::span<const Label> labels) {
  const auto odd = std::ranges::find_if(labels, is_mangled_number, &Label::text);
  if (odd != labels.end() && std::ranges::any_of(labels, is_whole_number, &Label::text)) {
    throw InputError(
        "the label '{}' stands among plain numbers, and would become a class of its own; correct "
        "it, or list all classes in --classes FILE",
        printable(odd->text));
  }
}

void require_text(const std::string& name) {
  if (!is_utf8(name)) {
    throw EncodingError(
        "the class name '{}' is not UTF-8; rename it, or say what it is with `convoy pack "
        "--encoding`, such as windows-1252 or shift_jis",
        printable(name));
  }
}

}  // namespace

ClassTable make_class_table(const Source& source, std::span<const Label> labels,
                            const PackOptions& options, const PackListener& listener) {
  const bool listed = !options.classes.empty();
  std::vector<std::string> names = listed ? options.classes : source.classes;
  for (std::string& name : names) {
    name = decode_name(name, options.encoding);
  }
  std::ranges::for_each(names, require_text);
  std::ranges::for_each(labels, require_text, &Label::text);
  if (source.numbers_are_indices && names.empty()) {
    require_no_mangled_numbers(labels);
  }
  const bool numbers = std::ranges::all_of(labels, is_whole_number, &Label::text);
  // A list that spells the numbers out names them. Any other list gives their names in order.
  const std::set<std::string> known(names.begin(), names.end());
  const bool spelled = listed && std::ranges::all_of(labels, [&](const Label& label) {
                         return known.contains(label.text);
                       });
  const bool indexed = numbers && source.numbers_are_indices && !spelled;
  ClassTable table = indexed ? by_index(labels, std::move(names), options.first_label)
                             : by_name(labels, std::move(names), listed);
  if (numbers && !indexed && !listed) {
    listener.note(
        "the class names are numbers, and are sorted as text (0, 1, 10, 2), as torchvision "
        "does; --classes FILE gives another order");
  }
  note_empty_classes(table, labels, indexed, listener);
  return table;
}

}  // namespace convoy
