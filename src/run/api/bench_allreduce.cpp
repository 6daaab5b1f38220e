#include <cstdlib>

#include "base/agreement.h"
#include "base/quantile.h"
#include "compiler/bench/probes.h"
#include "run/api/bench.h"
#include "run/setup/preflight.h"
#include "run/setup/synthetic_step.h"

namespace convoy {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;

// The mean of the ranks' medians, so that all decide alike.
double agreed_median(World& world, const std::vector<double>& seconds) {
  double total = median(seconds);
  world.sum(&total, 1, DType::f64);
  return total / world.size();
}

class AllReduceBench {
 public:
  using OnProgress = std::function<void(const AllReduceBenchResult&)>;

  AllReduceBench(const Session& session, const AllReduceBenchSpec& spec, OnProgress on_progress)
      : session_(session),
        world_(session.world()),
        spec_(spec),
        on_progress_(std::move(on_progress)) {}

  AllReduceBenchResult run() {
    together(world_, [&] { prepare(); });
    device_ = open_device(session_, spec_.device);
    require_working_sums(world_, *device_.backend);
    result_ = {world_.size(), device_.gpu ? "NCCL" : world_.transport()};
    or_abort(world_, [&] {
      show_progress();
      network_ ? tune() : sweep();
    });
    return result_;
  }

 private:
  void prepare() {
    if (world_.size() == 1) {
      throw InputError(
          "an all-reduce takes several ranks; start them with srun, mpirun or --nproc");
    }
    if (*spec_.tune) {
      network_ = std::make_unique<Graph>(synthetic_network(spec_.synthetic));
      config_ = synthetic_config(spec_.synthetic, world_.size());
    }
  }

  // As in nccl-tests, bus bandwidth is what each rank's link carries: 2 (n - 1) / n of the bytes.
  void sweep() {
    for (std::size_t bytes = 4096; bytes <= *spec_.largest_mb * kMiB; bytes *= 4) {
      const double seconds =
          agreed_median(world_, time_all_reduce(*device_.backend, bytes, *spec_.steps));
      const double rate = static_cast<double>(bytes) / seconds / 1e9;
      result_.sizes.push_back(
          {bytes, 1e6 * seconds, rate, rate * 2 * (world_.size() - 1) / world_.size()});
      show_progress();
    }
  }

  // One setting at a time, each with the best of those before it. LL128 is left to NCCL, since
  // forcing it on hardware that lacks it corrupts sums.
  void tune() {
    device_.configure(config_);
    const auto use_bucket = [&](const std::string& mib) {
      config_.bucket_bytes = std::stoul(mib) * kMiB;
    };
    result_.settings = "convoy train --bucket-mb " +
                       choose("--bucket-mb", {"25", "1", "4", "10", "50", "100"}, use_bucket);
    for (const auto& [name, values] :
         {std::pair{"NCCL_ALGO", std::vector<std::string>{"", "Ring", "Tree"}},
          {"NCCL_PROTO", {"", "Simple", "LL"}}}) {
      if (device_.gpu && std::getenv(name) == nullptr) {
        const std::string best = choose(
            name, values, [&, name = name](const std::string& value) { reconnect(name, value); });
        result_.settings.insert(0, best.empty() ? "" : fmt::format("{}={} ", name, best));
      }
    }
  }

  // The first value is the default, and stays unless another is clearly faster.
  std::string choose(const std::string& name, const std::vector<std::string>& values,
                     const std::function<void(const std::string&)>& use) {
    constexpr double kClearly = 0.98;
    std::vector<double> times;
    for (const std::string& value : values) {
      use(value);
      const auto benchmark = make_benchmark(world_, *device_.backend, *network_, config_);
      benchmark->warm_up();
      const double ms =
          1e3 * times.emplace_back(agreed_median(world_, benchmark->time_steps(*spec_.steps)));
      result_.trials.push_back({name, value, ms});
      show_progress();
    }
    times.front() *= kClearly;
    const std::string& best = values[std::ranges::min_element(times) - times.begin()];
    use(best);
    return best;
  }

  // NCCL reads these variables when it makes a communicator.
  void reconnect(const char* name, const std::string& value) {
    device_.backend.reset();
    value.empty() ? ::unsetenv(name) : ::setenv(name, value.c_str(), 1);
    device_.backend = make_cuda_backend(world_, device_.gpu.value_or(Gpu{}), device_.cuda);
    require_working_sums(world_, *device_.backend);
  }

  void show_progress() const {
    if (on_progress_) {
      on_progress_(result_);
    }
  }

  const Session& session_;
  World& world_;
  const AllReduceBenchSpec& spec_;
  OnProgress on_progress_;
  std::unique_ptr<Graph> network_;  // for tuning
  StepConfig config_;
  Device device_;
  AllReduceBenchResult result_;
};

}  // namespace

AllReduceBenchResult bench_allreduce(
    const Session& session, const AllReduceBenchSpec& spec,
    const std::function<void(const AllReduceBenchResult&)>& on_progress) {
  return AllReduceBench(session, spec, on_progress).run();
}

}  // namespace convoy
