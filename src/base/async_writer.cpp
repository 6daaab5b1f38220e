#include "base/async_writer.h"

#include <poll.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "base/stopwatch.h"
#include "base/storage.h"

namespace convoy {
namespace {

constexpr std::size_t kLongestBacklog = 1 << 20;

int write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t put = ::write(descriptor, text.data(), text.size());
    if (put >= 0) {
      text.remove_prefix(put);
    } else if (pollfd entry{descriptor, POLLOUT}; errno == EAGAIN) {
      ::poll(&entry, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

}  // namespace

struct AsyncWriter::Queue {
  int descriptor;
  std::mutex mutex;
  std::condition_variable changed;
  std::string waiting;
  std::string going;
  int error = 0;
  bool started = false;
  bool closed = false;

  bool is_idle() const { return waiting.empty() && going.empty(); }

  void serve() {
    std::unique_lock lock(mutex);
    while (changed.wait(lock, [&] { return closed || !waiting.empty(); }), !waiting.empty()) {
      going.swap(waiting);
      lock.unlock();
      const int outcome = write_all(descriptor, going);
      lock.lock();
      error = outcome != 0 ? outcome : error;
      going.clear();
      changed.notify_all();
    }
  }
};

AsyncWriter::AsyncWriter(int descriptor) : queue_(new Queue{descriptor}) {}

AsyncWriter::~AsyncWriter() {
  const std::scoped_lock lock(queue_->mutex);
  queue_->closed = true;
  queue_->changed.notify_all();
}

bool AsyncWriter::post(std::string_view text) {
  const std::scoped_lock lock(queue_->mutex);
  if (!queue_->started) {
    queue_->waiting.reserve(kLongestBacklog);
    queue_->going.reserve(kLongestBacklog);
    try {
      std::thread(&Queue::serve, queue_).detach();
      queue_->started = true;
    } catch (const std::system_error&) {  // at the limit on threads, which may be the very news
      queue_->error = write_all(queue_->descriptor, text);
      return true;
    }
  }
  const bool was_idle = queue_->is_idle();
  if (was_idle || queue_->waiting.size() + text.size() <= kLongestBacklog) {
    queue_->waiting += text;
    queue_->changed.notify_all();
  }
  return was_idle;
}

int AsyncWriter::drain(double seconds) {
  std::unique_lock lock(queue_->mutex);
  for (const Stopwatch watch; !queue_->is_idle();) {
    if (watch.seconds() >= seconds) {
      return ETIMEDOUT;
    }
    if (queue_->changed.wait_for(lock, std::chrono::milliseconds(20)) == std::cv_status::timeout) {
      count_progress();  // this wait has a deadline of its own
    }
  }
  return queue_->error;
}

}  // namespace convoy
