// Runs tasks on several threads, and hands their results back in the order in which they came.
#pragma once

#include <deque>
#include <functional>
#include <future>

namespace convoy {

template <class Result>
class InOrder {
 public:
  // `use` runs on the caller's thread.
  InOrder(int threads, std::function<void(Result)> use)
      : most_(std::size_t{2} * threads), use_(std::move(use)) {}

  // Waits while too many are under way. This and finish() rethrow a task's failure.
  template <class Task>
  void add(Task task) {
    if (running_.size() >= most_) {
      use_oldest();
    }
    running_.push_back(std::async(std::launch::async, std::move(task)));
  }

  void finish() {
    while (!running_.empty()) {
      use_oldest();
    }
  }

 private:
  void use_oldest() {
    std::future<Result> oldest = std::move(running_.front());
    running_.pop_front();
    use_(oldest.get());
  }

  std::size_t most_;  // twice the threads, so that one slow task leaves no core idle
  std::function<void(Result)> use_;
  std::deque<std::future<Result>> running_;
};

}  // namespace convoy
