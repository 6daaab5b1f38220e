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
  // arguments, the keys and values that are set in its result, and its state. A reference has the
  // persistent id by which the pickle names something outside itself.
  struct Node {
    enum class Kind : std::uint8_t {
      other,
      integer,
      real,
      bytes,
      text,
      list,
      dict,
      global,
      call,
      reference
    } kind{};
    std::int64_t integer = 0;  // or a real's bits
    std::string text;
    std::vector<std::size_t> items;
  };

  using Entries = std::vector<std::pair<std::string_view, const Node*>>;

  explicit Pickle(ByteSpan file, std::size_t most_nodes = kMostNodes);

  // How many of the file's bytes it took. More may follow.
  std::size_t size() const { return size_; }
  const Node& top() const { return nodes_[top_]; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const Node& item(const Node& node, std::size_t index) const;
  bool is_call_of(const Node& node, std::string_view name) const;
  // What a dict of any class, or an object's attributes, hold under keys that are strings.
  Entries entries(const Node& node) const;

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

  std::string string_of(const Node& node) const;
  Array array_of(const Node& node) const;

  std::vector<Node> nodes_;
  std::size_t top_ = 0;
  std::size_t size_ = 0;
};

}  // namespace convoy
