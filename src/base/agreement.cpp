#include "base/agreement.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

namespace convoy {
namespace {

void share(World& world, auto& bytes) {
  std::size_t size = bytes.size();
  world.broadcast(std::as_writable_bytes(std::span(&size, 1)));
  bytes.resize(size);
  world.broadcast(std::as_writable_bytes(std::span(bytes)));
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string rank_on_host(int rank) { return fmt::format("rank {} ({})", rank, host_name()); }

void together(World& world, const std::function<void()>& work) {
  std::string outcome;  // the exit status as one byte, then the message
  try {
    work();
  } catch (const std::exception& error) {
    outcome = static_cast<char>(exit_status(error)) + std::string(error.what());
    world.record(Failure::of(error, world.rank()));
  }
  const std::vector<std::string> outcomes = world.gather(outcome);
  const auto first = std::ranges::find_if_not(outcomes, &std::string::empty);
  if (first == outcomes.end()) {
    return;
  }
  std::string message = first->substr(1);
  if (std::ranges::count(outcomes, *first) < world.size()) {
    const auto rank = first - outcomes.begin();
    const auto others = world.size() - std::ranges::count(outcomes, std::string()) - 1;
    message = fmt::format("rank {} ({}): {}{}", rank, world.nodes().hosts()[rank], message,
                          others > 0 ? fmt::format(" ({} more failed)", others) : "");
  }
  throw SharedError(first->front(), message);
}

void or_abort(World& world, const std::function<void()>& work) {
  try {
    work();
  } catch (const SharedError&) {
    throw;
  } catch (const std::exception& error) {
    if (dynamic_cast<const CollectiveError*>(&error) != nullptr) {
      // If a rank has died, the watchdog names it and ends the job within this time.
      world.activity().cut_off = true;
      std::this_thread::sleep_for(std::chrono::seconds(5));
    }
    Failure failure = Failure::of(error, world.rank());
    if (world.size() > 1) {
      failure.message = fmt::format("{}: {}", rank_on_host(world.rank()), failure.message);
    }
    world.fail(failure);
    throw;
  }
}

void share_bytes(World& world, std::vector<std::byte>& bytes) { share(world, bytes); }

std::string shared_text(World& world, std::string text) {
  share(world, text);
  return text;
}

void require_same(World& world, const std::string& text, const std::string& complaint) {
  const std::vector<std::string> odd = world.gather(text == shared_text(world, text) ? "" : "x");
  if (const auto rank = std::ranges::find(odd, "x") - odd.begin(); rank < world.size()) {
    throw SharedError(kExitBadInput, fmt::format("ranks 0 and {} {}", rank, complaint));
  }
}

}  // namespace convoy
