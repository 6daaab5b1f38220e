#include "run/report/event_file.h"

#include <fmt/format.h>

#include <bit>
#include <chrono>
#include <cstring>
#include <ctime>

#include "event.pb.h"
#include "run/report/log_file.h"

namespace convoy {
namespace {

constexpr std::string_view kEventsPrefix = "events.out.tfevents.";

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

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

bool event_stands(std::string_view bytes, const Resumption& from) {
  tensorboard::Event event;
  if (!event.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return false;
  }
  const bool of_evaluation =
      std::string_view(event.summary().value().tag()).starts_with(EventFile::kEvaluation);
  return event.step() < from.step ||
         (event.step() == from.step && (from.evaluated || !of_evaluation));
}

void cut_events(const Path& path, const Resumption& from) {
  constexpr std::size_t kHead = sizeof(std::uint64_t) + sizeof(std::uint32_t);
  constexpr std::size_t kFrame = kHead + sizeof(std::uint32_t);
  constexpr std::uint64_t kBlockBytes = 4 << 20;
  const File file = File::open(path);
  const std::uint64_t size = file.size();
  std::string block;
  std::uint64_t block_start = 0;
  const auto bytes_at = [&](std::uint64_t offset, std::uint64_t count) {
    if (offset + count > block_start + block.size()) {
      block.resize(std::min(std::max(count, kBlockBytes), size - offset));
      file.read_at(block_start = offset, std::as_writable_bytes(std::span(block)));
    }
    return std::string_view(block).substr(offset - block_start, count);
  };
  std::uint64_t at = 0;
  for (std::uint64_t length = 0; size - at >= kFrame; at += kFrame + length) {
    bytes_at(at, sizeof length).copy(reinterpret_cast<char*>(&length), sizeof length);
    if (length > size - at - kFrame || !event_stands(bytes_at(at + kHead, length), from)) {
      break;
    }
  }
  if (at < size) {
    File::append(path).truncate(at);
  }
}

File next_event_file(const Path& folder, const Resumption& from) {
  make_writable_folder(folder, "choose another --out");
  int count = 0;
  for (std::error_code ignored; const auto& entry : list_folder(folder, ignored)) {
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

// A cleared message keeps its memory, so the one event serves for all.
class EventFile::Writer {
 public:
  explicit Writer(File file) : file_(std::move(file)) {}

  tensorboard::Event& begin(std::int64_t step) {
    const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
    event_.Clear();
    event_.set_wall_time(now.count());
    event_.set_step(step);
    return event_;
  }

  tensorboard::Summary::Value& begin_value(std::int64_t step, std::string_view tag) {
    tensorboard::Summary::Value& value = *begin(step).mutable_summary()->mutable_value();
    value.mutable_tag()->assign(tag);
    return value;
  }

  void write() {
    std::ignore = event_.SerializeToString(&bytes_);  // which fails only beyond 2 GiB
    const std::uint64_t length = bytes_.size();
    for (const std::string_view part : {bytes_of(length), std::string_view(bytes_)}) {
      file_.write(part);
      file_.write(bytes_of(masked_crc(part)));
    }
  }

  void flush() { file_.flush(); }

 private:
  BufferedFile file_;
  tensorboard::Event event_;
  std::string bytes_;
};

EventFile::EventFile(const Path& folder, const Resumption& from, Logger& /*logger*/)
    : writer_(std::make_shared<Writer>(next_event_file(folder, from))) {
  writer_->begin(0).set_file_version("brain.Event:2");
  writer_->write();
  // A TensorBoard that is running forgets what it has read from this step on.
  writer_->begin(from.step + 1).mutable_session_log()->set_status(tensorboard::SessionLog::START);
  writer_->write();
}

void EventFile::write_scalar(std::int64_t step, std::string_view tag, double value) {
  writer_->begin_value(step, tag).set_scalar(static_cast<float>(value));
  writer_->write();
}

void EventFile::write_image(std::int64_t step, std::string_view tag, std::string_view png) {
  const auto side_at = [&](int offset) {  // big-endian, in the PNG's first chunk
    return static_cast<unsigned char>(png.at(offset + 2)) << 8 |
           static_cast<unsigned char>(png.at(offset + 3));
  };
  tensorboard::Summary::Image& image = *writer_->begin_value(step, tag).mutable_image();
  image.set_height(side_at(20));
  image.set_width(side_at(16));
  image.mutable_png()->assign(png);
  writer_->write();
}

void EventFile::flush() { writer_->flush(); }

}  // namespace convoy
