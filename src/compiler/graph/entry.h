// One table of a model's TOML file. Its errors give the line.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/toml_file.h"

namespace convoy {

class Entry {
 public:
  // What "$key" stands for within a named block: the key of the entry that uses the block, or else
  // of the block's defaults.
  struct Arguments {
    const Entry& use;
    const toml::table* defaults;
  };

  // `source` is empty for a built-in model, whose errors name no line.
  Entry(const toml::node& node, const std::string& source, const Arguments* arguments = nullptr);

  // Refuses any other key, with the nearest of these.
  void allow_only(const std::vector<std::string>& keys) const;
  // The same, but also allows the keys that every layer has.
  void allow(std::vector<std::string> keys) const;
  bool has(const std::string& key) const { return table_->contains(key); }
  // Null if it is absent.
  const toml::node* find(const std::string& key) const;
  bool is_text(const std::string& key) const { return has(key) && find(key)->is_string(); }

  // Without a fallback, the key is required.
  int integer(const std::string& key, int lowest, int highest,
              std::optional<int> fallback = {}) const;
  double number(const std::string& key, std::optional<double> fallback = {}) const;
  bool flag(const std::string& key, bool fallback) const;
  std::string text(const std::string& key, const std::optional<std::string>& fallback = {}) const;
  // The place of the key's text among the choices, of which the first is the default. `or_else` is
  // what the key takes besides text.
  std::size_t choice(const std::string& key, const std::vector<std::string>& choices,
                     const std::string& or_else = "") const;
  // These three take one value, or a list. They are empty if the key is absent.
  std::vector<int> integers(const std::string& key, int lowest, int highest) const;
  std::vector<double> numbers(const std::string& key) const;
  std::vector<std::string> texts(const std::string& key) const;
  std::vector<Entry> entries(const std::string& key) const;

  // The keys and their values, but for names, and lists of layers.
  std::string settings() const;

  // The complaint, with where the entry is.
  std::string located(const std::string& complaint) const { return located_at(*table_, complaint); }
  [[noreturn]] void refuse(const std::string& complaint, const std::string& key = "") const;
  // Gives an InputError of `work` this entry's line.
  template <class Work>
  void blame(Work work) const {
    try {
      work();
    } catch (const InputError& error) {
      refuse(error.what());
    }
  }

 private:
  template <class T>
  T value(const std::string& key, const std::optional<T>& fallback, const char* kind) const;
  const toml::node* resolved(const toml::node* node) const;
  std::vector<const toml::node*> items(const std::string& key) const;
  int whole(const std::string& key, double found, int lowest, int highest) const;
  std::string located_at(const toml::node& node, const std::string& complaint) const;
  [[noreturn]] void refuse_at(const toml::node& node, const std::string& complaint) const;

  const toml::table* table_;
  const std::string* source_;
  const Arguments* arguments_;
};

}  // namespace convoy
