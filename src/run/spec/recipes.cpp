#include "run/spec/recipes.h"

#include <algorithm>

#include "base/container.h"
#include "base/error.h"
#include "base/text.h"

namespace convoy {
namespace {

// An installed program has them under its prefix, and a build has a link to the checkout's.
Path recipe_folder() {
  std::error_code ignored;
  const Path home = program_folder();
  const Path installed = (home / CONVOY_RECIPES_FROM_BIN).lexically_normal();
  return std::filesystem::is_directory(home / "recipes", ignored)
             ? std::filesystem::canonical(home / "recipes")
             : installed;
}

std::vector<std::string> recipes_in(const Path& folder) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == ".toml") {
      names.push_back(entry.path().stem());
    }
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace

Path find_config(const std::string& given) {
  std::error_code ignored;
  // A folder of data, or a run, is often named as its recipe is.
  const bool is_folder = std::filesystem::is_directory(given, ignored);
  const bool is_there = std::filesystem::exists(std::filesystem::symlink_status(given, ignored));
  if (given.find('/') != std::string::npos || (is_there && !is_folder)) {
    return given;
  }
  const Path folder = recipe_folder();
  const std::vector<std::string> names = recipes_in(folder);
  const std::string name = given.ends_with(".toml") ? Path(given).stem().string() : given;
  if (std::ranges::count(names, name) > 0) {
    return folder / (name + ".toml");
  }
  if (names.empty() || is_folder) {
    return given;
  }
  throw InputError(
      "cannot read {}: no file or recipe has that name; give a TOML file, or one of {}{}", given,
      join(names, ", "), mount_hint(given));
}

}  // namespace convoy
