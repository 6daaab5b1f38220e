// Building blocks of the report's page. Text is escaped where it enters; the rest is markup.
#pragma once

#include <string>
#include <vector>

#include "run/report/history.h"

namespace convoy::html {

std::string escaped(std::string_view text);

// `title` and `note` are text.
std::string section(const std::string& title, const std::string& note, const std::string& markup);

// All cells are text, and the first row is the heading.
using Rows = std::vector<std::vector<std::string>>;
std::string table(const Rows& rows);

inline constexpr std::size_t kColours = 8;
// The class that gives an element the nth colour.
std::string colour(std::size_t index);
// A swatch and a label.
std::string key(std::size_t colour_index, const std::string& label);

struct Curve {
  std::string label;
  const Series* series;
  std::size_t colour = 0;
  bool dashed = false;
};
// Against epochs. Nothing if no curve has a point.
std::string chart(const std::string& title, const std::vector<Curve>& curves, bool from_zero);

// A whole page, which loads nothing and runs nothing.
std::string document(const std::string& title, const std::string& markup);

// What all documents begin with.
std::string document_start();

}  // namespace convoy::html
