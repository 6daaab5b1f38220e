#include "compiler/backend/reference/broadcasting.h"

#include <algorithm>
#include <numeric>

namespace convoy::reference {

Domain::Domain(const Memory& memory, std::initializer_list<Tensor> tensors) : memory_(memory) {
  for (const Tensor& own : tensors) {
    shape_ = {std::max(shape_.n, own.shape.n), std::max(shape_.h, own.shape.h),
              std::max(shape_.w, own.shape.w), std::max(shape_.c, own.channels())};
  }
}

std::int64_t Domain::index_in(const Tensor& tensor, std::int64_t element) const {
  const std::int64_t pixel = element / shape_.c;
  const Shape& own = tensor.shape;
  return own.index(static_cast<int>(pixel / shape_.w / shape_.h % own.n),
                   static_cast<int>(pixel / shape_.w % shape_.h % own.h),
                   static_cast<int>(pixel % shape_.w % own.w),
                   static_cast<int>(element % shape_.c % tensor.channels()));
}

Values Domain::read(const Tensor& tensor, double if_absent) const {
  const Values own = memory_.read(tensor);
  Values all(size(), if_absent);
  for (std::int64_t i = 0; tensor && i < std::ssize(all); ++i) {
    all[i] = own[index_in(tensor, i)];
  }
  return all;
}

Values Domain::sums(const Values& values, const Tensor& tensor, int span) const {
  Values own(tensor.elements());
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    own[index_in(tensor, i)] += values[i];
  }
  for (std::int64_t row = 0; row < tensor.shape.rows(); ++row) {
    for (int c = 0; c + span <= tensor.channels(); c += span) {
      double* run = &own[row * tensor.shape.c + c];
      std::fill_n(run, span, std::accumulate(run, run + span, 0.0));
    }
  }
  return own;
}

Values Domain::means(const Values& values, const Tensor& tensor, int span) const {
  Values own = sums(values, tensor, span);
  const Values counts = sums(Values(size(), 1), tensor, span);
  for (std::size_t i = 0; i < own.size(); ++i) {
    own[i] /= std::max(counts[i], 1.0);
  }
  return own;
}

}  // namespace convoy::reference
