// What rank 0 and a guest say to each other before they trust the connection. Each proves that it
// knows the job's secret without sending it. All records have a fixed size.
#pragma once

#include <array>
#include <cstdint>

#include "run/comm/rendezvous_config.h"

namespace convoy::tcp {

using Digest = std::array<std::uint8_t, 32>;

Digest random_digest();
// In a time that tells nothing of either.
bool equal(const Digest& a, const Digest& b);

// Text in a record. A peer need not have ended it.
struct Name {
  std::array<char, 64> letters{};

  static Name of(const std::string& text);
  std::string text() const;
};

// Rank 0 speaks first, so that a guest sends nothing to a listener that is not its own.
struct Greeting {
  Digest job;
  Digest challenge;
  Name address;                     // where to come instead, if rank 0 wants a certain interface
  std::uint64_t secret_number = 0;  // as Notices has it
};

// Where a guest believes rank 0 to be. It is signed, or a stranger who held one of the job's other
// ports could pass the handshake on, and stay in the middle.
struct Dialled {
  std::int32_t port = 0;
  Name address;  // only if a greeting sent it there
};

struct Hello {
  std::int32_t rank = 0;
  std::int32_t size = 0;
  Dialled dialled;
  Digest challenge;
  Digest proof;
};

enum class Verdict : std::uint8_t { welcome, wrong_secret, wrong_size, rank_taken };

struct Answer {
  Verdict verdict = Verdict::welcome;
  Digest proof;
};

// Ends the wait of a guest that was welcomed.
struct Start {
  std::uint8_t complete = 0;
  Name address;  // of rank 0's host, as other hosts reach it
};

class Credentials {
 public:
  Credentials(const std::string& job, const std::string& secret);

  Greeting greet(const std::string& address, std::uint64_t secret_number) const;
  bool is_ours(const Greeting& greeting) const { return greeting.job == job_; }
  Hello hello(const Greeting& greeting, int rank, int size, const Dialled& dialled) const;
  bool is_genuine(const Greeting& greeting, const Hello& hello) const;
  Answer answer(const Hello& hello, Verdict verdict) const;
  bool is_genuine(const Hello& hello, const Answer& answer) const;

 private:
  Digest sign(const std::string& purpose, const Digest& challenge) const;

  Digest job_;
  Digest key_;
};

}  // namespace convoy::tcp
