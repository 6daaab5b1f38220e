#include "cli/device.h"

#include "backend/cpu/cpu_backend.h"
#include "backend/reference/reference_backend.h"
#include "base/text.h"
#include "comm/agreement.h"
#include "launch/cores.h"

namespace convoy {
namespace {

enum class DeviceKind : std::uint8_t { automatic, cpu, cuda, reference };

DeviceKind requested_kind(const Options& options) {
  const auto kind = options.choice<DeviceKind>("device", {"auto", "cpu", "cuda", "reference"});
  const bool nccl =
      options.given("backend") && options.choice<int>("backend", {"nccl", "gloo", "mpi"}) == 0;
  return kind == DeviceKind::automatic && nccl ? DeviceKind::cuda : kind;
}

std::optional<Gpu> find_gpu(const Job& job, DeviceKind kind) {
  if (kind == DeviceKind::cpu || kind == DeviceKind::reference) {
    return std::nullopt;
  }
  const std::optional<int> index =
      choose_gpu(survey_gpus(), kind == DeviceKind::cuda, job.identity.local_rank, job.environment);
  return index ? std::optional(describe_gpu(*index)) : std::nullopt;
}

std::vector<Placement> gather_placements(World& world, const std::optional<Gpu>& gpu) {
  const std::vector<std::string> hosts = world.gather(host_name());
  const std::vector<std::string> gpus = world.gather(gpu ? gpu->pci_address : "");
  std::vector<Placement> placements(world.size());
  for (int rank = 0; rank < world.size(); ++rank) {
    placements[rank] = {hosts[rank], gpus[rank]};
  }
  return placements;
}

Precision choose_precision(const Options& options, DeviceKind kind, const std::optional<Gpu>& gpu) {
  const bool modern = gpu && gpu->is_ampere_or_later();
  // "auto" comes last, so that the others line up with the enumerators.
  const int choice =
      options.choice<int>("precision", {"fp64", "fp32", "tf32", "bf16", "fp16", "auto"});
  if (choice > static_cast<int>(Precision::fp16)) {
    if (gpu) {
      return modern ? Precision::bf16 : Precision::fp16;
    }
    return kind == DeviceKind::reference ? Precision::fp64 : Precision::fp32;
  }
  const auto precision = static_cast<Precision>(choice);
  if (precision == Precision::fp64 && kind != DeviceKind::reference) {
    throw InputError("only --device reference computes in fp64; choose that, or --precision fp32");
  }
  if (precision == Precision::bf16 && gpu && !modern) {
    throw InputError("{} has no bf16; use --precision fp16", gpu->name);
  }
  return precision == Precision::tf32 && !modern ? Precision::fp32 : precision;
}

Path engine_cache(const Options& options, const Environment& environment) {
  if (options.given("engine-cache")) {
    const std::string folder = options.text("engine-cache");
    return folder == "none" ? "" : folder;
  }
  if (const auto cache = environment.get("XDG_CACHE_HOME"); cache && !cache->empty()) {
    return Path(*cache) / "convoy";
  }
  const auto home = environment.get("HOME");
  return home && !home->empty() ? Path(*home) / ".cache/convoy" : "";
}

}  // namespace

OptionGroup device_options() {
  using enum ValueKind;
  return {
      "Device",
      {{"device", text, "NAME", "auto, cpu, cuda, or reference (naive loops, for checking)",
        "auto"},
       {"precision", text, "NAME",
        "auto, fp32, tf32, bf16 or fp16; auto is bf16 on Ampere and later, fp16 on older GPUs "
        "and fp32 on the CPU",
        "auto"},
       {"threads", number, "N", "compute threads for each rank (default: its share of the cores)"},
       {"deterministic", flag, "",
        "on a GPU, take fixed engines that give the same bits every time"},
       {"no-graph", flag, "", "launch a GPU's kernels one by one instead of as a CUDA graph"},
       {"engine-cache", text, "DIR",
        "where cuDNN's fastest engines are remembered, or none (default: ~/.cache/convoy)"},
       {"share-gpu", flag, "", "let ranks use the same GPU; slow, and meant for tests"},
       {"backend", text, "NAME",
        "nccl, gloo or mpi, as in PyTorch job files; nccl asks for a GPU, and collectives "
        "always follow the device"},
       {"timeout", text, "SECONDS", "time within which a job ends once a rank is silent or stuck",
        "300"}}};
}

void Device::configure(StepConfig& config) const {
  config.precision = precision;
  config.scaling.dynamic = precision == Precision::fp16;
  config.capture = capture;
}

Device open_device(Job& job, Options& options) {
  World& world = job.world;
  int threads = default_threads(world);
  DeviceKind kind{};
  Device device;
  std::optional<Gpu>& gpu = device.gpu;
  CudaOptions cuda;
  together(world, [&] {
    threads =
        options.given("threads") ? static_cast<int>(options.integer("threads", 1, 1024)) : threads;
    kind = requested_kind(options);
    gpu = find_gpu(job, kind);
    device.precision = choose_precision(options, kind, gpu);
    device.capture = !options.flag("no-graph");
    cuda = {options.flag("deterministic"), engine_cache(options, job.environment),
            options.flag("share-gpu")};
  });
  const std::vector<Placement> placements = gather_placements(world, gpu);
  together(world, [&] {
    check_placements(placements, cuda.share_gpu);
    if (gpu) {
      open_gpu(*gpu);
    }
  });
  require_same(world, name_of(device.precision), "chose different precisions; pass --precision");
  if (world.is_root() && lower_case(options.text("precision")) == "tf32" &&
      device.precision != Precision::tf32) {
    warn("this device has no TF32, so it computes in fp32");
  }

  options.resolve("precision", name_of(device.precision));
  device.platform = {.ranks = world.size(),
                     .threads = gpu ? 0 : threads,
                     .processor = gpu                             ? gpu->name
                                  : kind == DeviceKind::reference ? "the reference"
                                                                  : processor_name(),
                     .precision = name_of(device.precision),
                     .repeatable = !gpu || cuda.deterministic};
  if (gpu) {
    options.resolve("device", "cuda");
    device.backend = make_cuda_backend(world, *gpu, cuda);
  } else if (kind == DeviceKind::reference) {
    device.backend = make_reference_backend(world);
  } else {
    options.resolve("device", "cpu");
    options.resolve("threads", std::to_string(threads));
    device.backend = make_cpu_backend(world, threads);
  }
  return device;
}

}  // namespace convoy
