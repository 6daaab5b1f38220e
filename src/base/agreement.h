// Error handling across ranks: one message, one exit status, and nobody left waiting.
#pragma once

#include <functional>
#include <string>

#include "base/error.h"
#include "base/world.h"

namespace convoy {

std::string host_name();
// "rank 2 (node1)", for a rank on this host.
std::string rank_on_host(int rank);

// Runs `work`, which must not communicate. If it throws on any rank, all throw a SharedError.
void together(World& world, const std::function<void()>& work);

// Runs `work`, which may communicate. If it throws anything but a SharedError, the peers may be
// waiting for this rank. So it calls World::fail() before it throws again: the destructors of the
// caller's objects might wait for the peers in turn.
void or_abort(World& world, const std::function<void()>& work);

// Gives every rank the bytes of rank 0, however many they are.
void share_bytes(World& world, std::vector<std::byte>& bytes);
// Likewise, and returns it.
std::string shared_text(World& world, std::string text);

// Throws a SharedError with `complaint` unless all ranks give the same text.
void require_same(World& world, const std::string& text, const std::string& complaint);

}  // namespace convoy
