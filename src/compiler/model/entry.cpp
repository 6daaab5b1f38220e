#include "compiler/model/entry.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace convoy {

Entry::Entry(const toml::node& node, const std::string& source)
    : table_(node.as_table()), source_(source) {
  if (table_ == nullptr) {
    throw InputError(R"({}, line {}: a layer is a table, such as {{ type = "relu" }})", source,
                     node.source().begin.line);
  }
}

void Entry::refuse(const std::string& complaint, const std::string& key) const {
  const toml::node* node = has(key) ? table_->get(key) : table_;
  throw InputError("{}, line {}: {}", source_, node->source().begin.line, complaint);
}

void Entry::allow(const std::vector<std::string>& keys) const {
  for (const auto& [key, node] : *table_) {
    if (const std::string typed(key.str()); std::ranges::count(keys, typed) == 0) {
      const std::string guess = did_you_mean(typed, keys);
      refuse(fmt::format("unknown key '{}'{}", printable(typed),
                         guess.empty() ? "; here there are " + join(keys, ", ") : guess),
             typed);
    }
  }
}

template <class T>
T Entry::value(const std::string& key, const std::optional<T>& fallback, const char* kind) const {
  const std::optional<T> found = has(key) ? table_->get(key)->value<T>() : fallback;
  if (!found) {
    refuse(fmt::format("{} is {}; give {}", key, has(key) ? "of the wrong kind" : "missing", kind),
           key);
  }
  return *found;
}

int Entry::integer(const std::string& key, int lowest, int highest,
                   std::optional<int> fallback) const {
  const double found = number(key, fallback);
  if (found < lowest || found > highest || found != std::floor(found)) {
    refuse(fmt::format("{} is {}; give a whole number from {} to {}", key, found, lowest, highest),
           key);
  }
  return static_cast<int>(found);
}

double Entry::number(const std::string& key, std::optional<double> fallback) const {
  return value(key, fallback, "a number");
}

bool Entry::flag(const std::string& key, bool fallback) const {
  return value<bool>(key, fallback, "true or false");
}

std::string Entry::text(const std::string& key, const std::optional<std::string>& fallback) const {
  return value(key, fallback, "text in quotes");
}

std::vector<Entry> Entry::entries(const std::string& key) const {
  const toml::array* array = table_->get_as<toml::array>(key);
  if (array == nullptr || array->empty()) {
    refuse(
        fmt::format(
            R"({0} needs a list of layers: {0} = [{{ type = "conv", channels = 32 }}, ...])", key),
        key);
  }
  std::vector<Entry> all;
  for (const toml::node& node : *array) {
    all.emplace_back(node, source_);
  }
  return all;
}

}  // namespace convoy
