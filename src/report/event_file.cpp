#include "report/event_file.h"

#include <fmt/format.h>

#include <bit>
#include <chrono>
#include <cstring>
#include <ctime>

namespace convoy {
namespace {

// Field numbers in event.proto and summary.proto.
enum Field : std::uint8_t {
  kWallTime = 1,
  kStep = 2,
  kFileVersion = 3,
  kSummary = 5,
  kSessionLog = 7,  // Event
  kValue = 1,       // Summary
  kTag = 1,
  kSimpleValue = 2,
  kImage = 4,  // Summary.Value
  kHeight = 1,
  kWidth = 2,
  kEncodedImage = 4,  // Summary.Image
  kStatus = 1,        // SessionLog
};
constexpr int kSessionStart = 1;
constexpr std::string_view kEventsPrefix = "events.out.tfevents.";

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

class Message {
 public:
  Message& integer(int field, std::uint64_t value) { return varint(field << 3).varint(value); }
  Message& bytes(int field, std::string_view value) {
    return varint(field << 3 | 2).varint(value.size()).raw(value);
  }
  template <class Real>
  Message& real(int field, Real value) {
    return varint(field << 3 | (sizeof value == 4 ? 5 : 1)).raw(bytes_of(value));
  }
  std::string_view text() const { return {buffer_.data(), buffer_.size()}; }

 private:
  Message& varint(std::uint64_t value) {
    for (; value > 0x7f; value >>= 7) {
      buffer_.push_back(static_cast<char>(value | 0x80));
    }
    buffer_.push_back(static_cast<char>(value));
    return *this;
  }
  Message& raw(std::string_view value) {
    buffer_.append(value);
    return *this;
  }

  fmt::memory_buffer buffer_;
};

// CRC-32C, rotated and offset as TFRecord has it.
std::uint32_t masked_crc(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t i = 0; i < table.size(); ++i) {
      table[i] = i;
      for (int bit = 0; bit < 8; ++bit) {
        table[i] = table[i] >> 1 ^ (table[i] & 1) * 0x82f63b78;
      }
    }
    return table;
  }();
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc = crc >> 8 ^ kTable[(crc ^ byte) & 0xff];
  }
  return std::rotr(~crc, 15) + 0xa282ead8;
}

std::uint64_t take_varint(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (int shift = 0; !bytes.empty() && shift < 64; shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) {
      break;
    }
  }
  return value;
}

// For an event as we write it: the time, the step, and then one field.
bool event_stands(std::string_view event, const Resumption& from) {
  event.remove_prefix(std::min(event.size(), 1 + sizeof(double) + 1));
  const auto step = static_cast<std::int64_t>(take_varint(event));
  for (int i = 0; i < 6; ++i) {  // the keys and lengths of the summary, its value and the tag
    take_varint(event);
  }
  return step < from.step ||
         (step == from.step && (from.evaluated || !event.starts_with(EventFile::kEvaluation)));
}

void cut_events(const Path& path, const Resumption& from) {
  constexpr std::size_t kHead = sizeof(std::uint64_t) + sizeof(std::uint32_t);
  constexpr std::size_t kFrame = kHead + sizeof(std::uint32_t);
  const std::string whole = read_text_if_any(path);
  std::string_view rest = whole;
  for (std::uint64_t length = 0; rest.size() >= kFrame; rest.remove_prefix(kFrame + length)) {
    std::memcpy(&length, rest.data(), sizeof length);
    if (length > rest.size() - kFrame || !event_stands(rest.substr(kHead, length), from)) {
      break;
    }
  }
  if (!rest.empty()) {
    File::append(path).truncate(whole.size() - rest.size());
  }
}

File next_event_file(const Path& folder, const Resumption& from) {
  make_writable_folder(folder, "choose another --out");
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (const Path& path = entry.path();
        path.filename().string().starts_with(kEventsPrefix) && path.extension() == ".convoy") {
      cut_events(path, from);
      ++count;
    }
  }
  // Readers take the files in the order of their names.
  return File::append(folder /
                      fmt::format("{}{}.{:05}.convoy", kEventsPrefix, std::time(nullptr), count));
}

}  // namespace

EventFile::EventFile(const Path& folder, const Resumption& from)
    : file_(next_event_file(folder, from)) {
  write_event(0, kFileVersion, "brain.Event:2");
  // A TensorBoard that is running forgets what it has read from this step on.
  write_event(from.step + 1, kSessionLog, Message().integer(kStatus, kSessionStart).text());
}

void EventFile::write_scalar(std::int64_t step, std::string_view tag, double value) {
  write_event(
      step, kSummary,
      Message()
          .bytes(kValue,
                 Message().bytes(kTag, tag).real(kSimpleValue, static_cast<float>(value)).text())
          .text());
}

void EventFile::write_image(std::int64_t step, std::string_view tag, std::string_view png) {
  const auto side_at = [&](int offset) {  // big-endian, in the PNG's first chunk
    return static_cast<unsigned char>(png.at(offset + 2)) << 8 |
           static_cast<unsigned char>(png.at(offset + 3));
  };
  Message image;
  image.integer(kHeight, side_at(20)).integer(kWidth, side_at(16)).bytes(kEncodedImage, png);
  write_event(step, kSummary,
              Message()
                  .bytes(kValue, Message().bytes(kTag, tag).bytes(kImage, image.text()).text())
                  .text());
}

void EventFile::write_event(std::int64_t step, int field, std::string_view message) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  Message event;
  event.real(kWallTime, now.count()).integer(kStep, step).bytes(field, message);
  const std::uint64_t length = event.text().size();
  for (const std::string_view part : {bytes_of(length), event.text()}) {
    file_.write(part);
    file_.write(bytes_of(masked_crc(part)));
  }
}

}  // namespace convoy
