// The commands. Each has a file of its own.
#pragma once

#include <functional>

#include "base/stopwatch.h"
#include "cli/options.h"
#include "comm/agreement.h"
#include "launch/environment.h"
#include "launch/identity.h"

namespace convoy {

// This process, in its job.
struct Job {
  const Environment& environment;
  Identity identity;
  World& world;
  Stopwatch clock;  // since the process started
  const char* version = "";
  const char* commit = "";
  int local_rank = 0;
  int status = 0;  // to exit with, unless the command throws
};

struct Command {
  CommandSpec spec;
  // Every rank runs it. See comm/agreement.h for how it should fail.
  std::function<void(Job&, Options&)> run;
  bool stops_on_request = false;  // whether it heeds stop signals, which otherwise end it at once
};

// For a command that one rank does alone.
inline std::function<void(Job&, Options&)> on_rank_0(void (*work)(const Options&)) {
  return [work](Job& job, Options& options) {
    together(job.world, [&] {
      if (job.world.is_root()) {
        work(options);
      }
    });
  };
}

Command pack_command();
Command unpack_command();
Command inspect_command();
Command train_command();
Command eval_command();
Command predict_command();
Command report_command();
Command plan_command();
Command doctor_command();
Command bench_step_command();
Command bench_loader_command();
Command bench_allreduce_command();

}  // namespace convoy
