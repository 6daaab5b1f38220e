#include "base/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/unicode.h"

namespace convoy {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::optional<double> parse_duration(std::string_view text) {
  constexpr std::string_view kUnits = "smhd";
  constexpr double kSeconds[] = {1, 60, 3600, 86400};
  if (text.find(':') == std::string_view::npos) {
    const std::size_t unit = text.empty() ? std::string_view::npos : kUnits.find(text.back());
    const bool bare = unit == std::string_view::npos;
    const auto count = parse_number<double>(bare ? text : text.substr(0, text.size() - 1));
    return count ? std::optional(*count * kSeconds[bare ? 0 : unit]) : std::nullopt;
  }
  // From the right: seconds, minutes, hours and days, each with what stands before it.
  double total = 0;
  for (const auto& [unit, separator] : {std::pair{0, ':'}, {1, ':'}, {2, '-'}, {3, '\0'}}) {
    const std::size_t cut = text.rfind(separator);
    const auto count = parse_number<unsigned>(text.substr(cut + 1));
    if (!count) {
      break;
    }
    total += *count * kSeconds[unit];
    if (cut == std::string_view::npos) {
      return total;
    }
    text = text.substr(0, cut);
  }
  return std::nullopt;
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  std::size_t start = text.find_first_not_of(separators);
  while (start != std::string_view::npos) {
    const std::size_t end = text.find_first_of(separators, start);
    pieces.emplace_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return pieces;
}

std::string join(std::span<const std::string> pieces, std::string_view separator) {
  return fmt::format("{}", fmt::join(pieces, separator));
}

std::string lower_case(std::string text) {
  for (char& letter : text) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return text;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string printable(std::string_view text) {
  std::string shown;
  for (const std::uint8_t byte : as_utf8(text)) {
    const bool c1 = byte < 0xa0 && byte >= 0x80 && shown.ends_with('\xc2');
    if (c1) {
      shown.pop_back();
    }
    shown += c1 || byte < ' ' || byte == 0x7f ? fmt::format("\\x{:02x}", byte)
                                              : std::string(1, static_cast<char>(byte));
  }
  return shown;
}

std::string printable_lines(std::string_view text) {
  std::string shown;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
       text.remove_prefix(end + 1)) {
    shown += printable(text.substr(0, end)) + "\n";
  }
  return shown + printable(text);
}

std::string csv_cell(std::string_view text) {
  const std::string shown = printable(text);
  const char* quote = shown.find_first_of(",;\"") != std::string::npos ? "\"" : "";
  const bool is_formula = trimmed(shown).find_first_of("=+-@") == 0 &&
                          !std::isfinite(parse_number<double>(shown).value_or(NAN));
  std::string cell = std::string(quote) + (is_formula ? "'" : "");
  for (const char letter : shown) {
    cell.append(letter == '"' ? 2 : 1, letter);
  }
  return cell + quote;
}

std::string shell_quoted(const std::string& text) {
  std::string quoted = "'";
  for (const char letter : text) {
    quoted += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  }
  return quoted + "'";
}

std::string with_commas(std::int64_t value) { return fmt::format("{}", fmt::group_digits(value)); }

std::string human_bytes(std::size_t bytes) {
  if (bytes < 1024) {
    return fmt::format("{} B", bytes);
  }
  constexpr std::string_view kPrefixes = "KMGTP";
  double value = static_cast<double>(bytes) / 1024;
  std::size_t prefix = 0;
  for (; value >= 1024 && prefix + 1 < kPrefixes.size(); ++prefix) {
    value /= 1024;
  }
  return fmt::format("{:.1f} {}iB", value, kPrefixes[prefix]);
}

std::string clock_time(double seconds) {
  const auto whole = std::llround(seconds);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string did_you_mean(std::string_view typed, std::span<const std::string> known,
                         std::string_view prefix) {
  const auto distance = [&](const std::string& name) { return edit_distance(typed, name); };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  // Any short word is two changes away from some other.
  const std::size_t near = typed.size() < 5 ? 1 : std::max<std::size_t>(2, typed.size() / 3);
  if (nearest == known.end() || distance(*nearest) > near) {
    return "";
  }
  return fmt::format("; did you mean {}{}?", prefix, *nearest);
}

}  // namespace convoy
