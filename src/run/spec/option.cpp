#include "run/spec/option.h"

#include "base/error.h"
#include "base/text.h"

namespace convoy {

OptionBase::OptionBase(OptionGroup& group, std::string_view usage, OptionInfo info)
    : info_(std::move(info)) {
  const std::vector<std::string> words = split(usage.substr(2), " ");
  info_.key = words.front();
  info_.placeholder = words.size() > 1 ? words.back() : "";
  info_.group = group.title_;
  group.add(this, false);
}

OptionBase& OptionBase::operator=(const OptionBase& other) {
  if (this != &other) {
    set(other.setting_);
  }
  return *this;
}

bool OptionBase::overrides(const OptionBase& rival) const {
  if (given() && setting_.origin == rival.setting_.origin) {
    throw InputError("{} and {} both set the same thing; keep one", setting_.where,
                     rival.setting_.where);
  }
  return setting_.origin > rival.setting_.origin;
}

Path OptionBase::located() const {
  if (text().empty()) {
    throw_missing();
  }
  std::error_code ignored;
  const Path beside = setting_.folder / text();
  return std::filesystem::exists(beside, ignored) ? beside : Path(text());
}

void OptionBase::set(Setting setting) {
  if (setting.where.empty()) {
    setting.where = "--" + key();
  }
  if (setting.text.empty() && setting.origin != Origin::fallback) {
    setting.text = info_.rules.off;
  }
  if (setting.text.empty() && setting.origin != Origin::fallback &&
      info_.kind != ValueKind::numbers) {
    throw InputError("{} needs a value: --{} {}", setting.where, key(), info_.placeholder);
  }
  setting.text = store(setting);
  setting_ = std::move(setting);
}

void OptionBase::inherit(const std::string& text, const Path& source) {
  if (!given() && !text.empty()) {
    set({text, Origin::record, fmt::format("{} in {}", key(), source.string())});
  }
}

void OptionBase::clear() { set({}); }

void OptionBase::throw_missing() const {
  throw InputError("--{} is missing; {}", key(),
                   example_.empty() ? "set it in the spec" : "for example: " + example_);
}

OptionGroup::OptionGroup(OptionGroup* parent, const char* title)
    : title_(title != nullptr    ? title
             : parent != nullptr ? parent->title_
                                 : "") {
  if (parent != nullptr) {
    parent->add(this, true);
  }
}

void OptionGroup::add(const void* member, bool is_group) {
  members_.push_back(
      {static_cast<const std::byte*>(member) - reinterpret_cast<const std::byte*>(this), is_group});
}

std::vector<OptionBase*> OptionGroup::options() {
  std::vector<OptionBase*> all;
  for (const auto& [offset, is_group] : members_) {
    void* member = reinterpret_cast<std::byte*>(this) + offset;
    if (is_group) {
      std::ranges::copy(static_cast<OptionGroup*>(member)->options(), std::back_inserter(all));
    } else {
      all.push_back(static_cast<OptionBase*>(member));
    }
  }
  return all;
}

std::vector<const OptionBase*> OptionGroup::options() const {
  const std::vector<OptionBase*> all = const_cast<OptionGroup*>(this)->options();
  return {all.begin(), all.end()};
}

OptionBase* OptionGroup::find(std::string spelling) {
  std::ranges::replace(spelling, '_', '-');
  for (OptionBase* option : options()) {
    if (!spelling.empty() &&
        (option->key() == spelling ||
         std::ranges::count(split(option->info().rules.alias, ","), spelling) > 0)) {
      return option;
    }
  }
  return nullptr;
}

std::map<std::string, std::string> OptionGroup::settings() const {
  std::map<std::string, std::string> all;
  for (const OptionBase* option : options()) {
    all[option->key()] = option->text();
  }
  return all;
}

}  // namespace convoy
