// What rank 0 tells the others through a folder that they share: the job's secret, and its own
// host. Only this user can read a notice, and nobody else's is believed.
#pragma once

#include <optional>

#include "run/comm/rendezvous_config.h"

namespace convoy::tcp {

// They stand for as long as this lives.
class Notices {
 public:
  // Posts them in the first of the folders that can keep a file private.
  explicit Notices(const RendezvousConfig& rendezvous);
  Notices(const Notices&) = delete;
  Notices& operator=(const Notices&) = delete;
  ~Notices() { take_down(); }

  const std::string& secret() const { return secret_; }
  // Names the secret's file; 0 if the secret was given.
  std::uint64_t number() const { return number_; }

 private:
  bool post_in(const Path& folder, const RendezvousConfig& rendezvous);
  bool post(const Path& path, const std::string& text);
  void take_down();

  std::string secret_;
  std::uint64_t number_ = 0;
  std::vector<Path> files_;
  Path new_folder_;
};

std::optional<std::string> read_secret(const RendezvousConfig& rendezvous, std::uint64_t number);
std::optional<std::string> read_host(const RendezvousConfig& rendezvous);

}  // namespace convoy::tcp
