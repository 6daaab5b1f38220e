// The samples that a part has decoded, kept on disk so that its next attempt need not decode them.
#pragma once

#include "base/stopwatch.h"
#include "data/pack/preparation.h"

namespace convoy {

// It is a row of checksummed blocks. Each is written once the spool holds its samples for good.
class Journal {
 public:
  // `audience` may be null. It is narrowed as it was by the files that earlier attempts read.
  Journal(const Path& folder, const Spool& spool, Audience* audience);

  // Passes on what earlier attempts wrote, and drops a torn end.
  void replay(const std::function<void(Prepared&)>& use);
  // It commits now and then.
  void add(const Prepared& prepared);
  void commit();

 private:
  File file_;
  const Spool& spool_;
  Audience* audience_;
  std::string pending_;
  Stopwatch since_commit_;
  double patience_ = 0.25;  // seconds, which grow with what a commit costs
};

}  // namespace convoy
