// Counts the allocations of whole training runs. It replaces malloc, so it is a program of its own.
#include <dlfcn.h>
#include <execinfo.h>

#include <array>
#include <atomic>
#include <cstdlib>

#include "compiler/backend/cpu/cpu_backend.h"
#include "data/pack/pack.h"
#include "run/train/step_choice.h"
#include "run/train/trainer.h"
#include "tests/support/fixtures.h"

namespace {

struct Allocations {
  std::atomic<std::int64_t> ours = 0;
  std::atomic<std::int64_t> onednn_bytes = 0;
} allocations;
std::atomic<bool> counting = false;

bool called_from_onednn() {
  std::array<void*, 64> frames{};
  const int depth = ::backtrace(frames.data(), frames.size());
  return std::any_of(frames.begin(), frames.begin() + depth, [](void* frame) {
    Dl_info module{};
    return ::dladdr(frame, &module) != 0 && std::strstr(module.dli_fname, "libdnnl") != nullptr;
  });
}

// OpenMP and ld.so allocate for new threads, which start whenever the cores become crowded.
bool is_for_a_new_thread() {
  std::array<void*, 8> frames{};
  const int depth = ::backtrace(frames.data(), frames.size());
  Dl_info own{};
  ::dladdr(frames[0], &own);
  for (void* frame : std::span(frames).first(depth)) {
    if (Dl_info caller{}; ::dladdr(frame, &caller) != 0 && caller.dli_fbase != own.dli_fbase) {
      return std::strstr(caller.dli_fname, "libgomp") != nullptr ||
             std::strstr(caller.dli_fname, "ld-linux") != nullptr;
    }
  }
  return false;
}

[[maybe_unused]] void count(std::size_t bytes) {
  thread_local bool inside = false;  // backtrace() may allocate
  if (counting && !std::exchange(inside, true)) {
    called_from_onednn() ? allocations.onednn_bytes += static_cast<std::int64_t>(bytes)
                         : allocations.ours += is_for_a_new_thread() ? 0 : 1;
    inside = false;
  }
}

}  // namespace

#ifndef __SANITIZE_ADDRESS__
// operator new, fmt and the C libraries all end up in these.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-*): the names are glibc's
extern "C" {
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t each);
void* __libc_realloc(void* memory, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);

void* malloc(std::size_t bytes) { return count(bytes), __libc_malloc(bytes); }
void* calloc(std::size_t items, std::size_t each) {
  return count(items * each), __libc_calloc(items, each);
}
void* realloc(void* memory, std::size_t bytes) {
  return count(bytes), __libc_realloc(memory, bytes);
}
void* aligned_alloc(std::size_t alignment, std::size_t bytes) {
  return count(bytes), __libc_memalign(alignment, bytes);
}
int posix_memalign(void** memory, std::size_t alignment, std::size_t bytes) {
  *memory = aligned_alloc(alignment, bytes);
  return *memory != nullptr ? 0 : ENOMEM;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-*)
#endif

namespace convoy {
namespace {

// The words that close a run depend on its timings, and so does what they allocate.
struct StopsCountingAtTheEnd : Observer {
  void end_progress() override { counting = false; }
};

// On one rank, but planned for two, so that the communication lane is at work too.
// Returns how often we allocated, and how many bytes oneDNN did.
std::pair<std::int64_t, std::int64_t> allocations_in(int steps, const std::string& model,
                                                     Precision precision) {
  const test::TempFolder folder;
  pack(test::numbered_source(400, 0), folder.path());
  const Dataset data(folder.path());
  const auto world = solo_world();
  const auto backend = make_cpu_backend(*world, 2);
  const TrainConfig config{.out = folder / "run",
                           .model = {model},
                           .max_steps = steps,
                           .step = {.batch = 8,
                                    .global_batch = 8,
                                    .ranks = 2,
                                    .precision = precision,
                                    .optimizer = {.momentum = 0.9},
                                    .scaling = {.dynamic = precision == Precision::fp16}},
                           .schedule = {.curve = ScheduleKind::cosine, .lr = 0.001},
                           .sampling = {.augmentation = {.shifts = true, .hflip = 0.5}},
                           .transforms = Transforms::of(data.image(), {}, {}),
                           .normalisation = data.normalisation()};
  RunFolder run(folder / "run", {}, silent_logger());
  StopsCountingAtTheEnd observer;
  Trainer trainer(config, {.workers = 2}, data, *backend, *world,
                  step_for(config, config.step, data, *backend),
                  {.progress = RunLength(config, data).beginning()}, &run);
  trainer.start("", std::nullopt, nullptr, {}, observer);
  allocations.ours = allocations.onednn_bytes = 0;
  counting = true;
  trainer.run();
  EXPECT_FALSE(counting.exchange(false));
  return {allocations.ours, allocations.onednn_bytes};
}

TEST(Trainer, AllocatesNothingInAStep) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer has its own malloc";
#endif
  for (const auto& [model, precision] :
       {std::pair{"simple-cnn", Precision::fp32}, std::pair{"resnet20", Precision::fp16}}) {
    allocations_in(10, model, precision);  // for whatever is set up once in a process
    const auto [ours, onednn_bytes] = allocations_in(10, model, precision);
    const auto [ours_longer, onednn_bytes_longer] = allocations_in(20, model, precision);
    EXPECT_GT(ours, 0);
    EXPECT_EQ(ours_longer, ours) << model;
    // oneDNN builds a map of its arguments at each call. A tensor or a scratchpad would be more.
    EXPECT_LT((onednn_bytes_longer - onednn_bytes) / 10, 32 << 10) << model;
  }
}

}  // namespace
}  // namespace convoy
