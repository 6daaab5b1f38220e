// TCP sockets that never block beyond a time limit. Addresses are numeric, IPv4 or IPv6.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace convoy::tcp {

class Socket {
 public:
  // These return a closed socket on failure, and leave the reason in errno. An empty address
  // listens on all.
  static Socket listen(const std::string& address, int port);
  static Socket connect(const std::string& address, int port, double seconds);
  Socket accept() const;

  Socket() = default;
  Socket(Socket&& other) noexcept;
  Socket& operator=(Socket&& other) noexcept;
  ~Socket();

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  std::string local_address() const;
  int local_port() const;

  // How many bytes could be moved at once, or nothing if the connection is gone.
  std::optional<std::size_t> send_some(std::span<const std::byte> bytes) const;
  std::optional<std::size_t> receive_some(std::span<std::byte> bytes) const;
  // Whether all could be moved in time.
  bool send(std::span<const std::byte> bytes, double seconds) const;
  bool receive(std::span<std::byte> bytes, double seconds) const;

  template <class Record>
  bool send_record(const Record& record, double seconds) const {
    return send(std::as_bytes(std::span(&record, 1)), seconds);
  }
  template <class Record>
  bool receive_record(Record& record, double seconds) const {
    return receive(std::as_writable_bytes(std::span(&record, 1)), seconds);
  }

 private:
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  bool await(short events, double seconds) const;

  int descriptor_ = -1;
};

// Collects a record that may come in pieces.
template <class Record>
class Inbox {
 public:
  // Reads what has come, and no more than one record. Closes the socket if the peer has.
  std::optional<Record> read(Socket& socket) {
    const std::span bytes = std::as_writable_bytes(std::span(&record_, 1));
    const std::optional<std::size_t> got = socket.receive_some(bytes.subspan(filled_));
    if (!got) {
      socket = {};
      return std::nullopt;
    }
    filled_ = (filled_ + *got) % bytes.size();
    return *got > 0 && filled_ == 0 ? std::optional(record_) : std::nullopt;
  }

 private:
  Record record_{};
  std::size_t filled_ = 0;
};

// Empty if the name is unknown.
std::vector<std::string> resolve(const std::string& host);
bool is_loopback(const std::string& address);

struct Interface {
  std::string name;
  std::string address;
};

// Those that are up, IPv4 first.
std::vector<Interface> list_interfaces();

}  // namespace convoy::tcp
