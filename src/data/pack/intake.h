// The first half of packing: decodes every sample once, on all cores, and spools what is to be
// kept.
#pragma once

#include <map>

#include "data/pack/pack.h"
#include "data/pack/spool.h"

namespace convoy {

struct Label {
  std::string text;
  std::array<std::int64_t, kSplitNames.size()> samples{};
};

class Intake {
 public:
  // Throws if any file is bad and may not be skipped, once it has told of them all.
  Intake(const Source& source, const Path& folder, const PackOptions& options,
         const PackListener& listener);

  SpooledList& list(SplitName split) { return lists_[static_cast<int>(split)]; }
  Spool& spool() { return spool_; }
  const std::vector<Label>& labels() const { return labels_; }

  // The least and greatest height, then width.
  std::vector<double> sides() const {
    return {1.0 * least_.h, 1.0 * greatest_.h, 1.0 * least_.w, 1.0 * greatest_.w};
  }
  int channels() const { return greatest_.c; }
  // Whether all can go into one array of pixels.
  bool is_plain() const {
    return all_have_pixels_ && least_.h == greatest_.h && least_.w == greatest_.w;
  }

 private:
  struct Prepared {
    SplitName split;
    std::string label;
    Spooled sample;
    std::string fault;
    bool rotated = false;
  };

  std::vector<Prepared> prepare(std::vector<SourceSample> samples);
  void prepare(SourceSample& sample, Image& buffer, Prepared& result);
  void accept(Prepared& prepared);
  void conclude() const;

  const PackOptions& options_;
  const PackListener& listener_;
  Spool spool_;
  std::array<SpooledList, kSplitNames.size()> lists_;
  std::vector<Label> labels_;
  std::map<std::string, std::int32_t> label_numbers_;
  Shape least_{1, kLongestSide, kLongestSide, kMostChannels};
  Shape greatest_{1, 0, 0, 0};
  bool all_have_pixels_ = true;
  std::int64_t seen_ = 0;
  std::int64_t bad_ = 0;
  std::int64_t rotated_ = 0;
};

}  // namespace convoy
