// Small conversions between values and the text that people read and type.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace convoy {

// The number that is the whole of `text`, if it is one.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(end - text.size(), end, value);
  return error == std::errc{} && stop == end ? std::optional(value) : std::nullopt;
}

// The seconds in 90 or 90s, 10m, 1.5h, 2d, or Slurm's MM:SS, HH:MM:SS and D-HH:MM:SS.
std::optional<double> parse_duration(std::string_view text);

// The non-empty pieces between any of the `separators`.
std::vector<std::string> split(std::string_view text, std::string_view separators);
std::string join(std::span<const std::string> pieces, std::string_view separator);
std::string lower_case(std::string text);
std::string_view trimmed(std::string_view text);

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

inline std::string_view as_text(std::span<const std::uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// With control characters spelled out, so that users' text cannot steer a terminal.
std::string printable(std::string_view text);

// The same for each line.
std::string printable_lines(std::string_view text);
// As a cell of a CSV file. What a spreadsheet would take for a formula gets an apostrophe in front.
std::string csv_cell(std::string_view text);
// As one word of a shell's command line.
std::string shell_quoted(const std::string& text);

std::string with_commas(std::int64_t value);  // 25,557,032
std::string human_bytes(std::size_t bytes);   // 1.5 GiB
std::string clock_time(double seconds);       // 1:02:03; too short to allocate

// "; did you mean PREFIX+NAME?" for the nearest of `known`, or nothing when none is near.
std::string did_you_mean(std::string_view typed, std::span<const std::string> known,
                         std::string_view prefix = "");

}  // namespace convoy
