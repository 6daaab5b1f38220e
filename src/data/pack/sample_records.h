// The bytes that a shard holds for each spooled sample.
#pragma once

#include "data/pack/pack_options.h"
#include "data/pack/spool.h"

namespace convoy {

class SampleRecords {
 public:
  SampleRecords(const Spool& spool, const DatasetHeader& header, bool plain,
                const PackOptions& options)
      : spool_(spool), header_(header), plain_(plain), options_(options) {}

  const DatasetHeader& header() const { return header_; }
  const PackOptions& options() const { return options_; }
  // Whether they are pixels of one shape, and not image files.
  bool is_plain() const { return plain_; }
  // But for the header of a file that is yet to be made.
  std::int64_t size_of(const Spooled::Facts& sample) const;
  void read(const Spooled::Facts& sample, Bytes& bytes) const;
  // Of one that has more than 8 bits.
  PixelMoments moments_of(const Spooled& sample) const;

 private:
  // In the dataset's type.
  Image pixels_of(const Spooled::Facts& sample) const;

  const Spool& spool_;
  const DatasetHeader& header_;
  bool plain_;
  const PackOptions& options_;
};

}  // namespace convoy
