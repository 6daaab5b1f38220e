#include "base/pickle.h"

#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/pickle_machine.h"

namespace convoy {

Pickle::Pickle(ByteSpan file, std::size_t most_nodes) {
  ByteSpan rest = file;
  top_ = run_pickle(rest, most_nodes, nodes_);
  size_ = file.size() - rest.size();
  std::vector<bool> seen(nodes_.size());
  std::vector<std::size_t> level = {top_};
  for (std::size_t depth = 0; !level.empty(); ++depth) {
    if (depth > kDeepest) {
      throw Damage("it nests more than {} deep", kDeepest);
    }
    for (const std::size_t parent : std::exchange(level, {})) {
      for (const std::size_t child : nodes_[parent].items) {
        if (!seen[child]) {
          seen[child] = true;
          level.push_back(child);
        }
      }
    }
  }
}

const Pickle::Node& Pickle::item(const Node& node, std::size_t index) const {
  if (index >= node.items.size()) {
    throw Damage("it holds an object that is not plain data");
  }
  return nodes_[node.items[index]];
}

bool Pickle::is_call_of(const Node& node, std::string_view name) const {
  return node.kind == Node::Kind::call && item(node, 0).text == name;
}

Pickle::Entries Pickle::entries(const Node& node) const {
  Entries found;
  const auto add_pairs = [&](const Node& holder, std::size_t first) {
    for (std::size_t i = first; i + 1 < holder.items.size(); i += 2) {
      if (const Node& key = item(holder, i);
          key.kind == Node::Kind::text || key.kind == Node::Kind::bytes) {
        found.emplace_back(key.text, &item(holder, i + 1));
      }
    }
  };
  if (node.kind == Node::Kind::dict) {
    add_pairs(node, 0);
  } else if (is_call_of(node, "OrderedDict") && !item(node, 1).items.empty()) {
    // Python 2 passes the pairs as an argument.
    for (const std::size_t pair : item(item(node, 1), 0).items) {
      if (nodes_[pair].items.size() == 2) {
        add_pairs(nodes_[pair], 0);
      }
    }
  } else if (node.kind == Node::Kind::call && node.items.size() != 3) {
    add_pairs(node, 2);
  } else if (node.kind == Node::Kind::call && item(node, 2).kind == Node::Kind::dict) {
    add_pairs(item(node, 2), 0);
  }
  return found;
}

// Under protocols up to 2, Python 3 writes bytes as a call that encodes text in Latin-1.
std::string Pickle::string_of(const Node& node) const {
  if (node.kind == Node::Kind::bytes || node.kind == Node::Kind::text) {
    return node.text;
  }
  if (!is_call_of(node, "encode")) {
    throw Damage("it holds something else where a string belongs");
  }
  std::string bytes;
  for (char lead = 0; const char byte : item(item(node, 1), 0).text) {
    if ((byte & 0xc0) != 0xc0) {
      bytes += static_cast<char>((byte & 0x80) == 0 ? byte : (lead & 3) << 6 | (byte & 0x3f));
    }
    lead = byte;
  }
  return bytes;
}

const Pickle::Node* Pickle::find(std::string_view key) const {
  constexpr std::size_t kMostKeys = 100;
  const Node& top = nodes_[top_];
  for (std::size_t i = 0;
       i + 1 < std::min(top.items.size(), 2 * kMostKeys) && top.kind == Node::Kind::dict; i += 2) {
    if (string_of(item(top, i)) == key) {
      return &item(top, i + 1);
    }
  }
  return nullptr;
}

Pickle::Array Pickle::array_of(const Node& node) const {
  const auto type_of = [&](const Node& dtype) { return string_of(item(item(dtype, 1), 0)); };
  if (is_call_of(node, "scalar")) {  // of type and data
    return {type_of(item(item(node, 1), 0)), string_of(item(item(node, 1), 1))};
  }
  if (is_call_of(node, "_frombuffer") &&
      string_of(item(item(node, 1), 3)) == "C") {  // data, type, shape, order
    return {type_of(item(item(node, 1), 1)), string_of(item(item(node, 1), 0))};
  }
  if (is_call_of(node, "_reconstruct") &&
      item(item(node, 2), 3).integer == 0) {  // version, shape, type, Fortran, data
    return {type_of(item(item(node, 2), 2)), string_of(item(item(node, 2), 4))};
  }
  throw Damage("it holds something else where a NumPy array in C order belongs");
}

std::string Pickle::bytes(const Node& node) const {
  if (node.kind != Node::Kind::call || is_call_of(node, "encode")) {
    return string_of(node);
  }
  Array array = array_of(node);
  if (array.type != "u1") {
    throw Damage("its images are not uint8");
  }
  return std::move(array.data);
}

std::vector<std::int64_t> Pickle::integers(const Node& node) const {
  std::vector<std::int64_t> values;
  const auto add = [&](const Node& own) {
    const auto [type, data] = array_of(own);
    const std::size_t size =
        type.size() == 2 && (type[0] == 'i' || type[0] == 'u') ? type[1] - '0' : 0;
    if (size < 1 || size > 8 || (&own != &node && data.size() != size)) {
      throw Damage("its labels are not whole numbers");
    }
    for (std::size_t at = 0; at + size <= data.size(); at += size) {
      std::memcpy(&values.emplace_back(), &data[at], size);
    }
  };
  if (node.kind != Node::Kind::list) {
    add(node);
    return values;
  }
  for (const std::size_t index : node.items) {
    const Node& own = nodes_[index];
    own.kind == Node::Kind::integer ? values.push_back(own.integer) : add(own);
  }
  return values;
}

std::vector<std::string> Pickle::strings(const Node& node) const {
  constexpr std::size_t kLongest = 4096;
  std::vector<std::string> values;
  for (std::size_t total = 0; const std::size_t index : node.items) {
    total += values.emplace_back(string_of(nodes_[index])).size();
    if (values.back().size() > kLongest || total > kMostNodes * 64) {
      throw Damage("its names are longer than {} bytes, or too many", kLongest);
    }
  }
  return values;
}

}  // namespace convoy
