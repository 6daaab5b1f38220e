// What a network is to learn, and by which loss.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace convoy {

// One class for each image, any number of tags, or numbers. Whichever it is, the network has an
// output for each, and files call their names `classes`.
enum class Task : std::uint8_t { classes, multi_label, regression };
inline constexpr std::array<const char*, 3> kTaskNames = {"classes", "multi-label", "regression"};
inline const char* name_of(Task task) { return kTaskNames[static_cast<int>(task)]; }
inline const char* outputs_of(Task task) {
  return task == Task::classes ? "classes" : task == Task::multi_label ? "tag(s)" : "target(s)";
}

enum class LossKind : std::uint8_t { ce, bce, focal, mse, l1, huber };
inline constexpr std::array<const char*, 6> kLossNames = {"ce",  "bce", "focal",
                                                          "mse", "l1",  "huber"};
inline const char* name_of(LossKind kind) { return kLossNames[static_cast<int>(kind)]; }

inline LossKind usual_loss(Task task) {
  using enum LossKind;
  return task == Task::classes ? ce : task == Task::multi_label ? bce : mse;
}

inline bool suits(LossKind kind, Task task) {
  return kind == LossKind::ce ? task == Task::classes
                              : (kind >= LossKind::mse) == (task == Task::regression);
}

// With the defaults of torchvision's sigmoid_focal_loss and of torch.nn.HuberLoss.
struct Loss {
  LossKind kind = LossKind::ce;
  double gamma = 2;
  double alpha = 0.25;  // negative for none
  double delta = 1;
  bool sums = false;  // over a sample's outputs, where it would take their mean

  // What the sum of a sample's terms is divided by.
  constexpr int divisor(int outputs) const { return sums ? 1 : outputs; }
  bool operator==(const Loss&) const = default;
};

// A regression learns (target - mean) / std. Empty for the other tasks.
struct TargetScale {
  std::vector<double> mean;
  std::vector<double> std;
};

// What a model's outputs mean.
struct Objective {
  Task task = Task::classes;
  Loss loss;
  TargetScale scale;
};

}  // namespace convoy
