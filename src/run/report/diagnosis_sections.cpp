#include "run/report/diagnosis_sections.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "run/report/chart.h"
#include "run/report/html.h"

namespace convoy {
namespace {

constexpr std::size_t kLargestMatrix = 20;
constexpr std::size_t kMostPairs = 20;

constexpr std::size_t kMostRows = 40;

std::string matrix_section(const Diagnosis& diagnosis, const std::string& when) {
  const std::size_t classes = diagnosis.classes.size();
  const std::vector<double>& samples = diagnosis.outputs.at(Diagnosis::kSamples);
  std::vector<std::string> cells(classes * classes, "<td></td>");
  for (const auto& [label, predicted, count] : diagnosis.confusion) {
    cells[label * classes + predicted] =
        fmt::format(R"html(<td style="background: rgb({} / {:.2f})">{}</td>)html",
                    label == predicted ? "47 126 216" : "232 128 43",
                    0.7 * std::sqrt(static_cast<double>(count) / samples[label]), count);
  }
  std::string heading;
  std::string rows;
  for (std::size_t label = 0; label < classes; ++label) {
    const std::string name = html::escaped(diagnosis.classes[label]);
    heading += fmt::format(R"(<th title="{0}"><span>{0}</span></th>)", name);
    rows += fmt::format(R"(<tr><th title="{0}">{0}</th>)", name);
    for (const std::string& cell : std::span(cells).subspan(label * classes, classes)) {
      rows += cell;
    }
    rows += "</tr>\n";
  }
  return html::section(
      "Confusion matrix", when + " Rows are true classes, and columns predicted ones.",
      fmt::format(R"(<table class="matrix"><tr><th></th>{}</tr>{}</table>)", heading, rows));
}

std::string pairs_section(const Diagnosis& diagnosis, const std::string& when) {
  const std::vector<double>& samples = diagnosis.outputs.at(Diagnosis::kSamples);
  auto pairs = diagnosis.confusion;
  std::erase_if(pairs, [](const auto& entry) { return entry[0] == entry[1]; });
  std::ranges::stable_sort(pairs, std::greater{}, [](const auto& entry) { return entry[2]; });
  pairs.resize(std::min(pairs.size(), kMostPairs));
  html::Rows rows = {{"true", "predicted", "images", "of the true class"}};
  for (const auto& [label, predicted, count] : pairs) {
    rows.push_back({diagnosis.classes[label], diagnosis.classes[predicted], std::to_string(count),
                    fmt::format("{:.1f}%", 100 * static_cast<double>(count) / samples[label])});
  }
  return html::section("Most confused pairs",
                       fmt::format("{} There are {} classes.", when, samples.size()),
                       html::table(rows));
}

Series series_of(const Trace::Points& points) {
  Series series(points.size());
  std::ranges::transform(points, series.begin(),
                         [](const auto& point) { return Point{point[0], point[1]}; });
  return series;
}

}  // namespace

std::string outputs_section(const Diagnosis& diagnosis, const std::string& when) {
  const std::vector<Metric> metrics = diagnosis.metrics();
  const bool counts = diagnosis.task != Task::regression;
  const char* noun = !counts ? "target" : diagnosis.task == Task::classes ? "class" : "tag";
  std::vector<std::size_t> outputs(diagnosis.classes.size());
  std::iota(outputs.begin(), outputs.end(), 0);
  std::string note = when;
  if (outputs.size() > kMostRows && !metrics.empty()) {
    std::erase_if(outputs, [&](std::size_t output) {
      return std::isnan(diagnosis.of(metrics[0].key, output));
    });
    std::ranges::stable_sort(
        outputs, {}, [&](std::size_t output) { return diagnosis.of(metrics[0].key, output); });
    outputs.resize(std::min(outputs.size(), kMostRows));
    note += fmt::format(" These are the {} of {} with the lowest {}; `convoy eval` lists all.",
                        outputs.size(), diagnosis.classes.size(), metrics[0].title);
  }
  html::Rows rows = {{noun}};
  if (counts) {
    rows.front().insert(rows.front().end(), {"images", "predicted", "correct"});
  }
  std::ranges::transform(metrics, std::back_inserter(rows.front()), &Metric::title);
  for (const std::size_t output : outputs) {
    std::vector<std::string>& row = rows.emplace_back(1, diagnosis.classes[output]);
    for (const char* key : {Diagnosis::kSamples, Diagnosis::kPredicted, Diagnosis::kCorrect}) {
      row.insert(row.end(), counts ? 1 : 0, fmt::format("{:.0f}", diagnosis.of(key, output)));
    }
    for (const Metric& metric : metrics) {
      row.push_back(metric.show(diagnosis.of(metric.key, output)));
    }
  }
  return html::section(fmt::format("By {}", noun), note, html::table(rows, 1));
}

std::string trace_charts(const Diagnosis& diagnosis) {
  using html::Chart;
  std::vector<int> outputs;  // each has a colour, or a chart
  for (const Trace& trace : diagnosis.traces) {
    if (std::ranges::count(outputs, trace.output) == 0 && outputs.size() < kMostTraces) {
      outputs.push_back(trace.output);
    }
  }
  const std::string which =
      std::string(diagnosis.classes.size() > kMostTraces ? " of the worst" : "") +
      (diagnosis.traces.size() > outputs.size() ? ", for each fold" : "");
  Chart roc{"ROC curves" + which, {},  Chart::Scale::unit, {}, "false positive rate",
            "true positive rate", true};
  Chart precision{
      "Precision-recall curves" + which, {}, Chart::Scale::unit, {}, "recall", "precision"};
  std::string scatters;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = diagnosis.classes[outputs[i]];
    Chart scatter{
        "Predicted against true: " + name, {}, Chart::Scale::equal, {}, "true", "predicted", true};
    for (const Trace& trace : diagnosis.traces) {
      if (trace.output == outputs[i]) {
        roc.curves.push_back({name, series_of(trace.roc), i});
        precision.curves.push_back({name, series_of(trace.precision_by_recall), i});
        scatter.curves.push_back({"", series_of(trace.predicted_by_true), i});
      }
    }
    scatters += html::draw(scatter);
  }
  return fmt::format(R"(<div class="grid few">{}{}{}</div>)", html::draw(roc),
                     html::draw(precision), scatters);
}

std::string confusion_section(const Diagnosis& diagnosis, const std::string& when) {
  return diagnosis.task != Task::classes              ? ""
         : diagnosis.classes.size() <= kLargestMatrix ? matrix_section(diagnosis, when)
                                                      : pairs_section(diagnosis, when);
}

std::string gallery_section(const Diagnosis& diagnosis) {
  const bool are_values = diagnosis.task == Task::regression;
  std::string figures;
  for (const Mistake& mistake : diagnosis.mistakes) {
    const std::string name = html::escaped(mistake.name);
    const auto [predicted, truth] = describe(mistake, diagnosis);
    figures += fmt::format(
        "<figure>{}<figcaption>predicted <b>{}</b><br>true "
        "<b>{}</b><br><small>{}{}</small></figcaption></figure>\n",
        mistake.png.empty()
            ? ""
            : fmt::format(R"(<img alt="{}" src="data:image/png;base64,{}">)", name, mistake.png),
        html::escaped(predicted), html::escaped(truth),
        are_values ? "" : fmt::format("{:.0f}% sure<br>", 100 * mistake.probability), name);
  }
  return html::section(
      are_values ? "Largest errors" : "Misclassified images",
      figures.empty()
          ? "There are none."
          : fmt::format("{}Wrong labels tend to show up here.",
                        are_values ? "" : "The mistakes that the model was surest of. "),
      fmt::format(R"(<div class="gallery">{}</div>)", figures));
}

}  // namespace convoy
