// This process as a rank of its job. Commands that may run on several ranks take one.
#pragma once

#include "base/deadline.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/stopwatch.h"
#include "run/launch/identity.h"
#include "run/launch/watchdog.h"
#include "run/report/observer.h"

namespace convoy {

// How to join a job.
struct SessionConfig {
  Identity identity;
  WatchdogConfig watchdog;
  Path shared_folder;  // the run's, if the command has one
  Stopwatch clock;     // which --time-limit counts on
};

class Session {
 public:
  // Alone, whatever the launcher says, and without a watchdog.
  explicit Session(Observer& observer, Environment environment = Environment::of_process());
  // Joins the other ranks. A job that hangs from here on goes to the observer's fatal().
  Session(Observer& observer, Environment environment, const SessionConfig& config);

  // Has the job save a checkpoint and stop, as a stop signal would. Any thread of any rank may ask.
  // On several ranks that is for good: go on with the run in a new job.
  void request_stop() const { world().activity().asked_to_stop = true; }
  // Waits for all ranks. If leaving the job hangs afterwards, fatal() is told this exit status.
  void finish(int status);

  World& world() const { return *connection_.world; }
  Observer& observer() const { return observer_; }
  const Environment& environment() const { return environment_; }
  const Identity& identity() const { return config_.identity; }
  int local_rank() const { return local_rank_; }
  const Stopwatch& clock() const { return config_.clock; }

 private:
  Observer& observer_;
  Environment environment_;
  SessionConfig config_;
  int local_rank_ = 0;
  std::optional<Deadline> leaving_;  // outlives the connection
  Connection connection_;
  std::optional<Watchdog> watchdog_;
};

}  // namespace convoy
