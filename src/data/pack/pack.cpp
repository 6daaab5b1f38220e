#include "data/pack/pack.h"

#include <unistd.h>

#include "base/lease.h"
#include "data/pack/shard_writer.h"
#include "data/pack/split_plan.h"
#include "data/pack/target_table.h"

namespace convoy {
namespace {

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
  raise_open_file_limit();  // the spool holds one for every 2 GiB
  Intake intake(source, folder, options, listener);
  const ClassTable classes = make_target_table(source, intake.labels(), options, listener);
  PendingDataset pending;
  DatasetHeader& header = pending.manifest.header;
  header.classes = classes.names;
  header.task = options.task;
  header.folds = options.folds;
  header.groups = intake.groups();
  intake.pixels().describe(header, listener);
  SplitPlan plan(intake, classes, options, listener);
  header.val_is_test = plan.val_is_test();
  const SampleRecords records(intake.spool(), header, intake.pixels().is_plain(), options);

  PixelMoments moments(header.image.c);
  std::int64_t done = 0;
  plan.for_each(SplitName::train, [&](const Spooled& sample, int /*fold*/) {
    moments.add(records.moments_of(sample));
    listener.progress("measuring", ++done, intake.size());
  });
  header.normalisation = moments.normalisation();
  header.measured_pixels = moments.pixels;

  std::optional<PrivateWriting> privately;
  if (options.audience != nullptr) {
    privately.emplace(*options.audience);
  }
  PackOutcome outcome{.header = header};
  done = 0;
  for (std::size_t split = 0; split < kSplitNames.size(); ++split) {
    ShardWriter writer(folder, kSplitNames[split], options.shard_bytes, records, intake.spool(),
                       pending);
    plan.for_each(static_cast<SplitName>(split), [&](const Spooled& sample, int fold) {
      writer.add(sample, classes, fold);
      ++outcome.samples[split];
      listener.progress("writing", ++done, intake.size());
    });
    writer.flush();
  }
  claim.confirm();
  outcome.written = publish_shards(folder, std::move(pending));
  return outcome;
}

}  // namespace convoy
