#include "run/comm/tcp/tree.h"

#include <poll.h>

#include <deque>
#include <system_error>

#include "base/agreement.h"
#include "base/stopwatch.h"
#include "run/comm/tcp/handshake.h"

namespace convoy::tcp {
namespace {

struct Door {
  Name host;
  Name address;
  std::int32_t port = 0;
};

// One end of a link. The rank that is lower in the tree calls the other.
struct Appointment {
  std::int32_t peer = 0;
  bool for_heartbeats = false;
  bool calls = false;
  Door door;
  Digest ticket;
};

using Agenda = std::vector<Appointment>;

void require_moved(bool moved, int peer) {
  if (!moved) {
    throw Error("lost rank {} in the phase 'start-up'; look at its node and its messages", peer);
  }
}

Agenda hand_out_agendas(const std::vector<Socket>& guests, const Door& own, double timeout) {
  std::vector doors(guests.size(), own);
  std::vector<std::string> hosts;
  for (int rank = 0; rank < std::ssize(guests); ++rank) {
    require_moved(rank == 0 || guests[rank].receive_record(doors[rank], timeout), rank);
    hosts.push_back(doors[rank].host.text());
  }
  const NodeMap nodes(std::move(hosts));
  std::vector<Agenda> agendas(guests.size());
  for (int rank = 1; rank < nodes.ranks(); ++rank) {
    for (const bool for_heartbeats : {false, true}) {
      const int above = for_heartbeats ? nodes.superior_of(rank) : nodes.parent_of(rank);
      const Digest ticket = random_digest();
      agendas[rank].push_back({above, for_heartbeats, true, doors[above], ticket});
      agendas[above].push_back({rank, for_heartbeats, false, {}, ticket});
    }
  }
  for (int rank = 1; rank < nodes.ranks(); ++rank) {
    require_moved(guests[rank].send_record(agendas[rank].size(), timeout) &&
                      guests[rank].send(std::as_bytes(std::span(agendas[rank])), timeout),
                  rank);
  }
  return std::move(agendas.front());
}

Agenda ask_for_agenda(const Socket& root, const Door& own, double timeout) {
  constexpr std::size_t kMostLinks = 1 << 20;
  std::size_t count = 0;
  require_moved(
      root.send_record(own, timeout) && root.receive_record(count, timeout) && count <= kMostLinks,
      0);
  Agenda agenda(count);
  require_moved(root.receive(std::as_writable_bytes(std::span(agenda)), timeout), 0);
  return agenda;
}

void keep(TreeLinks& links, const Appointment& appointment, Socket socket) {
  (appointment.for_heartbeats ? links.heartbeats : links.collectives)[appointment.peer] =
      std::move(socket);
}

Socket call(const Appointment& appointment, double timeout) {
  const Door& door = appointment.door;
  Socket socket = Socket::connect(door.address.text(), door.port, timeout);
  if (!socket) {
    throw Error(
        "cannot reach rank {} ({}) at {}, port {}, in the phase 'start-up': {}; check the "
        "firewall, "
        "or choose the network with NCCL_SOCKET_IFNAME",
        appointment.peer, door.host.text(), door.address.text(), door.port,
        std::generic_category().message(errno));
  }
  require_moved(socket.send_record(appointment.ticket, timeout), appointment.peer);
  return socket;
}

// Nothing here waits for any one caller, so a silent or babbling one holds nobody up.
void receive_callers(const Socket& listener, Agenda expected, double timeout, TreeLinks& links) {
  std::deque<std::pair<Socket, Inbox<Digest>>> callers;
  for (const Stopwatch watch; !expected.empty();) {
    require_moved(watch.seconds() < timeout, expected.front().peer);
    std::vector<pollfd> sockets = {{listener.descriptor(), POLLIN}};
    for (const auto& [socket, inbox] : callers) {
      sockets.push_back({socket.descriptor(), POLLIN});
    }
    ::poll(sockets.data(), sockets.size(), 100);
    for (auto& [socket, inbox] : callers) {
      if (const std::optional<Digest> ticket = inbox.read(socket)) {
        Socket heard = std::move(socket);
        const auto found = std::ranges::find_if(
            expected, [&](const Appointment& own) { return equal(own.ticket, *ticket); });
        if (found != expected.end()) {
          keep(links, *found, std::move(heard));
          expected.erase(found);
        }
      }
    }
    std::erase_if(callers, [](const auto& caller) { return !caller.first; });
    if (Socket socket = listener.accept()) {
      callers.emplace_back(std::move(socket), Inbox<Digest>());
    }
    if (callers.size() > expected.size() + kSpareCallers) {
      callers.pop_front();
    }
  }
}

}  // namespace

TreeLinks connect_trees(Connections star, int rank, double timeout) {
  const Socket listener = Socket::listen(star.address, 0);
  if (!listener) {
    throw Error("cannot listen at {}: {}; choose the network with NCCL_SOCKET_IFNAME", star.address,
                std::generic_category().message(errno));
  }
  const Door own{Name::of(host_name()), Name::of(star.address), listener.local_port()};
  const Agenda agenda = rank == 0 ? hand_out_agendas(star.links, own, timeout)
                                  : ask_for_agenda(star.links.front(), own, timeout);
  star.links.clear();
  TreeLinks links;
  Agenda expected;
  for (const Appointment& appointment : agenda) {
    if (!appointment.calls) {
      expected.push_back(appointment);
      continue;
    }
    keep(links, appointment, call(appointment, timeout));
    links.parent = appointment.for_heartbeats ? links.parent : appointment.peer;
  }
  receive_callers(listener, std::move(expected), timeout, links);
  return links;
}

}  // namespace convoy::tcp
