// The ranks of a job, and collectives among them on host memory.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/error.h"
#include "comm/beat.h"
#include "comm/meeting.h"

namespace convoy {

// A collective failed, which is seldom the fault of the rank that sees it.
class CollectiveError : public Error {
 public:
  using Error::Error;
};

// All ranks make the same collective calls in the same order, each from one thread at a time.
class World {
 public:
  World(int rank, int size) : rank_(rank), size_(size) {}
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  virtual ~World() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }
  Activity& activity() { return activity_; }

  // For people: the library that carries the collectives.
  virtual std::string transport() const = 0;
  // In place; f32 or f64.
  virtual void sum(void* values, std::size_t count, DType type) = 0;
  // From rank 0.
  virtual void broadcast(std::span<std::byte> bytes) = 0;
  // Every rank's text, by rank.
  virtual std::vector<std::string> gather(const std::string& text) = 0;
  virtual void barrier() = 0;
  // Ends every rank, wherever the others are. Any thread may call it.
  [[noreturn]] virtual void abort(int status) = 0;

  // The watchdog's own channel, between rank 0 and each other rank, for one further thread. Neither
  // call waits or throws. post() returns false if the beat could not be sent just now.
  virtual bool post(int rank, const Beat& beat) = 0;
  virtual std::optional<Beat> receive() = 0;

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
  Activity activity_;
  int rank_;
  int size_;
};

// One process alone, which needs neither a launcher nor MPI_Init.
std::unique_ptr<World> solo_world();

// Initialises MPI, and finalises it when destroyed.
std::unique_ptr<World> mpi_world();

// Meets the other ranks within `timeout` seconds, and then talks to them through Gloo.
std::unique_ptr<World> tcp_world(const Meeting& meeting, int rank, int size, double timeout);

}  // namespace convoy
