#include "data/pack/class_table.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"
#include "data/pack/label_doubts.h"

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

// Nothing unless the file's table has every label.
std::optional<ClassTable> by_key(std::span<const Label> labels, const ClassNames& file) {
  const auto plain = [](const std::string& key) {
    const auto number = parse_number<std::int64_t>(key);
    return number ? std::to_string(*number) : key;
  };
  std::map<std::string, std::int32_t> indices;
  for (const std::string& key : file.keys) {
    indices.try_emplace(plain(key), indices.size());
  }
  ClassTable table{file.names};
  for (const Label& label : labels) {
    const auto found = indices.find(plain(label.text));
    if (found == indices.end()) {
      return std::nullopt;
    }
    table.indices.push_back(found->second);
  }
  return table;
}

bool spells_out(std::span<const Label> labels, const std::vector<std::string>& names) {
  const std::set<std::string> known(names.begin(), names.end());
  return std::ranges::all_of(labels,
                             [&](const Label& label) { return known.contains(label.text); });
}

void note_empty_classes(const ClassTable& table, std::span<const Label> labels, bool indexed,
                        const PackListener& listener) {
  std::vector<bool> trained(table.names.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    trained[table.indices[i]] = trained[table.indices[i]] || labels[i].samples.front() > 0;
  }
  if (const auto first = std::find(trained.begin(), trained.end(), false); first != trained.end()) {
    listener.note(fmt::format(
        "{} class(es) have no training images, such as '{}'{}{}",
        std::count(first, trained.end(), false), printable(table.names[first - trained.begin()]),
        indexed && !trained[0]
            ? "; labels are kept as they are, and --first-label 1 would shift them"
            : "",
        indexed && labels.size() > 10 ? "; if the labels are measurements, give --task regression"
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

// `file` may be empty.
ClassTable table_with(const ClassNames& file, const Source& source, std::span<const Label> labels,
                      const PackOptions& options, const PackListener& listener) {
  // A list that spells the labels out names them. Any other gives the names of numbers.
  const bool as_lines = spells_out(labels, file.lines);
  const bool spelled = as_lines || spells_out(labels, file.names);
  if (std::optional<ClassTable> keyed = spelled ? std::nullopt : by_key(labels, file)) {
    require_no_first_label(options);
    note_empty_classes(*keyed, labels, false, listener);
    return std::move(*keyed);
  }
  if (file.is_table && !spelled && options.first_label == 0) {
    throw InputError(
        "{} does not name all of the labels, such as '{}' and '{}'; complete it, or give "
        "--first-label",
        printable(file.file), printable(labels.front().text), printable(labels.back().text));
  }
  std::vector<std::string> names = file.empty()                              ? source.classes
                                   : !as_lines && (spelled || file.is_table) ? file.names
                                                                             : file.lines;
  for (std::string& name : names) {
    name = decode_name(name, options.encoding);
  }
  std::ranges::for_each(names, require_text);
  if (!source.labels_are_folders && names.empty() && !options.accepted.contains(Doubt::missing)) {
    require_no_mangled_numbers(labels);
  }
  const bool numbers = std::ranges::all_of(labels, is_whole_number, &Label::text);
  const bool are_signs = names.empty() && options.first_label == 0 && labels.size() == 2 &&
                         spells_out(labels, {"-1", "1"});
  const bool indexed = numbers && !source.labels_are_folders && !spelled && !are_signs;
  if (!indexed) {
    require_no_first_label(options);
  }
  ClassTable table = indexed ? by_index(labels, std::move(names), options.first_label)
                             : by_name(labels, std::move(names), !file.empty());
  if (numbers && source.labels_are_folders && file.empty()) {
    listener.note(
        "the class names are numbers, and are sorted as text (0, 1, 10, 2), as torchvision "
        "does; --classes FILE gives another order");
  }
  note_empty_classes(table, labels, indexed, listener);
  return table;
}

// Where train has class folders and a list numbers the other splits' images, the file's order says
// which is which. Empty if that is not the case.
std::vector<Label> with_numbers_named(std::span<const Label> labels, const ClassNames& file,
                                      std::int64_t first) {
  const std::vector<std::string>& names = file.is_table ? file.names : file.lines;
  std::vector<Label> named(labels.begin(), labels.end());
  bool any = false;
  for (Label& label : named) {
    const std::optional<std::int64_t> number = parse_number<std::int64_t>(label.text);
    const std::int64_t index = file.is_table
                                   ? std::ranges::find(file.keys, label.text) - file.keys.begin()
                                   : number.value_or(0) - first;
    if (number && (label.samples.front() > 0 || index < 0 || index >= std::ssize(names))) {
      return {};
    }
    any = any || number;
    label.text = number ? names[index] : label.text;
  }
  return any && spells_out(named, names) ? named : std::vector<Label>();
}

// Nobody asked for this file, so it has to fit exactly: a name too many would shift all the others.
ClassTable table_with_found(ClassNames file, const Source& source, std::span<const Label> labels,
                            const PackOptions& options, const PackListener& listener) {
  const bool complete = labels.size() == file.lines.size() || labels.size() == file.names.size();
  if (file.is_table && complete && !by_key(labels, file)) {
    file = {file.file, file.pattern, file.names};
  }
  try {
    if (complete || file.is_table) {
      ClassTable table = table_with(file, source, labels, options, listener);
      listener.note(fmt::format("the classes have their names from {}", printable(file.file)));
      return table;
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the choices follow
  }
  throw Ambiguity(
      {{"its first name is for the label 1", {{"classes", file.file}, {"first-label", "1"}}},
       {"its first name is for the label 0", {{"classes", file.file}}},
       {"leave the classes unnamed", {{"ignore", file.pattern}}}},
      "{} has {} class names, and it is not plain which belong to the {} labels",
      printable(file.file), file.lines.size(), labels.size());
}

}  // namespace

void require_no_first_label(const PackOptions& options) {
  if (options.first_label != 0) {
    throw InputError(
        "--first-label has no effect, since the labels are not taken for indices; leave it out");
  }
}

ClassTable make_class_table(const Source& source, std::span<const Label> labels,
                            const PackOptions& options, const PackListener& listener) {
  std::ranges::for_each(labels, require_text, &Label::text);
  const ClassNames& file = options.classes.empty() ? source.class_file : options.classes;
  if (source.labels_are_folders) {
    if (const std::string many = find_many_classes(labels); !many.empty()) {
      listener.note(many + ", if that is so");
    }
    if (const std::vector<Label> named = with_numbers_named(labels, file, options.first_label);
        !named.empty()) {
      listener.note(fmt::format("labels that are numbers are named by {}", printable(file.file)));
      PackOptions rest = options;
      rest.first_label = 0;
      return table_with(options.classes, source, named, rest, listener);
    }
  } else if (options.classes.empty() && !file.empty() &&
             std::ranges::all_of(labels, is_whole_number, &Label::text)) {
    return table_with_found(file, source, labels, options, listener);
  }
  return table_with(options.classes, source, labels, options, listener);
}

}  // namespace convoy
