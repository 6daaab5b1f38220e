#include "compiler/nodes/rearrange.h"

#include <algorithm>
#include <memory>

#include "base/text.h"
#include "compiler/nodes/kinds.h"

namespace convoy {
namespace {

constexpr std::array kAlongs = {Along::channels, Along::rows, Along::columns};

[[noreturn]] void refuse_pattern(const std::string& pattern, const char* reason) {
  throw InputError(R"(the pattern "{}" {}; write it as in "(g=2 c) h w -> (c g) h w")",
                   printable(pattern), reason);
}

}  // namespace

RearrangeNode::RearrangeNode(const std::string& pattern) : pattern_(pattern) {
  const std::size_t arrow = pattern.find("->");
  if (arrow == std::string::npos) {
    refuse_pattern(pattern, "has no arrow");
  }
  std::vector<std::string> names;
  from_ = read_side(std::string_view(pattern).substr(0, arrow), names);
  const std::size_t taken = names.size();
  to_ = read_side(std::string_view(pattern).substr(arrow + 2), names);
  if (names.size() > Regroup::kMostFactors) {
    refuse_pattern(pattern, "has more than 8 names");
  }
  const auto is_open = [&](int factor) { return sizes_[factor] == 0; };
  if (std::ranges::count(std::span(sizes_).subspan(taken), 0) > 0 ||
      std::ranges::any_of(
          from_, [&](const auto& axis) { return std::ranges::count_if(axis, is_open) > 1; })) {
    refuse_pattern(pattern, "leaves a size open that does not follow from the input");
  }
}

RearrangeNode::Side RearrangeNode::read_side(std::string_view text,
                                             std::vector<std::string>& names) {
  Side side;
  std::set<int> seen;
  for (std::vector<int>& axis : side) {
    text = trimmed(text);
    const bool is_group = text.starts_with('(');
    const std::size_t end = is_group ? text.find(')') : std::min(text.find(' '), text.size());
    if (text.empty() || end == std::string_view::npos) {
      refuse_pattern(pattern_, "lacks channels, rows or columns, or a bracket");
    }
    for (const std::string& word : split(text.substr(0, end), "( ")) {
      if (word == "1") {
        continue;
      }
      const std::string name = word.substr(0, word.find('='));
      const int size =
          name == word ? 0 : parse_number<int>(word.substr(name.size() + 1)).value_or(-1);
      const auto factor = static_cast<int>(std::ranges::find(names, name) - names.begin());
      if (factor == std::ssize(names)) {
        names.push_back(name);
        sizes_.push_back(size);
      }
      if (std::isalpha(static_cast<unsigned char>(word[0])) == 0 || !seen.insert(factor).second ||
          (name != word && (size < 1 || size != sizes_[factor]))) {
        refuse_pattern(pattern_, "has a word that is no new name, or a size that cannot be");
      }
      axis.push_back(factor);
    }
    text.remove_prefix(end + (is_group ? 1 : 0));
  }
  if (!trimmed(text).empty()) {
    refuse_pattern(pattern_, "has more than channels, rows and columns");
  }
  return side;
}

std::array<Factor, Regroup::kMostFactors> RearrangeNode::factors_for(const Shape& input) const {
  std::array<Factor, Regroup::kMostFactors> factors;
  for (std::size_t i = 0; i < sizes_.size(); ++i) {
    factors.at(i).size = sizes_[i];
  }
  // Returns the product of the sizes that are known, or more than any axis has.
  const auto place = [&](const Side& side, int axis, Factor::Place Factor::* which) {
    std::int64_t step = 1;
    for (auto factor = side.at(axis).rbegin(); factor != side.at(axis).rend(); ++factor) {
      factors.at(*factor).*which = {kAlongs.at(axis), static_cast<int>(step)};
      step = std::min<std::int64_t>(step * std::max(factors.at(*factor).size, 1), INT32_MAX);
    }
    return step;
  };
  for (int axis = 0; const int extent : {input.c, input.h, input.w}) {
    const std::int64_t known = place(from_, axis, &Factor::from);
    for (const int factor : from_.at(axis)) {
      factors.at(factor).size =
          sizes_[factor] > 0 ? sizes_[factor] : static_cast<int>(extent / known);
    }
    if (known > extent || place(from_, axis++, &Factor::from) != extent) {
      throw InputError(R"(the pattern "{}" does not divide {}; change it, or the image's size)",
                       printable(pattern_), describe_map(input));
    }
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (place(to_, axis, &Factor::to) > kMostLayerChannels) {
      throw InputError(R"(the pattern "{}" makes an axis longer than {} of {}; change it)",
                       printable(pattern_), kMostLayerChannels, describe_map(input));
    }
  }
  return factors;
}

Shape RearrangeNode::infer(Shapes inputs) const {
  Shape output;
  for (const Factor& factor : factors_for(inputs[0])) {
    output.c *= factor.to.along == Along::channels ? factor.size : 1;
    output.h *= factor.to.along == Along::rows ? factor.size : 1;
    output.w *= factor.to.along == Along::columns ? factor.size : 1;
  }
  return output;
}

toml::table RearrangeNode::describe() const {
  const auto axes = [](const Side& side) {
    return toml::array{toml_list(side[0]), toml_list(side[1]), toml_list(side[2])};
  };
  return toml::table{{"type", "rearrange"},
                     {"sizes", toml_list(sizes_)},
                     {"before", axes(from_)},
                     {"after", axes(to_)}};
}

void RearrangeNode::forward(Lowering& step) const {
  step.add(Regroup{step.input(), step.make_output(), factors_for(step.input_shape())});
}

void RearrangeNode::backward(Lowering& step, const Tensor& dy) const {
  Regroup op{dy, step.activation(step.input_shape()), factors_for(step.input_shape())};
  for (Factor& factor : op.factors) {
    std::swap(factor.from, factor.to);
  }
  step.add(op);
  step.give(0, op.y);
}

void read_rearrange(Draft& draft) {
  draft.entry.allow({"pattern"});
  const std::string pattern = draft.entry.text("pattern");
  std::unique_ptr<RearrangeNode> node;
  draft.entry.blame([&] { node = std::make_unique<RearrangeNode>(pattern); });
  draft.add(*node);
}

}  // namespace convoy
