#include "run/spec/python_keywords.h"

#include "base/text.h"
#include "run/spec/config_file.h"
#include "run/spec/data_specs.h"
#include "run/spec/inference_specs.h"
#include "run/spec/train_spec.h"

namespace convoy {
namespace {

constexpr const char* kModuleHead =
    R"("""The options of each command. `convoy --python-keywords` writes this file."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

StrPath = str | PathLike[str]
Text = str | float | Sequence[str | float] | Mapping[Any, Any]
)";

std::string python_type(const OptionInfo& info) {
  if (info.key == "classes") {
    return "StrPath | Sequence[str]";
  }
  if (info.is_path) {
    return info.rules.accumulates ? "StrPath | Sequence[StrPath]" : "StrPath";
  }
  if (!info.choices.empty() && !parse_number<int>(info.choices.front())) {
    return fmt::format(R"(Literal["{}"])", join(info.choices, R"(", ")"));
  }
  switch (info.kind) {
    case ValueKind::flag:
      return "bool";
    case ValueKind::number:
      return "float | str | Sequence[float]";
    case ValueKind::numbers:
      return "float | Sequence[float]";
    case ValueKind::text:
      break;
  }
  return "Text";
}

// `argument` is an option that the function takes by position.
std::string keywords_of(const OptionGroup& spec, const char* name, std::string_view argument = "") {
  std::string fields;
  std::string table;
  for (const OptionBase* option : spec.options()) {
    const OptionInfo& info = option->info();
    if (info.key == argument) {
      continue;
    }
    std::string key = info.key == "launcher" ? "launcher_name" : info.key;  // that is a command
    std::ranges::replace(key, '-', '_');
    const bool has_default = !info.fallback.empty() && info.kind != ValueKind::flag;
    const std::string help = toml_quoted(
        has_default ? fmt::format("{} (default: {})", info.help, info.fallback) : info.help);
    fields += fmt::format("    {}: {} | None\n    {}\n", key, python_type(info), help);
    table += fmt::format("    \"{}\": (\"{}\", {}, {}),\n", key, info.group, help,
                         info.is_path && info.rules.accumulates ? "True" : "False");
  }
  return fmt::format(
      "\n\nclass {0}Options(TypedDict, total=False):\n{1}\n\n"
      "# Each one's group and help, and whether it is given once for each of its values.\n"
      "{2}_table = {{\n{3}}}\n",
      name, fields, lower_case(name), table);
}

}  // namespace

std::string python_keywords(const std::string& version) {
  return fmt::format("{}\nVERSION = \"{}\"\n", kModuleHead, version) +
         keywords_of(PackSpec(), "Pack") + keywords_of(TrainSpec(), "Train") +
         keywords_of(EvalSpec(), "Evaluate") + keywords_of(PredictSpec(), "Predict") +
         keywords_of(ExportSpec(), "Export", "weights");
}

}  // namespace convoy
