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
#include "base/node_map.h"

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
  const NodeMap& nodes() const { return nodes_; }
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
  // Rank 0's record comes to stand for those of all ranks, by Record::merge(). They pass up the
  // nodes' tree, so rank 0 gets only a few. A record is plain data, and this allocates nothing.
  template <class Record>
  void merge_at_root(Record& record) {
    const Waiting waiting(*this);
    for (Record other; const int child : children_) {
      receive(child, std::as_writable_bytes(std::span(&other, 1)));
      record.merge(other);
    }
    if (!is_root()) {
      send(nodes_.parent_of(rank_), std::as_bytes(std::span(&record, 1)));
    }
  }
  // Ahead of sums as large as a model's gradients. It may change transport().
  virtual void connect_for_gradients() {}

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

  // Each kind of world calls it as soon as it can gather.
  void find_nodes();

 private:
  // Between a rank and its parent or child among nodes().
  virtual void send(int rank, std::span<const std::byte> bytes) = 0;
  virtual void receive(int rank, std::span<std::byte> bytes) = 0;
  // Has every rank end, wherever it is. This one may be among them.
  virtual void abort_ranks(int status) = 0;

  Logger& logger_;
  Activity activity_;
  std::mutex recorder_mutex_;
  std::function<void(const Failure&)> recorder_;
  int rank_;
  int size_;
  NodeMap nodes_;
  std::vector<int> children_;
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
