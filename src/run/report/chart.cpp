#include "run/report/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "run/report/html.h"

namespace convoy::html {
namespace {

using enum Chart::Scale;

constexpr std::size_t kMostDots = 40;
constexpr double kBlownUp = 10;  // times a usual curve's height

// About five ticks at round numbers, which reach from `low` to `high`. They lie from `from` to
// `to`, in the SVG's own units.
struct Axis {
  Axis(double low, double high, double from, double to, bool is_log = false)
      : from(from), to(to), is_log(is_log) {
    low = is_log ? std::log10(low) : low;
    high = is_log ? std::log10(high) : high;
    const double rough = (high > low ? high - low : std::max(std::abs(high), 1e-9)) / 5;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : rough > power ? 2 : 1);
    step = is_log ? std::max(step, 1.0) : step;
    first = std::floor(low / step) * step;
    ticks = std::clamp(static_cast<int>(std::ceil((high - first) / step - 1e-9)), 1, 10);
  }

  double tick(int index) const {
    return is_log ? std::pow(10, first + index * step) : first + index * step;
  }
  double part(double value) const {
    return ((is_log ? std::log10(value) : value) - first) / step / ticks;
  }
  double place(double value) const {
    return std::lerp(from, to, std::clamp(part(value), 0.0, 1.0));
  }

  double from, to, step, first;
  bool is_log;
  int ticks;
};

// Above it, values have blown up. Of two curves, the lower one counts as usual.
double ceiling_of(const Chart& chart) {
  std::vector<double> heights;
  for (const Curve& curve : chart.curves) {
    if (!curve.series.empty() && (heights.empty() || !chart.first_is_usual)) {
      heights.push_back(curve.series.front().y);
    }
  }
  std::ranges::sort(heights);
  const double usual = heights[(heights.size() - 1) / 2];
  return usual > 0 ? kBlownUp * usual : INFINITY;
}

class Plot {
 public:
  Plot(const Chart& chart, const Series& all)
      : chart_(chart),
        is_square_(chart.scale >= unit),
        width_(is_square_ ? 400 : 540),
        height_(is_square_ ? 380 : 220),
        across_(axis_for(all, false)),
        up_(axis_for(all, true)) {}

  std::string markup() const {
    std::string keys;
    std::string svg = frame();
    std::set<std::string> told = {""};
    for (const Curve& curve : chart_.curves) {
      const bool leaves =
          chart_.scale != logarithmic && std::ranges::any_of(curve.series, [&](const Point& point) {
            return std::abs(up_.part(point.y) - 0.5) > 0.501;
          });
      if (!curve.series.empty() && told.insert(curve.label).second) {
        keys += key(curve.colour, curve.label + (leaves ? " (off the scale)" : ""));
      }
      svg += line(curve);
    }
    return fmt::format(
        R"(<div class="card"><h3>{0}</h3>{1}&nbsp;<svg{3} viewBox="0 0 {4} {5}" role="img" aria-label="{0}">{2}</svg></div>)",
        escaped(chart_.title), keys, svg,
        chart_.scale == equal ? R"( class="square scatter")"
        : is_square_          ? R"( class="square")"
                              : "",
        width_, height_);
  }

 private:
  Axis axis_for(Series all, bool is_up) const {
    const double from = is_up ? height_ - 34 : 56;
    const double to = is_up ? 10 : width_ - 15;
    const Chart::Scale scale = chart_.scale;
    if (scale == unit) {
      return {0, 1, from, to};
    }
    const auto [left, right] = std::ranges::minmax(all, {}, &Point::x);
    if (!is_up && scale != equal) {
      return {0, right.x, from, to};
    }
    const double ceiling = scale == error ? ceiling_of(chart_) : INFINITY;
    std::erase_if(all, [&](const Point& point) {
      return point.y > ceiling || (scale == logarithmic && point.y <= 0);
    });
    const auto [low, high] = all.empty() ? std::ranges::minmax_result<Point>{{0, 1}, {0, 1}}
                                         : std::ranges::minmax(all, {}, &Point::y);
    switch (scale) {
      case equal:
        return {std::min(left.x, low.y), std::max(right.x, high.y), from, to};
      case logarithmic:
        return {std::max(low.y, 1e-8 * high.y), high.y, from, to, true};
      case score:  // a small difference must look small
        return {std::max(std::min(low.y, high.y - std::abs(high.y) / 10), -1.0),
                low.y < -1 ? std::max(high.y, 0.0) : high.y, from, to};
      default:
        return {0, high.y, from, to};
    }
  }

  std::string frame() const {
    std::string svg;
    for (int i = 0; i <= up_.ticks; ++i) {
      svg += fmt::format(
          R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/><text x="{3}" y="{2:.1f}" dy="4" text-anchor="end">{4:g}</text>)",
          across_.from, across_.to, up_.place(up_.tick(i)), across_.from - 7, up_.tick(i));
    }
    const auto centred = [](double x, double y, const std::string& text, const char* more = "") {
      return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="middle"{}>{}</text>)", x, y,
                         more, escaped(text));
    };
    for (int i = 0; i <= across_.ticks; ++i) {
      svg += centred(across_.place(across_.tick(i)), up_.from + 16,
                     fmt::format("{:g}", across_.tick(i)));
    }
    svg += centred((across_.from + across_.to) / 2, up_.from + 31, chart_.across) +
           centred(-(up_.from + up_.to) / 2, 12, chart_.up, R"svg( transform="rotate(-90)")svg");
    const auto guide = [&](double bottom, double top) {
      return fmt::format(R"(<line class="guide" x1="{:.1f}" x2="{:.1f}" y1="{}" y2="{}"/>)", bottom,
                         top, up_.from, up_.to);
    };
    return svg + (chart_.has_diagonal ? guide(across_.from, across_.to) : "") +
           (chart_.mark ? guide(across_.place(*chart_.mark), across_.place(*chart_.mark)) : "");
  }

  std::string line(const Curve& curve) const {
    std::string points;
    std::string dots;
    for (const Point& point : curve.series) {
      const double x = across_.place(point.x);
      const double y = up_.place(point.y);
      if (chart_.scale == equal) {
        dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"/>)", x, y);
        continue;
      }
      points += fmt::format("{:.1f},{:.1f} ", x, y);
      if (!is_square_ && curve.series.size() <= kMostDots) {
        dots += fmt::format(
            R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.7"><title>{:.4g} at epoch {:.4g}</title></circle>)",
            x, y, point.y, point.x);
      }
    }
    return fmt::format(R"(<g class="{}"><polyline points="{}"{}/>{}</g>)", colour(curve.colour),
                       points, curve.dashed ? R"( stroke-dasharray="5 4")" : "", dots);
  }

  const Chart& chart_;
  bool is_square_;
  double width_;
  double height_;
  Axis across_;
  Axis up_;
};

}  // namespace

std::string draw(const Chart& chart) {
  Series all;
  for (const Curve& curve : chart.curves) {
    all.insert(all.end(), curve.series.begin(), curve.series.end());
  }
  return all.empty() ? "" : Plot(chart, all).markup();
}

Chart::Scale scale_for(const Metric& metric) { return metric.higher_is_better() ? score : error; }

}  // namespace convoy::html
