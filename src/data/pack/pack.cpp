#include "data/pack/pack.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/lease.h"
#include "data/pack/class_table.h"
#include "data/pack/shard_writer.h"
#include "kernels/common/random.h"

namespace convoy {
namespace {

// Decides which of the source's samples make up each split of the shards.
class SplitPlan {
 public:
  SplitPlan(Intake& intake, double val_fraction) : intake_(intake), fraction_(val_fraction) {
    if (fraction_ > 0 && intake.list(SplitName::val).size() > 0) {
      throw InputError("the source has a validation split of its own; leave out --val-fraction");
    }
  }

  void for_each(SplitName split, const std::function<void(const Spooled&)>& use) {
    if (fraction_ > 0 && split != SplitName::test) {
      carve(split == SplitName::val, use);
    } else if (fraction_ > 0 || split == SplitName::train ||
               intake_.list(SplitName::val).size() > 0) {
      intake_.list(split).for_each(use);
    } else if (split == SplitName::val) {
      intake_.list(SplitName::test).for_each(use);
    }
  }

 private:
  // Each class gives its share, at random but always the same, and keeps one sample at least.
  void carve(bool carved, const std::function<void(const Spooled&)>& use) {
    std::vector<std::int64_t> seen(intake_.labels().size());
    intake_.list(SplitName::train).for_each([&](const Spooled& sample) {
      const std::int32_t label = sample.facts.label;
      const std::int64_t total = intake_.labels()[label].samples.front();
      const auto share = std::min<std::int64_t>(
          std::max<std::int64_t>(std::llround(fraction_ * static_cast<double>(total)), 1),
          total - 1);
      const kernels::Random random(0, kernels::Purpose::shuffle, label);
      if ((static_cast<std::int64_t>(random.permute(seen[label]++, total)) < share) == carved) {
        use(sample);
      }
    });
  }

  Intake& intake_;
  double fraction_;
};

// Holds the folder, and clears what a killed `pack` left.
class FolderClaim {
 public:
  explicit FolderClaim(const Path& folder)
      : lock_(folder / ".packing"), is_new_(!path_exists(folder)) {
    make_writable_folder(folder, "choose another folder for the shards");
    lease_ = Lease::take(lock_, LockOwner::this_process());
    if (!lease_) {
      throw InputError("another process is packing into {}; wait for it, or choose another folder",
                       folder.string());
    }
    remove_pending_files(folder);
  }
  FolderClaim(const FolderClaim&) = delete;
  FolderClaim& operator=(const FolderClaim&) = delete;
  ~FolderClaim() {
    if (!lost_) {
      ::unlink(lock_.c_str());
    }
    lease_.reset();
    if (is_new_) {
      ::rmdir(lock_.parent_path().c_str());  // which only an empty one allows
    }
  }

  void confirm() {
    lost_ = !lease_->stands();
    if (lost_) {
      throw Error("{} was moved or replaced while it was being packed; pack again",
                  lock_.parent_path().string());
    }
  }

 private:
  Path lock_;
  bool is_new_;
  bool lost_ = false;
  std::unique_ptr<Lease> lease_;
};

}  // namespace

PackOutcome pack(const Source& source, const Path& folder, const PackOptions& options,
                 const PackListener& listener) {
  FolderClaim claim(folder);
  Intake intake(source, folder, options, listener);
  const ClassTable classes = make_class_table(source, intake.labels(), options, listener);
  SplitPlan plan(intake, options.val_fraction);
  PackOutcome outcome{.header = {.image = common_image(
                                     intake.sides(), std::max(intake.channels(), options.channels)),
                                 .classes = classes.names,
                                 .sides = intake.sides(),
                                 .exif_applied = options.apply_exif}};
  ShardHeader& header = outcome.header;
  const ShardCutter fresh_cutter(intake.is_plain(), header.image.c, options.shard_bytes);

  // Every shard says how many there are, and has the training split's moments.
  std::array<int, kSplitNames.size()> shards{};
  PixelMoments moments(header.image.c);
  std::int64_t total = 0;
  for (std::size_t split = 0; split < kSplitNames.size(); ++split) {
    ShardCutter cutter = fresh_cutter;
    plan.for_each(static_cast<SplitName>(split), [&](const Spooled& sample) {
      cutter.add(sample.facts);
      ++outcome.samples[split];
      if (split == 0) {
        moments.add(sample.moments);
      }
    });
    shards[split] = cutter.shards();
    total += outcome.samples[split];
  }
  header.normalisation = moments.normalisation();
  header.val_shards = shards[1];
  header.test_shards = shards[2];
  header.val_is_test =
      shards[1] > 0 && options.val_fraction == 0 && intake.list(SplitName::val).size() == 0;

  std::optional<PrivateWriting> privately;
  if (options.audience != nullptr) {
    privately.emplace(*options.audience);
  }
  PendingShards pending;
  std::int64_t done = 0;
  for (std::size_t split = 0; split < kSplitNames.size(); ++split) {
    header.shards = shards[split];
    ShardWriter writer(folder, kSplitNames[split], header, fresh_cutter, intake.spool(), pending);
    plan.for_each(static_cast<SplitName>(split), [&](const Spooled& sample) {
      writer.add(sample, classes.indices[sample.facts.label]);
      listener.progress("writing", ++done, total);
    });
    writer.flush();
  }
  claim.confirm();
  outcome.written = publish_shards(folder, std::move(pending));
  return outcome;
}

}  // namespace convoy
