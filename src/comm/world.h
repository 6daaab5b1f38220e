// The ranks of a job, and collectives among them on host memory.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"

namespace convoy {

// All ranks make the same calls in the same order, each from one thread at a time.
class World {
 public:
  World(int rank, int size) : rank_(rank), size_(size) {}
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  virtual ~World() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }

  // In place; f32 or f64.
  virtual void sum(void* values, std::size_t count, DType type) = 0;
  // From rank 0.
  virtual void broadcast(std::span<std::byte> bytes) = 0;
  // Every rank's text, by rank.
  virtual std::vector<std::string> gather(const std::string& text) = 0;
  virtual void barrier() = 0;
  // Ends every rank, wherever the others are.
  [[noreturn]] virtual void abort(int status) = 0;

 private:
  int rank_;
  int size_;
};

// One process alone, which needs neither a launcher nor MPI_Init.
std::unique_ptr<World> solo_world();

// Initialises MPI, and finalises it when destroyed.
std::unique_ptr<World> mpi_world();

}  // namespace convoy
