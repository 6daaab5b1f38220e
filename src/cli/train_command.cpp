#include <fmt/format.h>

#include "cli/device.h"
#include "cli/train_options.h"
#include "comm/agreement.h"
#include "train/trainer.h"

namespace convoy {
namespace {

// The cheap checks come first, so that a slip of the keyboard costs no GPU start-up.
void train(Job& job, Options& options) {
  World& world = job.world;
  TrainSettings settings;
  std::unique_ptr<Dataset> data;
  together(world, [&] {
    settings = read_train_settings(options, world);
    data = std::make_unique<Dataset>(settings.data);
    data->check_if_small(world.rank(), world.size());
  });

  const Device device = open_device(job, options);
  device.configure(settings.step);
  std::unique_ptr<Trainer> trainer;
  together(world,
           [&] { trainer = std::make_unique<Trainer>(settings, *data, *device.backend, world); });

  options.resolve("mean", fmt::format("{}", fmt::join(trainer->normalisation().mean, ",")));
  options.resolve("std", fmt::format("{}", fmt::join(trainer->normalisation().std, ",")));
  or_abort(world, [&] { trainer->run(options.as_toml()); });
}

}  // namespace

Command train_command() { return {train_spec(), train}; }

}  // namespace convoy
