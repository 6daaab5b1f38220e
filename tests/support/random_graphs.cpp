#include "tests/support/random_graphs.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "kernels/common/random.h"

namespace convoy::test {
namespace {

using Choices = std::vector<std::string>;

// In these, <c> is a number of channels, <n> a small number, <a> an activation, <o> some axes,
// <m> a mode of padding, <v> an earlier value, and <L> more layers.
const Choices& layer_patterns() {
  static const Choices patterns = {
      R"({type="conv",channels=<c>})",
      R"({type="conv",channels=<c>,size=[<n>,<n>],stride=[1,<n>],bias=false})",
      R"({type="conv",channels=<c>,dilation=[<n>,2],stride=2,padding="same"})",
      R"({type="conv",channels=<c>,size=2,padding=[<n>,0,1,<n>]})",
      R"({type="conv",groups="depthwise",stride=<n>},{type="norm"},{type="<a>"})",
      R"({type="conv",channels=12,size=1},{type="conv",channels=6,groups=<n>},{type="<a>"})",
      R"({type="conv",channels=<c>},{type="norm",eps=1e-3,momentum=0.01},{type="<a>"})",
      R"({type="conv",channels=<c>,bias="always"},{type="norm"},{type="relu"},{type="maxpool"})",
      R"({type="conv",channels=<c>},{type="relu"},{type="maxpool",size=3,stride=2,ceil=true})",
      R"({type="linear",channels=<c>,flatten=false},{type="<a>"})",
      R"({type="norm"})",
      R"({type="layer_norm",eps=1e-2})",
      R"({type="group_norm",groups=<n>,eps=1e-2})",
      R"({type="<a>"})",
      R"({type="maxpool",size=[<n>,2],stride=1,padding="same"})",
      R"({type="avgpool",size=3,stride=<n>,padding=1,count_padding=false})",
      R"({type="avgpool",size=<n>,ceil=true})",
      R"({type="avgpool",output=[<n>,7]})",
      R"({type="blurpool",stride=<n>})",
      R"({type="conv",channels=<c>,size=1,bias=false},{type="avgpool",size=3,stride=2,padding=1})",
      R"({type="<a>"},{type="conv",channels=6,size=1,groups=<n>,bias=false},{type="blurpool"})",
      R"({type="layer_scale",initial=0.7})",
      R"({type="scale",factor=-1.5})",
      R"({type="dropout",p=0.2})",
      R"({type="elu"},{type="shift",by=0.3},{type="mish"},{type="erf"})",
      R"({type="gelu_tanh"},{type="softplus"})",
      R"({type="tanh"},{type="exp"},{type="power",exponent=-1.5},{type="log"})",
      R"({type="abs"},{type="clamp",min=0.2,max=1.5})",
      R"({type="maximum",from=["previous","<v>"]})",
      R"({type="block",layers=[{type="tensor",shape=[1,1,1],initial=0.7},
          {type="multiply",from=["previous","input"]}]})",
      R"({type="block",layers=[{type="resize",size=[4,5]},{type="conv",channels=3,name="a"},
          {type="tensor",shape=[3,4,5]},{type="maximum",from=["a","previous"]}]})",
      R"({type="block",layers=[{type="mean",over=<o>},{type="add",from=["input","previous"]}]})",
      R"({type="sum",over=<o>})",
      R"({type="max",over=<o>})",
      R"-({type="rearrange",pattern="(g=2 c) h w -> (c g) h w"})-",
      R"-({type="rearrange",pattern="c (h p=<n>) w -> (p c) w h"})-",
      R"-({type="rearrange",pattern="(c r=2) h w -> c h (w k=<n>)"})-",
      R"({type="pad",padding=[-1,<n>,0,-1],stride=[1,<n>]})",
      R"({type="pad",padding=[<n>,0,1,<n>],mode="<m>"})",
      R"({type="resize",size=[<n>,9],mode="bilinear"})",
      R"({type="resize",factor=[1,2],mode="bilinear",align_corners=true})",
      R"({type="conv",channels=<c>,standardize=true,eps=1e-2})",
      R"({type="conv",groups="depthwise",standardize=true,gain=0.3},{type="norm"})",
      R"({type="add",from=["<v>","previous"]})",
      R"({type="add",from=["previous","<v>","previous"]},{type="relu"})",
      R"({type="multiply",from=["previous","<v>"]})",
      R"({type="concat",from=["<v>","previous"]})",
      R"({type="concat",from=["previous","<v>","<v>","previous","<v>"]})",
      R"({type="split",parts=2,part=1})",
      R"({type="block",layers=[{type="split",name="a",parts=2,part=0},
          {type="split",from="input",parts=2,part=1},<L>,{type="concat",from=["a","previous"]}]})",
      R"({type="residual",layers=[<L>,<L>]})",
      R"({type="residual",relu=false,layers=[<L>,{type="conv",channels="same"}]})",
      R"({type="residual",layers=[{type="conv",channels=<c>,stride=<n>},{type="norm"}]})",
      R"({type="residual",layers=[{type="conv",channels="same"},{type="norm"}]})",
      R"({type="residual",layers=[{type="conv",channels="same"}]})",
      R"({type="residual",layers=[{type="conv",channels=<n>,stride=<n>},{type="norm"},{type="relu"},
          {type="conv",channels=24,size=1},{type="norm"}]})",
      R"({type="residual",layers=[{type="conv",channels=2},<L>,{type="conv",channels="same",size=1},
          {type="norm"}]})",
      R"({type="conv",channels=<n>},{type="conv",channels=20,size=1},{type="norm"},{type="<a>"})",
      R"({type="residual",relu=false,layers=[<L>,{type="linear",channels="same",flatten=false},
          {type="layer_scale",initial=0.7}]})",
      R"({type="conv",channels=<c>,size=<n>,stride=<n>,padding=1},{type="norm"},{type="relu"},
          {type="maxpool",size=3,stride=2,padding=1})",
      R"({type="residual",relu=false,layers=[<L>,{type="drop_path",p=0.3}]})",
      (R"({type="block",layers=[{type="avgpool",global=true},{type="conv",channels="same",size=1},)"
       R"({type="<a>"},{type="multiply",from=["input","previous"]}]})"),
      R"({type="block",layers=[{type="conv",channels=<c>},{type="norm"},{type="<a>",name="a"},
          {type="avgpool",global=true},<L>,{type="conv",channels="same",size=1},
          {type="multiply",from=["a","previous"]}]})",
      R"({type="block",layers=[{type="conv",channels=<c>},{type="<a>",name="a"},
          {type="avgpool",output=1},{type="sigmoid"},{type="multiply",from=["previous","a"]}]})",
      R"({type="norm"},{type="<a>"},{type="conv",groups="depthwise",size=5,stride=<n>})",
      R"({type="block",layers=[{type="norm"},{type="<a>"},{type="conv",channels=8,size=1},
          {type="concat",from=["input","previous"]}]})",
      R"({type="conv",channels=<c>},{type="layer_norm",eps=1e-2})",
      R"({type="block",layers=[{type="conv",channels=1},{type="multiply",from=["previous","input"]}]})",
      R"({type="block",layers=[{type="maxpool",global=true},{type="add",from=["previous","input"]}]})",
      R"({type="block",layers=[{type="avgpool",output=[1,<n>]},{type="add",from=["input","previous"]}]})"};
  return patterns;
}

class Writer {
 public:
  explicit Writer(int seed) : random_(seed, kernels::Purpose::synthetic, 17) {}

  int below(int bound) { return random_.below(counter_++, bound); }

  // After so many layers that have names.
  std::string layer(int earlier, int nesting = 0) {
    std::string text = pick(layer_patterns());
    for (std::size_t at = 0; (at = text.find('<')) != std::string::npos;) {
      text.replace(at, 3, filling(text[at + 1], earlier, nesting));
    }
    return text;
  }

 private:
  std::string pick(const Choices& choices) {
    return choices[below(static_cast<int>(choices.size()))];
  }

  std::string filling(char kind, int earlier, int nesting) {
    switch (kind) {
      case 'c':
        return pick({"2", "4", "5", "6", "8", "10", "12", "16"});
      case 'n':
        return pick({"1", "2", "3"});
      case 'a':
        return pick({"relu", "relu", "relu6", "leaky_relu", "silu", "gelu", "hardswish", "sigmoid",
                     "hardsigmoid"});
      case 'o':
        return pick({R"("channels")", R"("rows")", R"(["channels","columns"])"});
      case 'm':
        return pick({"reflect", "replicate", "circular"});
      case 'v':
        return earlier == 0 ? "input" : fmt::format("n{}", std::max(earlier - 1 - below(3), 0));
      default:
        return nesting < 2 ? layer(earlier, nesting + 1) : R"({type="silu"})";
    }
  }

  kernels::Random random_;
  std::uint64_t counter_ = 0;
};

}  // namespace

// A layer is kept if the shapes allow it, and leave the network small.
RandomGraph::RandomGraph(int seed) : spec{"random.toml"} {
  constexpr int kLayers = 6;
  Writer writer(seed);
  image = {1, 6 + writer.below(4), 7 + writer.below(5), 1 + writer.below(4)};
  const char* head =
      seed % 2 == 0 ? R"({type="linear"})" : R"({type="avgpool",global=true},{type="linear"})";
  std::string layers;
  if (seed % 7 == 0) {  // a stem that can be read in patches
    const int stride = seed % 3 == 0 ? 4 : 2;
    layers = fmt::format(R"({{type="conv",channels=8,size=[{},{}],stride={},padding=[3,2,{},3]}},)",
                         stride + seed % 4, stride + seed % 5, stride, seed % 2 + 1);
  }
  for (int kept = 0; kept < kLayers;) {
    const std::string longer =
        layers +
        fmt::format("{{type=\"block\",name=\"n{}\",layers=[{}]}},\n", kept, writer.layer(kept));
    spec.description = fmt::format("layers = [\n{}{}]\n", longer, head);
    try {
      const auto is_small = [](const Node& node) { return node.shape.elements() < 3000; };
      if (std::ranges::all_of(build().nodes(), is_small)) {
        layers = longer;
        ++kept;
      }
    } catch (const InputError&) {
      continue;
    }
  }
}

}  // namespace convoy::test
