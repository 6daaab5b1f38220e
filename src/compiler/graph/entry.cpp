#include "compiler/graph/entry.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace convoy {

Entry::Entry(const toml::node& node, const std::string& source, const Arguments* arguments)
    : table_(node.as_table()), source_(&source), arguments_(arguments) {
  if (table_ == nullptr) {
    refuse_at(node, R"(a layer is a table, such as { type = "relu" })");
  }
}

std::string Entry::located_at(const toml::node& node, const std::string& complaint) const {
  if (source_->empty()) {
    return complaint;
  }
  return fmt::format(
      "{}, line {}{}: {}", *source_, node.source().begin.line,
      arguments_ == nullptr
          ? ""
          : fmt::format(", as used in line {}", arguments_->use.table_->source().begin.line),
      complaint);
}

void Entry::refuse_at(const toml::node& node, const std::string& complaint) const {
  throw InputError("{}", located_at(node, complaint));
}

void Entry::refuse(const std::string& complaint, const std::string& key) const {
  refuse_at(has(key) ? *table_->get(key) : *table_, complaint);
}

void Entry::allow_only(const std::vector<std::string>& keys) const {
  for (const auto& [key, node] : *table_) {
    if (const std::string typed(key.str()); std::ranges::count(keys, typed) == 0) {
      const std::string guess = did_you_mean(typed, keys);
      refuse(fmt::format("unknown key '{}'{}", printable(typed),
                         guess.empty() ? "; here there are " + join(keys, ", ") : guess),
             typed);
    }
  }
}

void Entry::allow(std::vector<std::string> keys) const {
  keys.insert(keys.end(), {"type", "name", "from", "repeat", "start", "same_rate"});
  allow_only(keys);
}

const toml::node* Entry::resolved(const toml::node* node) const {
  const std::string_view text = node->value_or(std::string_view());
  if (!text.starts_with('$')) {
    return node;
  }
  const std::string key(text.substr(1));
  if (arguments_ == nullptr) {
    refuse_at(*node,
              fmt::format("${} stands for an argument, which only a block under [blocks] has",
                          printable(key)));
  }
  if (const toml::node* given = arguments_->use.find(key)) {
    return given;
  }
  if (arguments_->defaults == nullptr || !arguments_->defaults->contains(key)) {
    arguments_->use.refuse(
        fmt::format("{} is missing, and the block has no default for it", printable(key)));
  }
  return arguments_->defaults->get(key);
}

const toml::node* Entry::find(const std::string& key) const {
  return has(key) ? resolved(table_->get(key)) : nullptr;
}

template <class T>
T Entry::value(const std::string& key, const std::optional<T>& fallback, const char* kind) const {
  const std::optional<T> found = has(key) ? find(key)->value<T>() : fallback;
  if (!found) {
    refuse(fmt::format("{} is {}; give {}", key, has(key) ? "of the wrong kind" : "missing", kind),
           key);
  }
  return *found;
}

int Entry::whole(const std::string& key, double found, int lowest, int highest) const {
  if (found < lowest || found > highest || found != std::floor(found)) {
    refuse(fmt::format("{} is {}; give a whole number from {} to {}", key, found, lowest, highest),
           key);
  }
  return static_cast<int>(found);
}

int Entry::integer(const std::string& key, int lowest, int highest,
                   std::optional<int> fallback) const {
  return whole(key, number(key, fallback), lowest, highest);
}

double Entry::number(const std::string& key, std::optional<double> fallback) const {
  const double found = value(key, fallback, "a number");
  if (!std::isfinite(static_cast<float>(found))) {
    refuse(fmt::format("{} is {}; give a finite number", key, found), key);
  }
  return found;
}

bool Entry::flag(const std::string& key, bool fallback) const {
  return value<bool>(key, fallback, "true or false");
}

std::string Entry::text(const std::string& key, const std::optional<std::string>& fallback) const {
  return value(key, fallback, "text in quotes");
}

std::size_t Entry::choice(const std::string& key, const std::vector<std::string>& choices,
                          const std::string& or_else) const {
  const std::string typed = text(key, choices.front());
  const auto found = std::ranges::find(choices, typed);
  if (found == choices.end()) {
    refuse(fmt::format("{} is '{}'; choose one of {}{}", key, printable(typed), join(choices, ", "),
                       or_else.empty() ? "" : ", or give " + or_else),
           key);
  }
  return found - choices.begin();
}

std::vector<const toml::node*> Entry::items(const std::string& key) const {
  const toml::node* own = find(key);
  if (own == nullptr || !own->is_array()) {
    return std::vector(own == nullptr ? 0 : 1, own);
  }
  std::vector<const toml::node*> all;
  for (const toml::node& item : *own->as_array()) {
    all.push_back(resolved(&item));
  }
  if (all.empty()) {
    refuse(key + " is an empty list; fill it, or leave it out", key);
  }
  return all;
}

std::vector<double> Entry::numbers(const std::string& key) const {
  std::vector<double> all;
  for (const toml::node* item : items(key)) {
    if (!item->is_number() || !std::isfinite(static_cast<float>(item->value_or(0.0)))) {
      refuse(key + " is of the wrong kind; give a number, or a list of them", key);
    }
    all.push_back(item->value_or(0.0));
  }
  return all;
}

std::vector<int> Entry::integers(const std::string& key, int lowest, int highest) const {
  std::vector<int> all;
  for (const double found : numbers(key)) {
    all.push_back(whole(key, found, lowest, highest));
  }
  return all;
}

std::vector<std::string> Entry::texts(const std::string& key) const {
  std::vector<std::string> all;
  for (const toml::node* item : items(key)) {
    if (!item->is_string()) {
      refuse(key + " is of the wrong kind; give text in quotes, or a list of such", key);
    }
    all.push_back(item->value_or(std::string()));
  }
  return all;
}

std::vector<Entry> Entry::entries(const std::string& key) const {
  const toml::array* array = has(key) ? find(key)->as_array() : nullptr;
  if (array == nullptr || array->empty()) {
    refuse(
        fmt::format(
            R"({0} needs a list of layers: {0} = [{{ type = "conv", channels = 32 }}, ...])", key),
        key);
  }
  // A list that came as an argument is read where it was written.
  const bool is_argument = array != table_->get(key);
  const Arguments* arguments = is_argument ? arguments_->use.arguments_ : arguments_;
  std::vector<Entry> all;
  for (const toml::node& node : *array) {
    all.emplace_back(node, *source_, arguments);
  }
  return all;
}

std::string Entry::settings() const {
  std::string text;
  for (const auto& [key, unresolved] : *table_) {
    if (key == "name" || key == "from" || key == "start" || key == "repeat") {
      continue;
    }
    text += key.str();
    const toml::node& own = *resolved(&unresolved);
    for (const toml::node* item :
         own.is_array_of_tables() ? std::vector(0, &own) : items(std::string(key.str()))) {
      text +=
          " " + (item->is_string() ? item->value_or(std::string())
                                   : fmt::format("{}", item->is_boolean() ? item->value_or(0)
                                                                          : item->value_or(0.0)));
    }
    text += "; ";
  }
  return text;
}

}  // namespace convoy
