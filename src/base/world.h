// The ranks of a job, and collectives among them on host memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/activity.h"
#include "base/dtype.h"
#include "base/error.h"
#include "base/logger.h"

namespace convoy {

// A collective failed, which is seldom the fault of the rank that sees it.
class CollectiveError : public Error {
 public:
  using Error::Error;
};

struct Failure {
  int status = kExitFailed;
  std::string message;           // empty if another rank has given it
  std::optional<int> sick_rank;  // whose node is to blame, if one is
  bool is_final = false;         // as a FinalError is

  // For an exception on that rank.
  static Failure of(const std::exception& error, int rank);
};

// All ranks make the same collective calls in the same order, each from one thread at a time.
class World {
 public:
  World(int rank, int size, Logger& logger) : logger_(logger), rank_(rank), size_(size) {}
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  virtual ~World() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }
  Activity& activity() { return activity_; }
  Logger& logger() const { return logger_; }

  // For people: the library that carries the collectives.
  virtual std::string transport() const = 0;
  // In place; bf16, f32 or f64.
  virtual void sum(void* values, std::size_t count, DType type) = 0;
  // From rank 0.
  virtual void broadcast(std::span<std::byte> bytes) = 0;
  // Every rank's text, by rank.
  virtual std::vector<std::string> gather(const std::string& text) = 0;
  virtual void barrier() = 0;

  // Gives the job up, through Logger::fatal(). Any thread may call it.
  void fail(const Failure& failure);
  // Notes it in the rank's log, and tells the recorder. It waits little for a file system.
  void record(const Failure& failure);
  // It is called from a thread that may outlive the world.
  void set_failure_recorder(std::function<void(const Failure&)> recorder);

 protected:
  // Marks a collective, for as long as it lives.
  class Waiting {
   public:
    explicit Waiting(World& world) : activity_(world.activity()) { activity_.waiting = true; }
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;
    ~Waiting() {
      activity_.waiting = false;
      activity_.tick();
    }

   private:
    Activity& activity_;
  };

 private:
  // Has every rank end, wherever it is. This one may be among them.
  virtual void abort_ranks(int status) = 0;

  Logger& logger_;
  Activity activity_;
  std::mutex recorder_mutex_;
  std::function<void(const Failure&)> recorder_;
  int rank_;
  int size_;
};

// Every rank's values, by rank. They must be plain data.
template <class T>
std::vector<T> gather_values(World& world, const std::vector<T>& own) {
  std::vector<T> all;
  for (const std::string& bytes :
       world.gather({reinterpret_cast<const char*>(own.data()), own.size() * sizeof(T)})) {
    const std::size_t before = all.size();
    all.resize(before + bytes.size() / sizeof(T));
    std::ranges::copy(bytes, reinterpret_cast<char*>(all.data() + before));
  }
  return all;
}

// One process alone, which needs neither a launcher nor MPI_Init.
std::unique_ptr<World> solo_world(Logger& logger = silent_logger());

}  // namespace convoy
