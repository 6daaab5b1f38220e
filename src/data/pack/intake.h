// The first half of packing: decodes every sample once, on all cores, and spools what is to be
// kept.
#pragma once

#include "data/pack/journal.h"
#include "data/pack/labels.h"
#include "data/pack/pixel_census.h"

namespace convoy {

class Intake {
 public:
  // Throws if any file is bad and may not be skipped, once it has told of them all.
  // A part goes on from what an earlier attempt left in the folder. Its labels begin as `known`.
  Intake(const Source& source, const Path& folder, const PackOptions& options,
         const PackListener& listener, std::span<const Label> known = {});

  SpooledList& list(SplitName split) { return lists_[static_cast<int>(split)]; }
  std::int64_t size() const { return seen_ - bad_; }
  Spool& spool() { return spool_; }
  const std::vector<Label>& labels() const { return labels_.labels(); }
  std::int64_t groups() const { return std::ssize(groups_); }
  const PixelCensus& pixels() const { return pixels_; }

 private:
  void decode(const Source& source, const PackOptions& options, const PackListener& listener,
              Journal* journal);
  void accept(Prepared& prepared, const PackListener& listener);

  Spool spool_;
  std::array<SpooledList, kSplitNames.size()> lists_;
  LabelCensus labels_;
  std::unordered_map<std::string, std::int32_t> groups_;
  PixelCensus pixels_;
  std::int64_t seen_ = 0;
  std::int64_t bad_ = 0;
};

// Throws if some of the samples were `bad` and may not be skipped, or none is left to train on.
void require_good_samples(std::span<const Label> labels, std::int64_t bad, std::int64_t seen,
                          const PackOptions& options, const PackListener& listener);

}  // namespace convoy
