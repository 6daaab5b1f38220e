// Reads a Python pickle as data. Nothing in it is looked up or called: a call is just a node.
#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"

namespace convoy {

// Everything throws Damage. Protocols 0 to 5 are read.
class Pickle {
 public:
  static constexpr std::size_t kDeepest = 64;
  static constexpr std::size_t kMostNodes = 4'000'000;

  // `items` are a list's or tuple's, a dict's keys and values in turn, or a call's function,
  // arguments and state.
  struct Node {
    enum class Kind : std::uint8_t { other, integer, bytes, text, list, dict, global, call } kind{};
    std::int64_t integer = 0;
    std::string text;
    std::vector<std::size_t> items;
  };

  explicit Pickle(ByteSpan file);

  // In the dict at the top; the key may be bytes or text.
  const Node* find(std::string_view key) const;

  // From a string of either kind, or a NumPy array of uint8 in C order.
  std::string bytes(const Node& node) const;
  // From a list, or a NumPy array.
  std::vector<std::int64_t> integers(const Node& node) const;
  std::vector<std::string> strings(const Node& node) const;

 private:
  struct Array {
    std::string type;  // u1, i8 and so on
    std::string data;
  };

  const Node& item(const Node& node, std::size_t index) const;
  bool is_call_of(const Node& node, std::string_view name) const;
  std::string string_of(const Node& node) const;
  Array array_of(const Node& node) const;

  std::vector<Node> nodes_;
  std::size_t top_ = 0;
};

}  // namespace convoy
