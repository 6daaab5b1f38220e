// Options as typed members of a spec. Declaring one is all that it takes: flags, variables, TOML,
// --help, completion and the comparison on resuming find it by walking the spec.
#pragma once

#include <map>
#include <optional>

#include "run/spec/syntax.h"

namespace convoy {

// The weakest first. An assignment in C++ counts as the command line. A record is what a run wrote:
// its config.toml, a checkpoint, or weights.
enum class Origin : std::uint8_t { fallback, record, file, variable, command_line };

// Whether a run may go on from a checkpoint with another value. One that is remembered is free, and
// stays as it was unless it is given.
enum class OnResume : std::uint8_t { fixed, free, remembered, may_grow };

struct OptionRules {
  OnResume on_resume = OnResume::fixed;
  const char* alias = "";  // other names for it, or ones that it used to have, with commas between
  bool same_on_ranks = false;  // although it is free; the others always must be
  bool accumulates = false;    // given again, it adds to its list, and does not replace it
  // Without this it has no effect, and is refused: "schedule=step,poly" for one of those values,
  // "init,resume-from" for one of those options, or "!init,resume-from" for none of them.
  const char* needs = "";
  const char* off = "";  // a value that asks for nothing, and that an empty one stands for
};
inline constexpr OptionRules kFree{.on_resume = OnResume::free};

struct OptionInfo {
  std::string key;          // "lr"
  std::string placeholder;  // "X"
  std::string fallback;     // the default, as it would be typed; empty if there is none
  std::string help;
  std::string group;
  ValueKind kind{};
  std::vector<std::string> choices;
  OptionRules rules;
  bool is_path = false;

  // Between the values that add up. A path may hold a comma.
  char separator() const { return is_path ? '\n' : ','; }
};

// A value as somebody wrote it.
struct Setting {
  std::string text;
  Origin origin = Origin::fallback;
  std::string where;  // for messages: "--lr", "CONVOY_LR" or "lr in run.toml, line 3"
  Path folder;        // of that file
  std::string beats;  // where a file says otherwise than this variable
};

class OptionGroup;

// What all options have, whatever their type.
class OptionBase {
 public:
  const OptionInfo& info() const { return info_; }
  const std::string& key() const { return info_.key; }

  const Setting& setting() const { return setting_; }
  // Whether the user set it.
  bool given() const { return setting_.origin != Origin::fallback; }
  // Of two options that say the same thing, whether this is the one in force.
  bool overrides(const OptionBase& rival) const;
  // As files hold it. Empty if it has no value.
  const std::string& text() const { return setting_.text; }
  // Where a config file gives a relative path that exists beside it, that one.
  Path located() const;

  // Throws an InputError if the text is no value of this option's.
  void set(Setting setting);
  // Unless the user has set it, sets it as if the file `source` had.
  void inherit(const std::string& text, const Path& source);
  void clear();
  // Ends the message that says that it is missing.
  void set_example(std::string example) { example_ = std::move(example); }

 protected:
  // `usage` is as in "--lr X".
  OptionBase(OptionGroup& group, std::string_view usage, OptionInfo info);
  OptionBase(const OptionBase&) = default;
  // Takes the other's value, and stays the option that it is.
  OptionBase& operator=(const OptionBase& other);
  ~OptionBase() = default;

  [[noreturn]] void throw_missing() const;

 private:
  // Returns the value's spelling in files. No text is no value.
  virtual std::string store(const Setting& setting) = 0;

  OptionInfo info_;
  Setting setting_;
  std::string example_;
};

template <class T>
class Option final : public OptionBase {
 public:
  Option(OptionGroup* group, std::string_view usage, const char* fallback, Syntax<T> syntax,
         std::string help, OptionRules rules = {})
      : OptionBase(*group, usage,
                   {.fallback = fallback,
                    .help = std::move(help),
                    .kind = syntax.kind,
                    .choices = syntax.choices,
                    .rules = rules,
                    .is_path = syntax.is_path}),
        syntax_(std::move(syntax)) {
    if (*fallback != '\0') {
      set({fallback});
    }
  }
  Option(const Option&) = default;
  Option& operator=(const Option& other) {
    OptionBase::operator=(other);
    return *this;
  }
  ~Option() = default;

  // Throws an InputError if it is out of bounds.
  Option& operator=(const T& value) {
    set({syntax_.print(value), Origin::command_line});
    return *this;
  }
  // Records what it has come to, which does not make it given().
  void settle(const T& value) { set({syntax_.print(value), setting().origin, setting().where}); }

  // These throw an InputError if it has no value.
  const T& operator*() const {
    if (!value_) {
      throw_missing();
    }
    return *value_;
  }
  const T* operator->() const { return &**this; }
  // For bounds that depend on something else.
  T within(const Syntax<T>& narrower) const {
    return narrower.parse(syntax_.print(**this), setting().where);
  }

  const std::optional<T>& get() const { return value_; }
  T value_or(T otherwise) const { return value_.value_or(std::move(otherwise)); }

 private:
  std::string store(const Setting& setting) override {
    if (setting.text.empty()) {
      value_.reset();
      return "";
    }
    value_ = syntax_.parse(setting.text, setting.where);
    const bool free_form = syntax_.kind == ValueKind::text && syntax_.choices.empty();
    return free_form ? setting.text : syntax_.print(*value_);  // "10m" stays as it was typed
  }

  Syntax<T> syntax_;
  std::optional<T> value_;
};

using Flag = Option<bool>;

// Options and further groups, which are its members, in the order of their declaration.
class OptionGroup {
 public:
  // Without a title, its options stand among its parent's in --help.
  explicit OptionGroup(OptionGroup* parent = nullptr, const char* title = nullptr);

  std::vector<OptionBase*> options();
  std::vector<const OptionBase*> options() const;
  // By key or alias, with underscores for hyphens or not. Null if there is none.
  OptionBase* find(std::string spelling);

  // Every option's text(), by key.
  std::map<std::string, std::string> settings() const;

 protected:
  OptionGroup(const OptionGroup&) = default;
  OptionGroup& operator=(const OptionGroup&) = default;
  ~OptionGroup() = default;

 private:
  friend OptionBase;

  // From this group's own address, so that a copy finds its own members.
  struct Member {
    std::ptrdiff_t offset;
    bool is_group;
  };
  void add(const void* member, bool is_group);

  const char* title_;
  std::vector<Member> members_;
};

}  // namespace convoy
