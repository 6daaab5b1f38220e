// Reading and summing tensors whose shapes differ by broadcasting, for the reference.
#pragma once

#include <algorithm>
#include <functional>

#include "compiler/backend/reference/reference_ops.h"

namespace convoy::reference {

Values combined(Values a, const Values& b, auto combine) {
  std::ranges::transform(a, b, a.begin(), combine);
  return a;
}

inline Values times(const Values& a, const Values& b) { return combined(a, b, std::multiplies()); }

// The elements of a tensor, without its padding, in which all others that an operation has are
// seen.
class Domain {
 public:
  // The largest extents of these.
  Domain(const Memory& memory, std::initializer_list<Tensor> tensors);

  std::size_t size() const { return shape_.elements(); }
  // A value for each element.
  Values read(const Tensor& tensor, double if_absent = 0) const;
  // Each element of the tensor gets the sum of the values that it would be broadcast to, or with a
  // span, that it and the others of its run of channels would. Padding gets zeros.
  Values sums(const Values& values, const Tensor& tensor, int span = 1) const;
  Values means(const Values& values, const Tensor& tensor, int span = 1) const;
  void write(const Tensor& tensor, const Values& values) const {
    if (tensor) {
      memory_.write(tensor, sums(values, tensor));
    }
  }

 private:
  std::int64_t index_in(const Tensor& tensor, std::int64_t element) const;

  const Memory& memory_;
  Shape shape_;
};

}  // namespace convoy::reference
