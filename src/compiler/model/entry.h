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
  Entry(const toml::node& node, const std::string& source);

  // Refuses any other key, with the nearest of these.
  void allow(const std::vector<std::string>& keys) const;
  bool has(const std::string& key) const { return table_->contains(key); }

  // Without a fallback, the key is required.
  int integer(const std::string& key, int lowest, int highest,
              std::optional<int> fallback = {}) const;
  double number(const std::string& key, std::optional<double> fallback = {}) const;
  bool flag(const std::string& key, bool fallback) const;
  std::string text(const std::string& key, const std::optional<std::string>& fallback = {}) const;
  std::vector<Entry> entries(const std::string& key) const;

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

  const toml::table* table_;
  std::string source_;
};

}  // namespace convoy
