// Line charts as SVG.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "run/report/html.h"

namespace convoy::html {
namespace {

// In the SVG's own units.
constexpr double kLeft = 52;
constexpr double kRight = 525;
constexpr double kTop = 10;
constexpr double kBottom = 186;
constexpr std::size_t kMostDots = 40;

// About five ticks at round numbers, which reach from `low` to `high`.
struct Axis {
  Axis(double low, double high) {
    const double rough = (high > low ? high - low : std::max(std::abs(high), 1e-9)) / 5;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : rough > power ? 2 : 1);
    first = std::floor(low / step) * step;
    ticks = std::clamp(static_cast<int>(std::ceil((high - first) / step - 1e-9)), 1, 10);
  }

  double tick(int index) const { return first + index * step; }
  double place(double value, double from, double to) const {
    return std::lerp(from, to, (value - first) / step / ticks);
  }

  double step, first;
  int ticks;
};

std::string grid(const Axis& across, const Axis& up) {
  std::string svg;
  for (int i = 0; i <= up.ticks; ++i) {
    svg += fmt::format(
        R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/><text x="{3}" y="{2:.1f}" dy="4" text-anchor="end">{4:g}</text>)",
        kLeft, kRight, up.place(up.tick(i), kBottom, kTop), kLeft - 7, up.tick(i));
  }
  for (int i = 0; i <= across.ticks; ++i) {
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:g}</text>)",
                       across.place(across.tick(i), kLeft, kRight), kBottom + 16, across.tick(i));
  }
  return svg + fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">epochs</text>)",
                           (kLeft + kRight) / 2, kBottom + 30);
}

std::string draw(const Curve& curve, const Axis& across, const Axis& up) {
  std::string points;
  std::string dots;
  for (const Point& point : *curve.series) {
    const double x = across.place(point.x, kLeft, kRight);
    const double y = up.place(point.y, kBottom, kTop);
    points += fmt::format("{:.1f},{:.1f} ", x, y);
    if (curve.series->size() <= kMostDots) {
      dots += fmt::format(
          R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.7"><title>{:.4g} at epoch {:.4g}</title></circle>)",
          x, y, point.y, point.x);
    }
  }
  return fmt::format(R"(<g class="{}"><polyline points="{}"{}/>{}</g>)", colour(curve.colour),
                     points, curve.dashed ? R"( stroke-dasharray="5 4")" : "", dots);
}

}  // namespace

std::string chart(const std::string& title, const std::vector<Curve>& curves, bool from_zero) {
  Series all;
  for (const Curve& curve : curves) {
    all.insert(all.end(), curve.series->begin(), curve.series->end());
  }
  if (all.empty()) {
    return "";
  }
  const auto [lowest, highest] = std::ranges::minmax(all, {}, &Point::y);
  const Axis across(0, std::ranges::max(all, {}, &Point::x).x);
  const Axis up(from_zero ? 0 : lowest.y, highest.y);
  std::string keys;
  std::string svg = grid(across, up);
  for (const Curve& curve : curves) {
    keys += curve.label.empty() || curve.series->empty() ? "" : key(curve.colour, curve.label);
    svg += draw(curve, across, up);
  }
  return fmt::format(
      R"(<div class="card"><h3>{0}</h3>{1}&nbsp;<svg viewBox="0 0 540 220" role="img" aria-label="{0}">{2}</svg></div>)",
      escaped(title), keys, svg);
}

}  // namespace convoy::html
