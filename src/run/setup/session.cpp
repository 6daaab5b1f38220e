#include "run/setup/session.h"

#include "base/agreement.h"
#include "run/launch/bootstrap.h"
#include "run/launch/startup_timeout.h"
#include "run/setup/data_cache.h"

namespace convoy {

Session::Session(Observer& observer, Environment environment)
    : observer_(observer),
      environment_(std::move(environment)),
      connection_{solo_world(observer)} {}

Session::Session(Observer& observer, Environment environment, const SessionConfig& config)
    : observer_(observer), environment_(std::move(environment)), config_(config) {
  const double timeout = config.watchdog.timeout;
  std::vector<Path>& folders = config_.identity.rendezvous.folders;
  folders = {config.shared_folder, cache_folder(environment_), "/tmp"};
  std::erase(folders, Path());
  // A rendezvous keeps its own time, and this is only for a call in it that never returns.
  std::optional<StartupTimeout> starting(std::in_place, identity(), environment_, folders.front(),
                                         identity().uses_mpi ? timeout : 3 * timeout + 10,
                                         observer);
  connection_ = join_world(identity(), environment_, timeout, observer);
  or_abort(world(), [&] {
    watchdog_.emplace(connection_, config.watchdog);
    starting.reset();
    local_rank_ = local_rank_in(world(), identity());
  });
}

void Session::finish(int status) {
  world().activity().enter(Phase::finishing);
  world().barrier();
  leaving_.emplace(config_.watchdog.timeout,
                   [this, status](bool /*stopped*/) { observer_.fatal(status, "", [] {}); });
}

}  // namespace convoy
