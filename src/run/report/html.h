// Building blocks of the report's page. Text is escaped where it enters; the rest is markup.
#pragma once

#include <string>
#include <vector>

#include <cstdint>
#include <string>
#include <vector>

namespace convoy::html {

std::string escaped(std::string_view text);

// `title` and `note` are text.
std::string section(const std::string& title, const std::string& note, const std::string& markup);

// All cells are text, and the first row is the heading.
using Rows = std::vector<std::vector<std::string>>;
// The first `words` columns are set flush left, and the others flush right, as numbers are.
std::string table(const Rows& rows, std::size_t words = SIZE_MAX);

inline constexpr std::size_t kColours = 8;
// The class that gives an element the nth colour.
std::string colour(std::size_t index);
// A swatch and a label.
std::string key(std::size_t colour_index, const std::string& label);

// A card with a coloured edge for each kind. Nothing without lines, which are text.
enum class Tone : std::uint8_t { plain, warning, alarm };
std::string notice(const std::vector<std::string>& lines, Tone tone);
std::string grid(const std::string& markup);
// A figure in large type, between two lines of text.
std::string fact(const std::string& label, const std::string& value, const std::string& detail);

// A whole page, which loads nothing and runs nothing.
std::string document(const std::string& title, const std::string& markup);

// What all documents begin with.
std::string document_start();

}  // namespace convoy::html
