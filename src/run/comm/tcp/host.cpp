// Rank 0's side of the rendezvous.
#include <fmt/ranges.h>
#include <poll.h>

#include <algorithm>
#include <deque>
#include <system_error>

#include "base/error.h"
#include "base/node_map.h"
#include "base/stopwatch.h"
#include "run/comm/tcp/handshake.h"
#include "run/comm/tcp/notices.h"
#include "run/comm/tcp/rendezvous.h"

namespace convoy::tcp {
namespace {

// A host's own name may stand for a loopback address there, and for another one elsewhere.
std::string address_to_listen_at(const RendezvousConfig& rendezvous) {
  const std::string& host = rendezvous.host_is_a_guess ? rendezvous.own_host : rendezvous.host;
  if (host.empty() ||
      (host == "localhost" && !rendezvous.host_is_a_guess && rendezvous.interfaces.empty())) {
    return "127.0.0.1";
  }
  const bool is_numeric = host.find_first_not_of("0123456789.:") == std::string::npos;
  return is_numeric && is_loopback(host) && rendezvous.interfaces.empty() ? host : "";
}

// Sets `chosen` to the port, if there was a choice. The only one may be reached through another.
Socket open_listener(const RendezvousConfig& rendezvous, std::optional<int>& chosen) {
  for (const int port : rendezvous.ports) {
    if (Socket socket = Socket::listen(address_to_listen_at(rendezvous), port)) {
      chosen = rendezvous.ports.size() > 1 ? std::optional(port) : std::nullopt;
      return socket;
    }
  }
  const std::string message =
      fmt::format("rank 0 cannot listen on port {}: {}; choose another with --rendezvous HOST:PORT",
                  fmt::join(rendezvous.ports, ", "), std::generic_category().message(errno));
  // Ports that follow from the job are others at its next start.
  rendezvous.ports.size() > 1 ? throw Error("{}", message) : throw InputError("{}", message);
}

// Nothing here waits for any one caller, so a silent or babbling one holds nobody up.
class Reception {
 public:
  Reception(const RendezvousConfig& rendezvous, int size)
      : notices_(rendezvous),
        credentials_(rendezvous.job, notices_.secret()),
        wanted_address_(choose_address(rendezvous.interfaces, list_interfaces())),
        listener_(open_listener(rendezvous, port_)),
        guests_(size) {}

  std::vector<int> missing() const {
    std::vector<int> ranks;
    for (int rank = 1; rank < std::ssize(guests_); ++rank) {
      if (!guests_[rank]) {
        ranks.push_back(rank);
      }
    }
    return ranks;
  }
  int turned_away() const { return turned_away_; }

  void serve() {
    const std::vector<pollfd> news = await_news();
    for (auto own = news.begin(); Socket& guest : guests_) {
      if (guest && (own++)->revents != 0) {
        guest = {};  // it has left, and may come again
      }
    }
    for (Caller& caller : callers_) {
      if (const std::optional<Hello> hello = caller.inbox.read(caller.socket)) {
        answer(caller, *hello);
      } else if (!caller.socket) {
        ++turned_away_;
      }
    }
    std::erase_if(callers_, [](const Caller& caller) { return !caller.socket; });
    for (std::size_t count = 0; count < kSpareCallers; ++count) {
      Socket socket = listener_.accept();
      if (!socket) {
        break;
      }
      greet(std::move(socket));
    }
  }

  Connections close(bool complete) {
    listener_ = {};
    std::string address = wanted_address_;
    for (const Socket& guest : guests_) {
      if (guest && wanted_address_.empty() && (address.empty() || is_loopback(address))) {
        address = guest.local_address();
      }
    }
    for (const Socket& guest : guests_) {
      guest.send_record(Start{static_cast<std::uint8_t>(complete), Name::of(address)}, 1);
    }
    return {std::move(guests_), address};
  }

 private:
  struct Caller {
    Socket socket;
    Greeting greeting;
    Inbox<Hello> inbox;
  };

  // Those of the guests that are there come first, in order.
  std::vector<pollfd> await_news() const {
    std::vector<pollfd> sockets;
    for (const Socket& guest : guests_) {
      if (guest) {
        sockets.push_back({guest.descriptor(), POLLIN});
      }
    }
    sockets.push_back({listener_.descriptor(), POLLIN});
    for (const Caller& caller : callers_) {
      sockets.push_back({caller.socket.descriptor(), POLLIN});
    }
    ::poll(sockets.data(), sockets.size(), 100);
    return sockets;
  }

  void greet(Socket socket) {
    const Greeting greeting = credentials_.greet(wanted_address_, notices_.number());
    if (socket.send_record(greeting, 0)) {
      callers_.push_back({std::move(socket), greeting});
    }
    if (callers_.size() > guests_.size() + kSpareCallers) {
      callers_.pop_front();
    }
  }

  Verdict judge(const Greeting& greeting, const Hello& hello) const {
    const std::string address = hello.dialled.address.text();
    if (!credentials_.is_genuine(greeting, hello) ||
        hello.dialled.port != port_.value_or(hello.dialled.port) ||
        (!address.empty() && address != wanted_address_)) {
      return Verdict::wrong_secret;
    }
    if (hello.size != std::ssize(guests_)) {
      return Verdict::wrong_size;
    }
    const bool free = hello.rank > 0 && hello.rank < hello.size && !guests_[hello.rank];
    return free ? Verdict::welcome : Verdict::rank_taken;
  }

  void answer(Caller& caller, const Hello& hello) {
    Socket socket = std::move(caller.socket);
    const Verdict verdict = judge(caller.greeting, hello);
    if (socket.send_record(credentials_.answer(hello, verdict), 0) && verdict == Verdict::welcome) {
      guests_[hello.rank] = std::move(socket);
    } else {
      ++turned_away_;
    }
  }

  Notices notices_;
  Credentials credentials_;
  std::string wanted_address_;
  std::optional<int> port_;
  Socket listener_;
  std::vector<Socket> guests_;
  std::deque<Caller> callers_;
  int turned_away_ = 0;
};

}  // namespace

Connections host_rendezvous(const RendezvousConfig& rendezvous, int size, double timeout,
                            Logger& logger) {
  Reception reception(rendezvous, size);
  bool quiet = true;
  for (const Stopwatch watch; !reception.missing().empty(); reception.serve()) {
    const std::string missing = list_ranks(reception.missing());
    if (watch.seconds() >= timeout) {
      reception.close(false);
      throw Error(
          "waited {:.0f} s for the others, at step 0, in the phase 'start-up': there is no sign of "
          "{}; look at its node, its messages and the firewall{}, or raise --timeout",
          timeout, missing,
          reception.turned_away() > 0
              ? " (some callers were turned away: ranks that share no --out need one CONVOY_TOKEN)"
              : "");
    }
    if (quiet && watch.seconds() >= kQuietWait) {
      logger.info("rank 0 is waiting for " + missing);
      quiet = false;
    }
  }
  return reception.close(true);
}

}  // namespace convoy::tcp
