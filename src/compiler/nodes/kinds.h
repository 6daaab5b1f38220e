// Every type of layer that a model file may name, and the function that reads it.
#pragma once

#include "compiler/graph/draft.h"

namespace convoy {

void read_conv(Draft& draft);
void read_linear(Draft& draft);
void read_batch_norm(Draft& draft);
void read_group_norm(Draft& draft);
void read_layer_norm(Draft& draft);
void read_activation(Draft& draft);
void read_max_pool(Draft& draft);
void read_average_pool(Draft& draft);
void read_blur_pool(Draft& draft);
void read_add(Draft& draft);
void read_multiply(Draft& draft);
void read_layer_scale(Draft& draft);
void read_concat(Draft& draft);
void read_split(Draft& draft);
void read_dropout(Draft& draft);
void read_drop_path(Draft& draft);
void read_scale(Draft& draft);
void read_pointwise(Draft& draft);
void read_maximum(Draft& draft);
void read_tensor(Draft& draft);
void read_reduction(Draft& draft);
void read_rearrange(Draft& draft);
void read_pad(Draft& draft);
void read_resize(Draft& draft);

struct LayerKind {
  const char* type;
  void (*read)(Draft&);
  const char* stem = nullptr;  // of its names, if it has parameters: conv1, conv2 and so on
  bool joins = false;          // whether it takes several values
};

inline constexpr LayerKind kLayerKinds[] = {
    {"conv", read_conv, "conv"},
    {"linear", read_linear, "fc"},
    {"norm", read_batch_norm, "bn"},
    {"group_norm", read_group_norm, "gn"},
    {"layer_norm", read_layer_norm, "ln"},
    {"relu", read_activation},
    {"relu6", read_activation},
    {"leaky_relu", read_activation},
    {"silu", read_activation},
    {"gelu", read_activation},
    {"hardswish", read_activation},
    {"sigmoid", read_activation},
    {"hardsigmoid", read_activation},
    {"maxpool", read_max_pool},
    {"avgpool", read_average_pool},
    {"blurpool", read_blur_pool},
    {"add", read_add, nullptr, true},
    {"multiply", read_multiply, nullptr, true},
    {"layer_scale", read_layer_scale, "gamma"},
    {"concat", read_concat, nullptr, true},
    {"split", read_split},
    {"dropout", read_dropout},
    {"drop_path", read_drop_path},
    {"scale", read_scale},
    {"shift", read_pointwise},
    {"clamp", read_pointwise},
    {"power", read_pointwise},
    {"elu", read_pointwise},
    {"abs", read_pointwise},
    {"exp", read_pointwise},
    {"log", read_pointwise},
    {"erf", read_pointwise},
    {"tanh", read_pointwise},
    {"softplus", read_pointwise},
    {"mish", read_pointwise},
    {"gelu_tanh", read_pointwise},
    {"maximum", read_maximum, nullptr, true},
    {"tensor", read_tensor, "tensor"},
    {"mean", read_reduction},
    {"sum", read_reduction},
    {"max", read_reduction},
    {"rearrange", read_rearrange},
    {"pad", read_pad},
    {"resize", read_resize},
};

}  // namespace convoy
