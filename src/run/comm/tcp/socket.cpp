#include "run/comm/tcp/socket.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "base/stopwatch.h"

namespace convoy::tcp {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

using AddressList = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

AddressList look_up(const std::string& host, int port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &list) != 0) {
    errno = EADDRNOTAVAIL;
  }
  return {list, ::freeaddrinfo};
}

std::string numeric(const sockaddr* address) {
  std::array<char, NI_MAXHOST> host{};
  ::getnameinfo(address, address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6),
                host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  const std::string text = host.data();
  return text.starts_with("::ffff:") ? text.substr(7) : text;  // IPv4, seen by an IPv6 socket
}

sockaddr_storage own_end_of(int descriptor) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  ::getsockname(descriptor, reinterpret_cast<sockaddr*>(&storage), &size);
  return storage;
}

void set_option(int descriptor, int level, int option, int value) {
  ::setsockopt(descriptor, level, option, &value, sizeof value);
}

std::optional<std::size_t> moved(ssize_t result) {
  if (result > 0) {
    return result;
  }
  return result < 0 && (errno == EAGAIN || errno == EINTR) ? std::optional(0) : std::nullopt;
}

}  // namespace

Socket Socket::listen(const std::string& address, int port) {
  if (address.empty()) {
    Socket both = listen("::", port);
    return both || errno == EADDRINUSE ? std::move(both) : listen("0.0.0.0", port);
  }
  const AddressList own = look_up(address, port);
  Socket socket(own ? ::socket(own->ai_family, SOCK_STREAM | kSocketFlags, 0) : -1);
  if (!socket) {
    return {};
  }
  set_option(socket.descriptor_, SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(socket.descriptor_, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  const bool listens = ::bind(socket.descriptor_, own->ai_addr, own->ai_addrlen) == 0 &&
                       ::listen(socket.descriptor_, SOMAXCONN) == 0;
  return listens ? std::move(socket) : Socket();
}

Socket Socket::connect(const std::string& address, int port, double seconds) {
  const AddressList peer = look_up(address, port);
  Socket socket(peer ? ::socket(peer->ai_family, SOCK_STREAM | kSocketFlags, 0) : -1);
  if (!socket || (::connect(socket.descriptor_, peer->ai_addr, peer->ai_addrlen) != 0 &&
                  errno != EINPROGRESS)) {
    return {};
  }
  int error = ETIMEDOUT;
  if (socklen_t size = sizeof error; socket.await(POLLOUT, seconds)) {
    ::getsockopt(socket.descriptor_, SOL_SOCKET, SO_ERROR, &error, &size);
  }
  set_option(socket.descriptor_, IPPROTO_TCP, TCP_NODELAY, 1);
  errno = error;
  return error == 0 ? std::move(socket) : Socket();
}

Socket Socket::accept() const {
  Socket socket(::accept4(descriptor_, nullptr, nullptr, kSocketFlags));
  if (socket) {
    set_option(socket.descriptor_, IPPROTO_TCP, TCP_NODELAY, 1);
  }
  return socket;
}

Socket::Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}

Socket& Socket::operator=(Socket&& other) noexcept {
  const Socket old(std::exchange(descriptor_, std::exchange(other.descriptor_, -1)));
  return *this;
}

Socket::~Socket() {
  if (descriptor_ >= 0) {
    ::close(descriptor_);
  }
}

std::string Socket::local_address() const {
  const sockaddr_storage own = own_end_of(descriptor_);
  return numeric(reinterpret_cast<const sockaddr*>(&own));
}

int Socket::local_port() const {
  const sockaddr_storage own = own_end_of(descriptor_);
  return ntohs(reinterpret_cast<const sockaddr_in*>(&own)->sin_port);  // IPv6 has it there too
}

bool Socket::await(short events, double seconds) const {
  pollfd entry{descriptor_, events};
  return seconds > 0 && ::poll(&entry, 1, static_cast<int>(std::min(seconds, 1e6) * 1000) + 1) != 0;
}

std::optional<std::size_t> Socket::send_some(std::span<const std::byte> bytes) const {
  return moved(::send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL));
}

std::optional<std::size_t> Socket::receive_some(std::span<std::byte> bytes) const {
  return moved(::recv(descriptor_, bytes.data(), bytes.size(), 0));
}

bool Socket::send(std::span<const std::byte> bytes, double seconds) const {
  for (const Stopwatch watch; !bytes.empty();) {
    const std::optional<std::size_t> count = send_some(bytes);
    if (!count || (*count == 0 && !await(POLLOUT, seconds - watch.seconds()))) {
      return false;
    }
    bytes = bytes.subspan(*count);
  }
  return true;
}

bool Socket::receive(std::span<std::byte> bytes, double seconds) const {
  for (const Stopwatch watch; !bytes.empty();) {
    const std::optional<std::size_t> count = receive_some(bytes);
    if (!count || (*count == 0 && !await(POLLIN, seconds - watch.seconds()))) {
      return false;
    }
    bytes = bytes.subspan(*count);
  }
  return true;
}

std::vector<std::string> resolve(const std::string& host) {
  std::vector<std::string> addresses;
  const AddressList list = look_up(host, 0);
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    addresses.push_back(numeric(entry->ai_addr));
  }
  return addresses;
}

bool is_loopback(const std::string& address) {
  return address.starts_with("127.") || address == "::1";
}

std::vector<Interface> list_interfaces() {
  ifaddrs* list = nullptr;
  ::getifaddrs(&list);
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(list, ::freeifaddrs);
  std::vector<Interface> interfaces;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == family &&
          (entry->ifa_flags & IFF_RUNNING) != 0) {
        // A link-local address means nothing to another host without that host's own scope.
        if (std::string address = numeric(entry->ifa_addr); !address.starts_with("fe80:")) {
          interfaces.push_back({entry->ifa_name, std::move(address)});
        }
      }
    }
  }
  return interfaces;
}

}  // namespace convoy::tcp
