#include "base/pickle_machine.h"

#include <bit>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"

namespace convoy {
namespace {

using PickleKind = Pickle::Node::Kind;

// Protocol 0 writes bytes as Python's repr() does, and text with \u escapes.
std::string unescaped(std::string_view line, bool is_text) {
  std::u32string letters;
  for (std::size_t at = 0; at < line.size(); ++at) {
    char32_t letter = static_cast<std::uint8_t>(line[at]);
    const char next = letter == '\\' && at + 1 < line.size() ? line[at + 1] : '\0';
    const int digits = is_text ? (next == 'u' ? 4 : next == 'U' ? 8 : 0) : next == 'x' ? 2 : 0;
    if (digits > 0) {
      letter =
          std::strtoul(std::string(line.substr(at + 2, digits)).c_str(), nullptr, 16) % 0x110000;
      at += digits + 1;
    } else if (next != '\0' && !is_text) {
      letter = next == 'n' ? '\n' : next == 'r' ? '\r' : next == 't' ? '\t' : next;
      ++at;
    }
    letters += letter;
  }
  return is_text ? from_utf32(letters) : std::string(letters.begin(), letters.end());
}

class PickleMachine {
 public:
  PickleMachine(ByteSpan file, std::size_t most_nodes, std::vector<Pickle::Node>& nodes)
      : rest_(as_text(file)), most_nodes_(most_nodes), nodes_(nodes) {}

  std::size_t bytes_left() const { return rest_.size(); }

  std::size_t run() {
    for (std::size_t steps = 0;; ++steps) {
      const auto code = static_cast<std::uint8_t>(take(1)[0]);
      if (code == '.') {
        return pop();
      }
      if (steps > 4 * most_nodes_ || nodes_.size() > most_nodes_) {
        throw Damage("it has more than {} objects", most_nodes_);
      }
      if (!push_value(code) && !build(code) && !shuffle(code)) {
        throw Damage("it has the opcode 0x{:02x}, which plain data does not need", code);
      }
    }
  }

 private:
  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) {
      throw Damage("it is cut short");
    }
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  std::uint64_t number(std::size_t size) {
    std::uint64_t value = 0;
    for (std::size_t i = 0; const char byte : take(size)) {
      value |= i < 8 ? std::uint64_t{static_cast<std::uint8_t>(byte)} << 8 * i++ : 0;
    }
    return value;
  }

  std::int64_t signed_number(std::size_t size) {
    const std::size_t spare = size == 0 || size >= 8 ? 0 : 64 - 8 * size;
    return static_cast<std::int64_t>(number(size) << spare) >> spare;
  }

  std::int64_t number_in_line() { return std::strtoll(std::string(line()).c_str(), nullptr, 10); }

  bool push(Pickle::Node node) {
    stack_.push_back(nodes_.size());
    nodes_.push_back(std::move(node));
    return true;
  }
  bool push_integer(std::int64_t value) { return push({PickleKind::integer, value}); }
  bool push_real(std::uint64_t bits) {
    return push({PickleKind::real, std::bit_cast<std::int64_t>(bits)});
  }
  bool push_string(PickleKind kind, std::string_view text) {
    return push({kind, 0, std::string(text)});
  }

  std::vector<std::size_t> pop_many(std::size_t count) {
    if (count > stack_.size()) {
      throw Damage("it is no pickle");
    }
    std::vector<std::size_t> items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }
  std::size_t pop() { return pop_many(1).front(); }
  std::size_t top() { return stack_.emplace_back(pop()); }

  std::vector<std::size_t> pop_to_mark() {
    const std::size_t mark = marks_.empty() ? SIZE_MAX / 2 : marks_.back();
    std::vector<std::size_t> items = pop_many(stack_.size() - mark);
    marks_.pop_back();
    return items;
  }

  bool extend(const std::vector<std::size_t>& items) {
    std::vector<std::size_t>& own = nodes_[top()].items;
    own.insert(own.end(), items.begin(), items.end());
    return true;
  }

  bool push_value(std::uint8_t code) {
    using enum PickleKind;
    // clang-format off
    switch (code) {
      case 'N': return push({});
      case 0x88: return push_integer(1);
      case 0x89: return push_integer(0);
      case 'K': return push_integer(static_cast<std::int64_t>(number(1)));
      case 'M': return push_integer(static_cast<std::int64_t>(number(2)));
      case 'J': return push_integer(signed_number(4));
      case 0x8a: return push_integer(signed_number(number(1)));
      case 'I': case 'L': return push_integer(number_in_line());
      case 0x8b: return push_integer(signed_number(number(4)));
      case 'F': return push_real(
                    std::bit_cast<std::uint64_t>(parse_number<double>(line()).value_or(0)));
      case 'G': return push_real(__builtin_bswap64(number(8)));
      case 'U': case 'C': return push_string(bytes, take(number(1)));
      case 'T': case 'B': return push_string(bytes, take(number(4)));
      case 0x8e: case 0x96: return push_string(bytes, take(number(8)));
      case 0x8c: return push_string(text, take(number(1)));
      case 'X': return push_string(text, take(number(4)));
      case 0x8d: return push_string(text, take(number(8)));
      case 'V': return push_string(text, unescaped(line(), true));
      case 'S': { take(1); const std::string_view quoted = line();
                  return push_string(bytes, unescaped(quoted.substr(0, quoted.size() - 1), false)); }
      case 'c': line(); return push_string(global, line());
      default: return false;
    }
    // clang-format on
  }

  bool build(std::uint8_t code) {
    using enum PickleKind;
    // clang-format off
    switch (code) {
      case ']': case ')': case 0x8f: return push({list});
      case '}': return push({dict});
      case 'l': case 't': case 0x91: return push({.kind = list, .items = pop_to_mark()});
      case 'd': return push({.kind = dict, .items = pop_to_mark()});
      case 0x85: case 0x86: case 0x87: return push({.kind = list, .items = pop_many(code - 0x84)});
      case 'R': case 0x81: return push({.kind = call, .items = pop_many(2)});
      case 0x92: pop(); return push({.kind = call, .items = pop_many(2)});  // without its keywords
      case 'Q': return push({.kind = reference, .items = pop_many(1)});
      case 0x93: return push_string(global, std::string_view(nodes_[pop_many(2)[1]].text).substr(0, 99));
      case 'a': case 'b': return extend(pop_many(1));
      case 's': return extend(pop_many(2));
      case 'e': case 'u': case 0x90: return extend(pop_to_mark());
      default: return false;
    }
    // clang-format on
  }

  void recall(std::uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) {
      throw Damage("it is no pickle");
    }
    stack_.push_back(found->second);
  }

  bool shuffle(std::uint8_t code) {
    // clang-format off
    switch (code) {
      case '(': marks_.push_back(stack_.size()); break;
      case 0x80: take(1); break;  // the protocol
      case 0x95: take(8); break;  // a frame's length
      case 0x98: break;           // a buffer is read-only
      case '0': pop(); break;
      case 'p': memo_[number_in_line()] = top(); break;
      case 'q': memo_[number(1)] = top(); break;
      case 'r': memo_[number(4)] = top(); break;
      case 0x94: memo_.emplace(memo_.size(), top()); break;
      case 'g': recall(number_in_line()); break;
      case 'h': recall(number(1)); break;
      case 'j': recall(number(4)); break;
      default: return false;
    }
    // clang-format on
    if (marks_.size() > Pickle::kDeepest) {
      throw Damage("it nests more than {} deep", Pickle::kDeepest);
    }
    return true;
  }

  std::string_view rest_;
  std::size_t most_nodes_;
  std::vector<Pickle::Node>& nodes_;
  std::vector<std::size_t> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::uint64_t, std::size_t> memo_;
};

}  // namespace

std::size_t run_pickle(ByteSpan& file, std::size_t most_nodes, std::vector<Pickle::Node>& nodes) {
  PickleMachine machine(file, most_nodes, nodes);
  const std::size_t top = machine.run();
  file = file.last(machine.bytes_left());
  return top;
}

}  // namespace convoy
