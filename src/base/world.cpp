#include "base/world.h"

#include <future>
#include <thread>

#include "base/agreement.h"

namespace convoy {
namespace {

class SoloWorld final : public World {
 public:
  explicit SoloWorld(Logger& logger) : World(0, 1, logger) { find_nodes(); }

  std::string transport() const override { return "none"; }
  void sum(void* /*values*/, std::size_t /*count*/, DType /*type*/) override {}
  void broadcast(std::span<std::byte> /*bytes*/) override {}
  std::vector<std::string> gather(const std::string& text) override { return {text}; }
  void barrier() override {}

 private:
  void send(int /*rank*/, std::span<const std::byte> /*bytes*/) override {}
  void receive(int /*rank*/, std::span<std::byte> /*bytes*/) override {}
  void abort_ranks(int /*status*/) override {}
};

}  // namespace

Failure Failure::of(const std::exception& error, int rank) {
  const bool sick = dynamic_cast<const BlamesNode*>(&error) != nullptr;
  return {exit_status(error), error.what(), sick ? std::optional(rank) : std::nullopt,
          dynamic_cast<const FinalError*>(&error) != nullptr};
}

void World::find_nodes() {
  nodes_ = NodeMap(gather(host_name()));
  children_ = nodes_.children_of(rank_);
}

void World::fail(const Failure& failure) {
  if (!failure.message.empty()) {
    record(failure);
  }
  logger_.fatal(failure.status, failure.message, [&] { abort_ranks(failure.status); });
}

void World::record(const Failure& failure) {
  std::unique_lock lock(recorder_mutex_);
  std::packaged_task<void()> task([failure, recorder = recorder_, log = ::dup(activity_.log)] {
    const std::string line = fmt::format("error: {}\n", failure.message);
    std::ignore = ::write(log, line.data(), line.size());
    ::close(log);
    if (recorder) {
      recorder(failure);
    }
  });
  lock.unlock();
  const std::future<void> done = task.get_future();
  try {
    std::thread(std::move(task)).detach();
    done.wait_for(std::chrono::seconds(2));
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the failure itself is news
  }
}

void World::set_failure_recorder(std::function<void(const Failure&)> recorder) {
  const std::scoped_lock lock(recorder_mutex_);
  recorder_ = std::move(recorder);
}

std::unique_ptr<World> solo_world(Logger& logger) { return std::make_unique<SoloWorld>(logger); }

}  // namespace convoy
