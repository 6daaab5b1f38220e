// The module that gives the Python package each command's options, as typed keywords.
#include "base/text.h"
#include "cli/commands.h"

namespace convoy {
namespace {

constexpr const char* kModuleHead = R"("""The options of each command. `convoy --python-keywords` writes this file."""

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

std::string keywords_of(const Command& command, const char* name) {
  std::string fields;
  std::string table;
  const std::unique_ptr<Invocation> invocation = command.make();
  for (const OptionBase* option : invocation->options()) {
    const OptionInfo& info = option->info();
    const bool is_argument = command.name == "export" && info.key == "weights";
    if (is_argument || (invocation->data_format && option == &*invocation->data_format)) {
      continue;
    }
    std::string key = info.key == "launcher" ? "launcher_name" : info.key;  // that is a command
    std::ranges::replace(key, '-', '_');
    const bool has_default = !info.fallback.empty() && info.kind != ValueKind::flag;
    const std::string help =
        toml_quoted(has_default ? fmt::format("{} (default: {})", info.help, info.fallback) : info.help);
    fields += fmt::format("    {}: {} | None\n    {}\n", key, python_type(info), help);
    table += fmt::format("    \"{}\": (\"{}\", {}, {}),\n", key, info.group, help,
                         info.is_path && info.rules.accumulates ? "True" : "False");
  }
  return fmt::format("\n\nclass {0}Options(TypedDict, total=False):\n{1}\n\n"
                     "# Each one's group and help, and whether it is given once for each of its values.\n"
                     "{2}_table = {{\n{3}}}\n",
                     name, fields, lower_case(name), table);
}

}  // namespace

std::string python_keywords() {
  const std::map<std::string, const char*> names = {{"train", "Train"},
                                                    {"eval", "Evaluate"},
                                                    {"predict", "Predict"},
                                                    {"pack", "Pack"},
                                                    {"export", "Export"}};
  std::string text = kModuleHead + fmt::format("\nVERSION = \"{}\"\n", build_info().version);
  for (const Command& command : all_commands()) {
    if (names.contains(command.name)) {
      text += keywords_of(command, names.at(command.name));
    }
  }
  return text;
}

}  // namespace convoy
