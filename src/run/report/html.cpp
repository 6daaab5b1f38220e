#include "run/report/html.h"

#include <fmt/format.h>

#include "base/text.h"

namespace convoy::html {
namespace {

constexpr std::string_view kStyle = R"css(
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1c2330; --soft: #5d6879; --line: #e1e5eb }
@media (prefers-color-scheme: dark) {
  :root { --page: #12161d; --card: #1b212b; --ink: #e5e9f0; --soft: #98a3b5; --line: #2f3846 }
}
.c0 { color: #2f7ed8 } .c1 { color: #e8802b } .c2 { color: #2aa27a } .c3 { color: #cf4f87 }
.c4 { color: #8a68d2 } .c5 { color: #b39a1c } .c6 { color: #22a5bd } .c7 { color: #8793a5 }
body { max-width: 1180px; margin: 0 auto; padding: 24px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums }
h1 { margin: 0; font-size: 26px; overflow-wrap: anywhere } h2 { margin: 0; font-size: 17px } h3 { margin: 0; font-size: 14px }
p { margin: 4px 0 12px; color: var(--soft); overflow-wrap: anywhere }
section, .card { margin-top: 14px; padding: 14px 18px; background: var(--card); border: 1px solid var(--line);
  border-radius: 8px; overflow-x: auto }
.grid { display: grid; gap: 0 14px; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)) }
.facts { grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)) }
.facts b { display: block; font-size: 22px } .facts small, figure small { color: var(--soft) }
.notice { border-left: 4px solid var(--soft) } .notice.warn { border-left-color: #e8802b }
.notice.alarm { border-left-color: #d63b3b; background: rgb(214 59 59 / .09); font-size: 15px }
.notice div + div { margin-top: 4px } .n { text-align: right; white-space: nowrap }
.square { max-width: 440px; margin: 0 auto } .scatter circle { opacity: .55 } svg .guide { stroke: var(--soft); stroke-dasharray: 3 4 }
.pair { display: flex; flex-wrap: wrap; gap: 0 14px } .pair > * { flex: 1 1 360px; min-width: 0 }
.pair > div { flex: 2 1 640px; display: flex; flex-direction: column } .pair > div > :last-child { flex: 1 }
.pair .matrix td { padding: 12px 18px; font-size: 14px } .pair .matrix th span { writing-mode: initial; rotate: none }
.few { grid-template-columns: repeat(auto-fit, minmax(min(330px, 100%), 1fr)) }
table { border-collapse: collapse; margin-top: 8px }
th, td { padding: 4px 18px 4px 0; text-align: left; vertical-align: top; border-bottom: 1px solid var(--line) }
th { color: var(--soft); font-weight: 500 } td { max-width: 480px; overflow-wrap: break-word }
.key { display: inline-block; margin-right: 14px; font-size: 12px; color: var(--soft) }
.key i { display: inline-block; width: 10px; height: 10px; margin-right: 5px; border-radius: 2px; background: currentColor }
svg { display: block; width: 100% } svg text { fill: var(--soft); font-size: 11px } svg line { stroke: var(--line) }
polyline { fill: none; stroke: currentColor; stroke-width: 1.7; stroke-linejoin: round } circle { fill: currentColor }
.split { width: 100% } .split td:nth-child(3) { width: 40%; min-width: 160px; vertical-align: middle }
.bar { display: flex; height: 14px; background: var(--line); border-radius: 3px; overflow: hidden }
.bar i { background: currentColor }
.matrix th, .matrix td { padding: 5px 7px; border: 0; text-align: center; font-size: 12px; min-width: 32px }
.matrix th { max-width: 150px; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.matrix th:first-child { text-align: right }
.matrix th span { writing-mode: vertical-rl; rotate: 180deg; max-height: 110px; overflow: hidden; text-overflow: ellipsis }
.matrix tr:first-child th { vertical-align: bottom }
.gallery { display: grid; gap: 14px; grid-template-columns: repeat(auto-fill, minmax(122px, 1fr)) }
figure { margin: 0; font-size: 12px; overflow-wrap: anywhere }
figure img { display: block; width: 100%; margin-bottom: 4px; border-radius: 4px; image-rendering: pixelated }
.settings { columns: 250px } .settings div { break-inside: avoid; overflow-wrap: anywhere } .settings span { color: var(--soft) }
)css";

}  // namespace

std::string escaped(std::string_view text) {
  std::string markup;
  for (const char letter : printable(text)) {
    const bool special = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    markup += special ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return markup;
}

std::string section(const std::string& title, const std::string& note, const std::string& markup) {
  return fmt::format("<section><h2>{}</h2><p>{}</p>{}</section>\n", escaped(title), escaped(note),
                     markup);
}

std::string table(const Rows& rows, std::size_t words) {
  std::string markup = "<table>";
  for (const auto& row : rows) {
    markup += "<tr>";
    for (const std::string& cell : row) {
      markup +=
          fmt::format("<{0}{2}>{1}</{0}>", &row == rows.data() ? "th" : "td", escaped(cell),
                      static_cast<std::size_t>(&cell - row.data()) < words ? "" : R"( class="n")");
    }
    markup += "</tr>\n";
  }
  return markup + "</table>";
}

std::string colour(std::size_t index) { return fmt::format("c{}", index % kColours); }

std::string key(std::size_t colour_index, const std::string& label) {
  return fmt::format(R"(<span class="key"><i class="{}"></i>{}</span>)", colour(colour_index),
                     escaped(label));
}

std::string notice(const std::vector<std::string>& lines, Tone tone) {
  std::string markup;
  for (const std::string& line : lines) {
    markup += line.empty() ? "" : "<div>" + escaped(line) + "</div>";
  }
  return markup.empty() ? ""
                        : fmt::format(R"(<div class="card notice{}">{}</div>)",
                                      tone == Tone::alarm     ? " warn alarm"
                                      : tone == Tone::warning ? " warn"
                                                              : "",
                                      markup);
}

std::string grid(const std::string& markup) {
  return fmt::format(R"(<div class="grid">{}</div>)", markup);
}

std::string fact(const std::string& label, const std::string& value, const std::string& detail) {
  return fmt::format(R"(<div class="card"><small>{}</small><b>{}</b><small>{}</small></div>)",
                     escaped(label), escaped(value), escaped(detail));
}

std::string document_start() {
  const std::string empty = document("", "");
  return empty.substr(0, empty.find("<title>"));
}

std::string document(const std::string& title, const std::string& markup) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{0}</title><style>{1}</style></head>
<body><h1>{0}</h1>
{2}</body></html>
)",
                     escaped(title), kStyle, markup);
}

}  // namespace convoy::html
