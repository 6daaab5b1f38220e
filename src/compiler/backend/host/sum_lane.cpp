#include "compiler/backend/host/sum_lane.h"

namespace convoy {

SumLane::SumLane(World& world)
    : world_(world), thread_([this](const std::stop_token& stop) { serve(stop); }) {}

void SumLane::submit(void* values, std::size_t count, DType type) {
  if (submitted_ >= ring_.size()) {
    wait(submitted_ - ring_.size() + 1);
  }
  const std::scoped_lock lock(mutex_);
  ring_[submitted_++ % ring_.size()] = {values, count, type};
  changed_.notify_all();
}

void SumLane::wait(std::uint64_t ticket) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return done_ >= ticket || failure_; });
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

void SumLane::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!failure_ && changed_.wait(lock, stop, [&] { return done_ < submitted_; })) {
    const Sum sum = ring_[done_ % ring_.size()];
    lock.unlock();
    std::exception_ptr failure;
    try {
      world_.sum(sum.values, sum.count, sum.type);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure;
    ++done_;
    changed_.notify_all();
  }
}

}  // namespace convoy
