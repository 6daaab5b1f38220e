// Records as flat bytes, for files that only this program reads back.
#pragma once

#include <algorithm>
#include <span>
#include <string>

namespace convoy {

// A record's fields go through one function, which takes either of these two.
class FlatWriter {
 public:
  explicit FlatWriter(std::string& bytes) : bytes_(bytes) {}

  template <class Plain>
  void value(const Plain& own) {
    bytes_.append(reinterpret_cast<const char*>(&own), sizeof own);
  }
  // A string or a vector.
  void list(const auto& own) {
    value(own.size());
    bytes_.append(reinterpret_cast<const char*>(own.data()), std::span(own).size_bytes());
  }

 private:
  std::string& bytes_;
};

class FlatReader {
 public:
  explicit FlatReader(std::span<const std::byte> bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  void value(auto& own) { take(std::as_writable_bytes(std::span(&own, 1))); }
  void list(auto& own) {
    std::size_t size = 0;
    value(size);
    own.resize(size);
    take(std::as_writable_bytes(std::span(own)));
  }

 private:
  void take(std::span<std::byte> to) {
    std::ranges::copy(rest_.first(to.size()), to.begin());
    rest_ = rest_.subspan(to.size());
  }

  std::span<const std::byte> rest_;
};

}  // namespace convoy
