#include "data/shards/loader.h"

#include <sys/resource.h>

#include <algorithm>

#include "kernels/common/sampling.h"

namespace convoy {
namespace {

constexpr int kReadsPerWorker = 16;
constexpr int kMostReads = 128;
constexpr int kPlainTask = 16;  // a small plain sample costs less than waking a thread

// How often this thread has had to wait for something. Being preempted does not count.
long count_sleeps() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

}  // namespace

Loader::Loader(const Split& split, const Transform& transform, Sampler sampler, std::int64_t steps,
               std::span<const HostBatch> slots, int workers)
    : split_(split),
      transform_(transform),
      sampler_(std::move(sampler)),
      steps_(steps),
      slots_(slots),
      workers_(workers),
      batch_(static_cast<int>(slots.front().labels.size())),
      task_size_(transform.passes(split) ? kPlainTask : 1),
      tasks_per_step_(ceil_div(batch_, task_size_)),
      tasks_done_(slots.size()),
      idle_renderers_(workers) {
  std::ranges::generate(idle_renderers_, [] { return std::make_unique<Renderer>(); });
  const int threads = std::min({workers * kReadsPerWorker, std::max(kMostReads, workers),
                                tasks_per_step_ * static_cast<int>(slots.size())});
  threads_.reserve(threads);
  try {
    for (int i = 0; i < threads; ++i) {
      threads_.emplace_back(&Loader::work, this);
    }
  } catch (const std::system_error&) {
    // A limit on processes costs only speed.
    if (threads_.empty()) {
      throw;
    }
  }
}

Loader::~Loader() {
  const std::scoped_lock lock(mutex_);
  ending_ = true;
  freed_.notify_all();
  returned_.notify_all();
}

void Loader::await(std::int64_t step) {
  std::unique_lock lock(mutex_);
  filled_.wait(lock,
               [&] { return tasks_done_[slot_of(step, slots_)] == tasks_per_step_ || failure_; });
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

void Loader::release() {
  const std::scoped_lock lock(mutex_);
  tasks_done_[slot_of(released_++, slots_)] = 0;
  freed_.notify_one();
}

bool Loader::has_task() const {
  return busy_ < workers_ + static_cast<int>(spare_readers_) &&
         claimed_ / tasks_per_step_ < std::min(steps_, released_ + std::ssize(slots_));
}

void Loader::work() {
  Bytes buffer;
  std::unique_lock lock(mutex_);
  while (freed_.wait(lock, [&] { return ending_ || has_task(); }), !ending_) {
    const std::int64_t step = claimed_ / tasks_per_step_;
    const int first = static_cast<int>(claimed_++ % tasks_per_step_) * task_size_;
    ++busy_;
    if (has_task()) {
      freed_.notify_one();  // each wakes the next, so that no more wake than there is work for
    }
    lock.unlock();
    try {
      bool slept = false;
      for (int i = first; i < std::min(first + task_size_, batch_) && !ending_; ++i) {
        slept = fill(slots_[slot_of(step, slots_)], sampler_.cursor(step), i, buffer) || slept;
      }
      lock.lock();
      --busy_;
      spare_readers_ = std::clamp(spare_readers_ + (slept ? 1 : -0.02), 0.0, 1.0 * kMostReads);
      if (++tasks_done_[slot_of(step, slots_)] == tasks_per_step_) {
        filled_.notify_one();
      }
    } catch (...) {
      lock.lock();
      failure_ = std::current_exception();
      filled_.notify_one();
      return;
    }
  }
}

bool Loader::fill(const HostBatch& batch, const Cursor& cursor, int position, Bytes& buffer) {
  const std::size_t size = transform_.bytes();
  const std::span pixels = batch.images.subspan(position * size, size);
  const Showing showing{cursor.seed, cursor.epoch, kernels::sample_at(cursor, position)};
  const std::int64_t sample = sampler_.sample_at(cursor, position);
  batch.picks[position] = kernels::pick_for(cursor, showing.sample, position);
  // An empty position keeps whatever pixels it had: nothing of it is counted.
  batch.labels[position] = sample == kernels::kNoSample ? kNoLabel : split_.label(sample);
  if (sample == kernels::kNoSample) {
    return false;
  }
  const long sleeps = count_sleeps();
  if (transform_.passes(split_)) {
    split_.read(sample, pixels);
    return count_sleeps() > sleeps;
  }
  const ByteSpan bytes = split_.fetch(sample, buffer);
  const bool slept = count_sleeps() > sleeps;
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [&] { return ending_ || !idle_renderers_.empty(); });
  if (ending_) {
    return slept;
  }
  std::unique_ptr<Renderer> renderer = std::move(idle_renderers_.back());
  idle_renderers_.pop_back();
  lock.unlock();
  renderer->render(split_, sample, bytes, transform_, showing, pixels.data());
  lock.lock();
  idle_renderers_.push_back(std::move(renderer));
  returned_.notify_one();
  return slept;
}

}  // namespace convoy
