#include "data/shards/loader.h"

#include <sys/resource.h>

#include <algorithm>

#include "kernels/common/sampling.h"

namespace convoy {
namespace {

constexpr int kReadsPerWorker = 16;
constexpr int kMostReads = 128;
constexpr int kPlainTask = 16;  // a small plain sample costs less than waking a thread
constexpr int kRunTask = 64;

// How often this thread has had to wait for something. Being preempted does not count.
long count_sleeps() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

}  // namespace

Loader::Loader(const Split& split, const Transform& transform, Sampler sampler, std::int64_t steps,
               std::span<const HostBatch> slots, int workers, Reading reading)
    : split_(split),
      transform_(transform),
      sampler_(std::move(sampler)),
      steps_(steps),
      slots_(slots),
      workers_(workers),
      reading_(reading),
      batch_(static_cast<int>(slots.front().labels.size())),
      task_size_(reading.in_runs           ? kRunTask
                 : transform.passes(split) ? kPlainTask
                                           : 1),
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
  filled_.wait(lock, [&] { return loaded_ > step || failure_; });
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

void Loader::release() {
  const std::scoped_lock lock(mutex_);
  ++released_;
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
      const bool slept = run_task(step, first, buffer);
      lock.lock();
      --busy_;
      spare_readers_ = std::clamp(spare_readers_ + (slept ? 1 : -0.02), 0.0, 1.0 * kMostReads);
      finish_task(step);
    } catch (...) {
      lock.lock();
      failure_ = std::current_exception();
      filled_.notify_one();
      return;
    }
  }
}

void Loader::finish_task(std::int64_t step) {
  ++tasks_done_[slot_of(step, slots_)];
  while (tasks_done_[slot_of(loaded_, slots_)] == tasks_per_step_) {
    if (reading_.blocks != nullptr) {
      reading_.blocks->loaded(sampler_.cursor(loaded_));
    }
    tasks_done_[slot_of(loaded_++, slots_)] = 0;
    filled_.notify_one();
  }
}

bool Loader::run_task(std::int64_t step, int first, Bytes& buffer) {
  const HostBatch& batch = slots_[slot_of(step, slots_)];
  const Cursor cursor = sampler_.cursor(step);
  const int end = std::min(first + task_size_, batch_);
  bool slept = false;
  if (reading_.in_runs) {
    const long sleeps = count_sleeps();
    split_.scan(cursor.place + first, std::min(cursor.place + end, split_.size()), buffer,
                [&](const StoredSample& stored) {
                  slept = slept || (first % task_size_ == 0 && count_sleeps() > sleeps);
                  split_.check(stored);
                  place(batch, cursor, first++, stored);
                });
  }
  for (; first < end && !ending_; ++first) {
    slept = fill(batch, cursor, first, buffer) || slept;
  }
  return slept;
}

bool Loader::fill(const HostBatch& batch, const Cursor& cursor, int position, Bytes& buffer) {
  if (reading_.blocks != nullptr) {
    if (const auto stored = reading_.blocks->find(cursor, position, ending_)) {
      place(batch, cursor, position, *stored);
      return false;
    }
  }
  const std::int64_t sample = sampler_.sample_at(cursor, position);
  if (sample == kernels::kNoSample || ending_) {
    // An empty position keeps whatever pixels it had: nothing of it is counted.
    batch.picks[position] = {position};
    batch.labels[position] = kNoLabel;
    return false;
  }
  const long sleeps = count_sleeps();
  const std::size_t size = transform_.bytes();
  const StoredSample stored =
      transform_.passes(split_)
          ? StoredSample{sample, split_.read(sample, batch.images.subspan(position * size, size))}
          : split_.fetch(sample, buffer);
  const bool slept = count_sleeps() > sleeps;
  place(batch, cursor, position, stored);
  return slept;
}

// A sample without bytes has been read into its place.
void Loader::place(const HostBatch& batch, const Cursor& cursor, int position,
                   const StoredSample& stored) {
  std::uint8_t* pixels = &batch.images[position * transform_.bytes()];
  const Showing showing{cursor.seed, cursor.epoch, kernels::sample_at(cursor, position)};
  batch.picks[position] = kernels::pick_for(cursor, showing.sample, position);
  batch.labels[position] = stored.label;
  if (transform_.passes(split_)) {
    std::ranges::copy(stored.bytes, pixels);
    return;
  }
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [&] { return ending_ || !idle_renderers_.empty(); });
  if (ending_) {
    return;
  }
  std::unique_ptr<Renderer> renderer = std::move(idle_renderers_.back());
  idle_renderers_.pop_back();
  lock.unlock();
  renderer->render(split_, stored.sample, stored.bytes, transform_, showing, pixels);
  lock.lock();
  idle_renderers_.push_back(std::move(renderer));
  returned_.notify_one();
}

}  // namespace convoy
