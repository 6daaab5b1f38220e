// Decodes one sample, and spools what is to be kept of it.
#pragma once

#include "data/image/codec.h"
#include "data/pack/pack_options.h"
#include "data/pack/spool.h"

namespace convoy {

struct Prepared {
  SplitName split;
  std::string label;
  std::string where;  // for messages
  std::string fault;  // empty for a good sample
  std::string group;
  Spooled sample;
  ValueSurvey values;  // of one that has more than 8 bits
  AlphaOutcome alpha;
  bool rotated = false;
  bool rescaled = false;  // it has 8 bits, and the options' range was applied to them
};

// Safe to call from several threads. `buffer` is the thread's own.
Prepared prepare_sample(SourceSample sample, const Source& source, const PackOptions& options,
                        Spool& spool, Image& buffer);

}  // namespace convoy
