// The options that say how samples are shown, and opening the data that --data names.
#pragma once

#include "cli/commands.h"
#include "data/dataset.h"
#include "data/sampler.h"

namespace convoy {

OptionSpec augment_option();
OptionSpec image_size_option();
Augmentation read_augmentation(const Options& options);
int read_image_size(const Options& options);  // 0 if it is not given

// Where the folder of a user's cached files is; empty if there is no home.
Path cache_folder(const Environment& environment);

// All ranks call it together. It packs a source that is not shards yet, and stages the shards.
std::unique_ptr<Dataset> open_data(Job& job, const Options& options);

}  // namespace convoy
