#include "compiler/nodes/sliding.h"

#include <algorithm>

namespace convoy {
namespace {

// Replaces the default padding that the window has.
void read_padding(const Entry& entry, Sliding& sliding) {
  if (entry.is_text("padding")) {
    sliding.same = entry.choice("padding", {"same"}, "numbers") == 0;
    return;
  }
  read_sides(entry, 0, sliding.window);
}

Axis padded_to_keep(Axis axis, int extent) {
  const int total =
      std::max((ceil_div(extent, axis.stride) - 1) * axis.stride + axis.reach() - extent, 0);
  axis.before = total / 2;
  axis.after = total - axis.before;
  return axis;
}

// No window starts in the padding after the map.
int positions_rounded_up(Axis axis, int extent) {
  axis.after += axis.stride - 1;
  return std::min(axis.positions(extent), ceil_div(extent + axis.before, axis.stride));
}

}  // namespace

void read_sides(const Entry& entry, int lowest, Window& window) {
  const std::vector<int> pads = entry.integers("padding", lowest, kLargestWindow * kLargestWindow);
  if (pads.size() == 3 || pads.size() > 4) {
    entry.refuse(R"(padding is a number, [rows, columns], [top, bottom, left, right] or "same")",
                 "padding");
  }
  auto& [rows, columns] = window;
  std::size_t side = 0;
  for (int* pad : {&rows.before, &rows.after, &columns.before, &columns.after}) {
    *pad = pads.empty() ? *pad : pads[side++ * pads.size() / 4];
  }
}

std::array<int, 2> read_pair(const Entry& entry, const std::string& key, int highest,
                             std::array<int, 2> fallback) {
  const std::vector<int> given = entry.integers(key, 1, highest);
  if (given.size() > 2) {
    entry.refuse(key + " is a number, or [rows, columns]", key);
  }
  return given.empty() ? fallback : std::array{given.front(), given.back()};
}

Sliding Sliding::read_for_conv(const Entry& entry) {
  const auto size = read_pair(entry, "size", kLargestWindow, {3, 3});
  const auto stride = read_pair(entry, "stride", kLargestWindow, {1, 1});
  const auto dilation = read_pair(entry, "dilation", kLargestWindow, {1, 1});
  const auto axis = [&](int i) {
    const int half = size.at(i) / 2 * dilation.at(i);
    return Axis{size.at(i), stride.at(i), half, half, dilation.at(i)};
  };
  Sliding sliding{{axis(0), axis(1)}};
  read_padding(entry, sliding);
  return sliding;
}

Sliding Sliding::read_for_pool(const Entry& entry) {
  if (entry.flag("global", false)) {
    entry.allow({"global"});
    return {.whole = true};
  }
  const auto size = read_pair(entry, "size", kLargestWindow, {2, 2});
  const auto stride = read_pair(entry, "stride", kLargestWindow, size);
  Sliding sliding{.window = {{size[0], stride[0]}, {size[1], stride[1]}},
                  .ceil = entry.flag("ceil", false)};
  read_padding(entry, sliding);
  for (const Axis& axis : {sliding.window.rows, sliding.window.columns}) {
    if (std::max(axis.before, axis.after) > axis.size / 2) {
      entry.refuse("a pool's padding is at most half of its size", "padding");
    }
  }
  return sliding;
}

Window Sliding::fitted(const Shape& map) const {
  if (whole || all_rows || all_columns) {
    return Window::of(whole || all_rows ? map.h : 1, whole || all_columns ? map.w : 1);
  }
  return same ? Window{padded_to_keep(window.rows, map.h), padded_to_keep(window.columns, map.w)}
              : window;
}

Shape Sliding::output(const Shape& map, int channels) const {
  const Window own = fitted(map);
  return ceil ? Shape{map.n, positions_rounded_up(own.rows, map.h),
                      positions_rounded_up(own.columns, map.w), channels}
              : own.slide(map, channels);
}

toml::table Sliding::describe(const char* type) const {
  const auto& [rows, columns] = window;
  return toml::table{
      {"type", type},
      {"whole", toml::array{whole || all_rows, whole || all_columns}},
      {"size", toml::array{rows.size, columns.size}},
      {"stride", toml::array{rows.stride, columns.stride}},
      {"dilation", toml::array{rows.dilation, columns.dilation}},
      {"padding", toml::array{rows.before, rows.after, columns.before, columns.after}},
      {"same", same},
      {"ceil", ceil}};
}

Nature Sliding::strided(Nature nature) const {
  nature.row_stride = window.rows.stride;
  nature.column_stride = window.columns.stride;
  return nature;
}

}  // namespace convoy
