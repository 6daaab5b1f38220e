#include "run/report/diagnosis_sections.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "run/report/html.h"

namespace convoy {
namespace {

constexpr std::size_t kLargestMatrix = 20;
constexpr std::size_t kMostPairs = 20;

std::vector<double> samples_by_class(const Diagnosis& diagnosis) {
  std::vector<double> samples(diagnosis.classes.size());
  for (const auto& [label, predicted, count] : diagnosis.confusion) {
    samples[label] += static_cast<double>(count);
  }
  return samples;
}

std::string matrix_section(const Diagnosis& diagnosis) {
  const std::size_t classes = diagnosis.classes.size();
  const std::vector<double> samples = samples_by_class(diagnosis);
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
      "Confusion matrix",
      fmt::format("At step {}. Rows are true classes, and columns predicted ones.", diagnosis.step),
      fmt::format(R"(<table class="matrix"><tr><th></th>{}</tr>{}</table>)", heading, rows));
}

std::string pairs_section(const Diagnosis& diagnosis) {
  const std::vector<double> samples = samples_by_class(diagnosis);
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
                       fmt::format("At step {}, among {} classes.", diagnosis.step, samples.size()),
                       html::table(rows));
}

std::string gallery_section(const Diagnosis& diagnosis) {
  std::string figures;
  for (const Mistake& mistake : diagnosis.mistakes) {
    const std::string name = html::escaped(mistake.name);
    figures += fmt::format(
        "<figure>{}<figcaption>predicted <b>{}</b><br>true "
        "<b>{}</b><br><small>{:.0f}% sure<br>{}</small></figcaption></figure>\n",
        mistake.png.empty()
            ? ""
            : fmt::format(R"(<img alt="{}" src="data:image/png;base64,{}">)", name, mistake.png),
        html::escaped(diagnosis.classes[mistake.predicted]),
        html::escaped(diagnosis.classes[mistake.label]), 100 * mistake.probability, name);
  }
  return html::section(
      "Misclassified images",
      figures.empty()
          ? "There are none."
          : "The mistakes that the model was surest of. Wrong labels tend to show up here.",
      fmt::format(R"(<div class="gallery">{}</div>)", figures));
}

}  // namespace

std::string diagnosis_sections(const Diagnosis& diagnosis) {
  return (diagnosis.classes.size() <= kLargestMatrix ? matrix_section(diagnosis)
                                                     : pairs_section(diagnosis)) +
         gallery_section(diagnosis);
}

}  // namespace convoy
