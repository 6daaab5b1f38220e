#include "run/setup/device.h"

#include "base/agreement.h"
#include "base/text.h"
#include "compiler/backend/cpu/cpu_backend.h"
#include "compiler/backend/reference/reference_backend.h"
#include "compiler/runtime/rewrite_proof.h"
#include "run/launch/cores.h"
#include "run/launch/device_choice.h"
#include "run/launch/host_facts.h"
#include "run/setup/build_info.h"
#include "run/setup/data_cache.h"

namespace convoy {
namespace {

DeviceKind requested_kind(const DeviceOptions& options) {
  const bool nccl = options.backend.value_or("") == "nccl";
  return *options.kind == DeviceKind::automatic && nccl ? DeviceKind::cuda : *options.kind;
}

// Sets what `placement` says of GPUs.
std::optional<Gpu> find_gpu(const Session& session, DeviceKind kind, Placement& placement) {
  if (kind == DeviceKind::cpu || kind == DeviceKind::reference) {
    return std::nullopt;
  }
  const GpuSurvey survey = survey_gpus();
  const std::optional<GpuChoice> choice =
      choose_gpu(survey, kind == DeviceKind::cuda, session.local_rank(), session.environment());
  if (!choice) {
    return std::nullopt;
  }
  Gpu gpu = describe_gpu(choice->index);
  placement.gpu = gpu.pci_address;
  placement.gpu_name = gpu.name;
  placement.gpu_uuid = gpu.uuid;
  placement.visible_gpus = choice->among;
  return gpu;
}

double granted_gpu_fraction(const Environment& environment) {
  const double granted = parse_number<double>(environment.text("RUNAI_NUM_OF_GPUS")).value_or(0);
  return granted > 0 && granted < 1 ? granted : 1;
}

Precision choose_precision(std::optional<Precision> asked, DeviceKind kind,
                           const std::optional<Gpu>& gpu) {
  const bool modern = gpu && gpu->is_ampere_or_later();
  if (!asked) {
    if (gpu) {
      return modern ? Precision::bf16 : Precision::fp16;
    }
    return kind == DeviceKind::reference ? Precision::fp64 : Precision::fp32;
  }
  const Precision precision = *asked;
  if (precision == Precision::fp64 && kind != DeviceKind::reference) {
    throw InputError("only --device reference computes in fp64; choose that, or --precision fp32");
  }
  if (precision == Precision::bf16 && gpu && !modern) {
    throw InputError("{} has no bf16; use --precision fp16", gpu->name);
  }
  return precision == Precision::tf32 && !modern ? Precision::fp32 : precision;
}

Path engine_cache(const DeviceOptions& options, const Environment& environment) {
  const Path folder = options.engine_cache.value_or(cache_folder(environment));
  return folder == "none" ? "" : folder;
}

// A line when the first trial begins, and then a bar.
auto trial_progress(const std::string& gpu, Logger& logger) {
  return [gpu, &logger, begun = false](int done, int total) mutable {
    if (done == total) {
      logger.end_progress();
      begun = false;
      return;
    }
    if (!std::exchange(begun, true)) {
      logger.info(fmt::format("trying cuDNN's engines for {} convolutions and fusions on {}",
                              total - done, gpu));
    }
    logger.progress("trying engines:", done, total);
  };
}

Platform describe_platform(const Device& device, const World& world, int threads,
                           const std::string& fusion) {
  const std::optional<Gpu>& gpu = device.gpu;
  const BuildInfo build = build_info();
  return {.ranks = world.size(),
          .threads = gpu ? 0 : threads,
          .processor = gpu                                    ? gpu->name
                       : device.kind == DeviceKind::reference ? "the reference"
                                                              : processor_name(),
          .precision = name_of(device.precision),
          .repeatable = !gpu || device.cuda.deterministic,
          .transport = gpu || world.size() == 1 ? "" : world.transport(),
          .fusion = fusion,
          .version = fmt::format("{} ({})", build.version, build.commit),
          .libraries = device.backend->libraries(),
          .instruction_set = device.backend->instruction_set()};
}

}  // namespace

void Device::configure(StepConfig& config) const {
  config.precision = precision;
  config.scaling.dynamic = precision == Precision::fp16;
  config.capture = capture;
  config.fusion = fusion;
}

void Device::record_in(DeviceOptions& options) const {
  options.kind.settle(kind);
  options.precision.settle(precision);
  if (kind == DeviceKind::cpu) {
    options.threads.settle(platform.threads);
  }
}

Device open_device(const Session& session, const DeviceOptions& options, std::optional<int> workers,
                   const Path& spare_cache) {
  World& world = session.world();
  Placement own{.cores = default_threads(world)};
  own.granted_cpus =
      parse_number<int>(session.environment().text("SLURM_CPUS_PER_TASK")).value_or(0);
  const int threads = options.threads.value_or(own.cores);
  Device device;
  std::optional<Gpu>& gpu = device.gpu;
  CudaOptions& cuda = device.cuda;
  together(world, [&] {
    const DeviceKind kind = requested_kind(options);
    gpu = find_gpu(session, kind, own);
    device.kind = gpu ? DeviceKind::cuda : kind == DeviceKind::reference ? kind : DeviceKind::cpu;
    device.precision = choose_precision(*options.precision, kind, gpu);
    device.capture = !*options.no_graph;
    device.fusion = *options.fast_paths.fusion;
    device.workers =
        std::clamp(workers.value_or(gpu ? own.cores - 1 : kCpuWorkers), 1, kMostWorkers);
    cuda = {.deterministic = *options.deterministic,
            .engine_cache = engine_cache(options, session.environment()),
            .spare_cache = spare_cache,
            .barred_engines = options.fast_paths.bar_engine.value_or({}),
            .fuses_all = device.fusion == Fusion::all,
            .graphs = device.capture,
            .share_gpu = *options.share_gpu,
            .memory_fraction =
                options.gpu_fraction.value_or(granted_gpu_fraction(session.environment()))};
  });
  device.placements = gather_placements(world, own);
  cuda.peer_access = !mates_are_hidden(device.placements);
  together(world, [&] {
    check_placements(device.placements, cuda.share_gpu);
    if (gpu) {
      open_gpu(*gpu);
    }
  });
  if (world.is_root() && world.size() > 1) {
    world.logger().info(trimmed(describe_placements(device.placements)));  // before NCCL may fail
  }
  require_same(world, name_of(device.precision), "chose different precisions; pass --precision");
  require_same(
      world,
      fmt::format("{} {} {} {}", static_cast<int>(device.fusion), device.capture,
                  cuda.deterministic, join(cuda.barred_engines, ",")),
      "differ in --fusion, --bar-engine, --no-graph or --deterministic; give every rank the same");
  if (world.is_root() && *options.precision == Precision::tf32 &&
      device.precision != Precision::tf32) {
    world.logger().warning("this device has no TF32, so it computes in fp32");
  }

  if (gpu) {
    if (world.is_root()) {
      cuda.on_trial = trial_progress(gpu->name, world.logger());
    }
    device.backend = make_cuda_backend(world, *gpu, cuda);
  } else {
    or_abort(world, [&] { world.connect_for_gradients(); });
    device.backend = device.kind == DeviceKind::reference ? make_reference_backend(world)
                                                          : make_cpu_backend(world, threads);
  }
  device.platform = describe_platform(device, world, threads, options.fast_paths.fusion.text());
  return device;
}

StepPlan settle_step(World& world, Backend& backend, double steps,
                     const std::function<StepPlan()>& plan) {
  std::unique_ptr<StepPlan> planned;
  together(world, [&] { planned = std::make_unique<StepPlan>(plan()); });
  steps /= static_cast<double>(planned->training.size());  // for each size, roughly
  // Where one rewrite is left out another may apply, and that needs its own proof.
  for (std::set<std::string> wrong;;) {
    or_abort(world, [&] {
      wrong = backend.disprove(rewrite_proofs(backend, planned->network, planned->config), steps);
      if (wrong.empty()) {
        const std::vector<Op> ops = planned->operations();
        backend.choose(ops, steps);
        wrong = backend.rewrites_without_kernels(ops);
      }
    });
    if (wrong.empty()) {
      return std::move(*planned);
    }
    together(world,
             [&] { planned = std::make_unique<StepPlan>(planned->without(backend, wrong)); });
  }
}

}  // namespace convoy
