// The other ranks' side of the rendezvous.
#include <fmt/format.h>

#include <chrono>
#include <system_error>
#include <thread>

#include "base/agreement.h"
#include "base/file.h"
#include "base/stopwatch.h"
#include "run/comm/tcp/handshake.h"
#include "run/comm/tcp/notices.h"
#include "run/comm/tcp/rendezvous.h"

namespace convoy::tcp {
namespace {

constexpr double kReplySeconds = 3;
constexpr double kNameSeconds = 5;  // for a name that should be known already

class Guest {
 public:
  Guest(const RendezvousConfig& rendezvous, int rank, int size)
      : rendezvous_(rendezvous),
        host_(rendezvous.host.empty() ? "127.0.0.1" : rendezvous.host),
        credentials_(rendezvous.job, rendezvous.secret),
        rank_(rank),
        size_(size) {}

  std::string destination() const {
    return fmt::format("rank 0 at {}, port {}{}", host_, rendezvous_.ports.front(),
                       rendezvous_.ports.size() > 1 ? " or above" : "");
  }
  const std::string& obstacle() const { return obstacle_; }
  bool knows_host() const { return knows_host_; }
  // Why a listener that claimed to be this job's could not be trusted; empty if none has.
  const std::string& mistrust() const { return mistrust_; }

  // Tries each place once. The socket is open if rank 0 has welcomed this rank.
  Socket call() {
    mistrust_.clear();
    if (rendezvous_.host_is_a_guess) {
      host_ = read_host(rendezvous_).value_or(host_);
    }
    for (const std::string& address : resolve(host_)) {
      knows_host_ = true;
      for (const int port : rendezvous_.ports) {
        Greeting greeting{};
        Dialled dialled{port};
        Socket socket = reach(address, port, greeting);
        if (const std::string wanted = greeting.address.text();
            socket && !wanted.empty() && wanted != address) {
          dialled.address = greeting.address;
          socket = reach(wanted, port, greeting);
        }
        if (socket && introduce(socket, greeting, dialled)) {
          return socket;
        }
      }
    }
    return {};
  }

 private:
  Socket reach(const std::string& address, int port, Greeting& greeting) {
    Socket socket = Socket::connect(address, port, kReplySeconds);
    if (!socket) {
      obstacle_ = fmt::format("{}: {}", address, std::generic_category().message(errno));
    } else if (!socket.receive_record(greeting, kReplySeconds) || !credentials_.is_ours(greeting)) {
      obstacle_ = "another program or job answers there";
      socket = {};
    }
    return socket;
  }

  bool learn_secret(const Greeting& greeting) {
    if (!rendezvous_.secret.empty()) {
      return true;
    }
    if (greeting.secret_number == 0) {
      mistrust_ = "has a token; give all ranks of a job the same CONVOY_TOKEN";
      return false;
    }
    const std::optional<std::string> secret = read_secret(rendezvous_, greeting.secret_number);
    if (!secret) {
      mistrust_ = fmt::format(
          "has left the job's secret where this rank cannot read it; run all ranks as one user who "
          "shares {}, or set CONVOY_TOKEN to the same long random text for all",
          rendezvous_.folders.empty() ? "a folder" : rendezvous_.folders.front().string());
      return false;
    }
    credentials_ = Credentials(rendezvous_.job, *secret);
    return true;
  }

  bool introduce(const Socket& socket, const Greeting& greeting, const Dialled& dialled) {
    if (!learn_secret(greeting)) {
      return false;
    }
    const Hello hello = credentials_.hello(greeting, rank_, size_, dialled);
    Answer answer{};
    if (!socket.send_record(hello, kReplySeconds) ||
        !socket.receive_record(answer, kReplySeconds)) {
      return false;
    }
    if (!credentials_.is_genuine(hello, answer)) {
      mistrust_ = "has another token; give all ranks of a job the same CONVOY_TOKEN";
      return false;
    }
    if (answer.verdict == Verdict::wrong_size) {
      throw InputError("{} does not count {} ranks; give all the same WORLD_SIZE and --nproc",
                       destination(), size_);
    }
    if (answer.verdict != Verdict::welcome) {
      throw InputError("{} already has a rank {}; give each process its own RANK", destination(),
                       rank_);
    }
    return true;
  }

  const RendezvousConfig& rendezvous_;
  std::string host_;
  Credentials credentials_;
  int rank_;
  int size_;
  bool knows_host_ = false;
  std::string mistrust_;
  std::string obstacle_ = "the name is unknown";
};

// A try may look into a shared folder, so a large job's ranks soon make few, and not all at once.
void pause(double waited, int size) {
  constexpr double kJobTries = 400;  // a second
  const double longest = std::min(std::max(size / kJobTries, 0.2), waited);
  const double chance = 0.5 + static_cast<double>(random_number() % 1000) / 1000;
  std::this_thread::sleep_for(std::chrono::duration<double>(
      chance * (waited < 1 && size <= kMostListedRanks ? 0.01 : std::max(longest, 0.2))));
}

}  // namespace

Connections join_rendezvous(const RendezvousConfig& rendezvous, int rank, int size, double timeout,
                            Logger& logger) {
  Connections connections{.address = choose_address(rendezvous.interfaces, list_interfaces())};
  Guest guest(rendezvous, rank, size);
  bool quiet = rank < kMostListedRanks;
  // Among several ports, a stranger may hold one, and rank 0 come to the next a little later.
  const double doubt = std::min(rendezvous.ports.size() > 1 ? 30.0 : 2.0, timeout / 2);
  Stopwatch mistrusting;
  for (const Stopwatch watch;; pause(watch.seconds(), size)) {
    // Once a guest is in, rank 0 keeps the time: it alone knows who is missing.
    Socket socket = guest.call();
    if (Start start; socket && socket.receive_record(start, timeout + kReplySeconds)) {
      if (start.complete == 0) {
        throw SharedError(kExitFailed, "rank 0 gave up waiting");
      }
      if (connections.address.empty()) {
        // A host may know its own name as a loopback address, which is of no use to other hosts.
        const std::string own = socket.local_address();
        connections.address = is_loopback(own) ? start.address.text() : own;
      }
      connections.links.push_back(std::move(socket));
      return connections;
    }
    if (guest.mistrust().empty()) {
      mistrusting.lap();
    } else if (mistrusting.seconds() >= doubt) {
      throw InputError("{} {}", guest.destination(), guest.mistrust());
    }
    const bool hopeless =
        !guest.knows_host() && !rendezvous.host_may_be_late && watch.seconds() >= kNameSeconds;
    if (hopeless || watch.seconds() >= timeout) {
      throw Error(
          "cannot reach {} after {:.0f} s, in the phase 'start-up' ({}); check that it has started "
          "and that no firewall is in the way, or say where it is with --rendezvous HOST:PORT",
          guest.destination(), watch.seconds(), guest.obstacle());
    }
    if (quiet && watch.seconds() >= kQuietWait) {
      logger.info(fmt::format("rank {} is waiting for {}", rank, guest.destination()));
      quiet = false;
    }
  }
}

}  // namespace convoy::tcp
