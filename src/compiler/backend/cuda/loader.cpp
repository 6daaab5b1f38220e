// The program's side of the CUDA back end. It asks the driver whether there is a GPU, and only then
// loads the module, so that all else runs without NVIDIA's libraries.
#include <cuda.h>
#include <dlfcn.h>
#include <glob.h>

#include <algorithm>
#include <cstdlib>

#include "base/file.h"
#include "base/text.h"
#include "commit.h"
#include "compiler/backend/cuda/module.h"

namespace convoy {
namespace {

struct Loaded {
  const cuda::Module* module = nullptr;
  GpuSurvey survey;
};

// Nothing if the driver sees a GPU.
std::optional<GpuSurvey> ask_driver() {
  GpuSurvey absent{.obstacle = "no NVIDIA driver is loaded"};
  void* driver = ::dlopen("libcuda.so.1", RTLD_LAZY);
  if (driver == nullptr) {
    const std::string why = ::dlerror();
    return why.starts_with("libcuda.so.1: cannot open")
               ? absent
               : GpuSurvey{.obstacle = fmt::format("the NVIDIA driver cannot be loaded ({})", why),
                           .remedy = "check the driver with nvidia-smi"};
  }
  const auto start = reinterpret_cast<decltype(&cuInit)>(::dlsym(driver, "cuInit"));
  const CUresult status = start != nullptr ? start(0) : CUDA_ERROR_STUB_LIBRARY;
  if (status == CUDA_SUCCESS) {
    return std::nullopt;
  }
  if (status == CUDA_ERROR_STUB_LIBRARY) {
    return absent;
  }
  if (status == CUDA_ERROR_NO_DEVICE) {
    return GpuSurvey{.obstacle = "CUDA sees no GPU"};
  }
  const char* words = "unknown error";
  reinterpret_cast<decltype(&cuGetErrorString)>(::dlsym(driver, "cuGetErrorString"))(status,
                                                                                     &words);
  return GpuSurvey{
      .obstacle = fmt::format("the NVIDIA driver reports '{}'", words != nullptr ? words : "?"),
      .remedy = status == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH ||
                        status == CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE
                    ? "its library must match the kernel's module, so take other copies of "
                      "libcuda.so.1 off LD_LIBRARY_PATH, or have the node restarted"
                    : "check the driver with nvidia-smi",
      .is_sick = true};
}

// A program that pip has installed takes NVIDIA's wheels from the same environment, where it has
// them and LD_LIBRARY_PATH has no other. The module then finds these two loaded.
void load_from_wheels() {
  std::string prefix;
  for (const char letter : program_folder().parent_path().string()) {
    prefix += std::string_view("\\*?[{").find(letter) == std::string_view::npos ? "" : "\\";
    prefix += letter;
  }
  const auto find = [](const std::string& pattern) {
    glob_t found{};
    const bool any = ::glob(pattern.c_str(), GLOB_BRACE, nullptr, &found) == 0;
    const Path first = any ? found.gl_pathv[0] : "";
    ::globfree(&found);
    return first;
  };
  const Path package = find(prefix + "/{,lib*/python3*/*-packages/}convoy/keywords.py");
  const char* chosen = std::getenv("LD_LIBRARY_PATH");
  const std::vector<std::string> folders = split(chosen != nullptr ? chosen : "", ":;");
  for (const Path library : {"cudnn/lib/libcudnn.so.9", "nccl/lib/libnccl.so.2"}) {
    const auto has_it = [&](const Path& folder) {
      std::error_code ignored;
      return std::filesystem::exists(folder / library.filename(), ignored);
    };
    if (!package.empty() && std::ranges::none_of(folders, has_it)) {
      ::dlopen((package.parent_path().parent_path() / "nvidia" / library).c_str(), RTLD_NOW);
    }
  }
}

// Beside the program, as in a build; where it is installed; or else on the library path.
Path find_module() {
  std::error_code ignored;
  const Path folder = program_folder();
  for (const Path& place : {folder, folder / CONVOY_MODULE_FOLDER}) {
    if (std::filesystem::exists(place / cuda::kModuleFile, ignored)) {
      return (place / cuda::kModuleFile).lexically_normal();
    }
  }
  return cuda::kModuleFile;
}

std::string remedy_for(const std::string& why) {
  const int major = CUDA_VERSION / 1000;
  const auto names = [&](const char* word) { return why.find(word) != std::string::npos; };
  if (why.starts_with(cuda::kModuleFile)) {
    return "keep that file beside the program, or install both with `cmake --install`";
  }
  if (names("GLIBC") || names("CXXABI")) {
    return "put a newer C++ library, such as the one beside that file, first on LD_LIBRARY_PATH";
  }
  const char* library = names("libnccl") || names("symbol: nccl")     ? "NCCL 2.13 or later"
                        : names("libcudnn") || names("symbol: cudnn") ? "cuDNN 9"
                                                                      : "the runtime";
  return fmt::format(
      "load the module of {0} for CUDA {1}, or put its folder on LD_LIBRARY_PATH; with pip, "
      "install convoy-train[cuda{1}]",
      library, major);
}

Loaded load() {
  if (std::optional<GpuSurvey> without = ask_driver()) {
    return {.survey = *without};
  }
  load_from_wheels();
  const Path path = find_module();
  void* library = ::dlopen(path.c_str(), RTLD_NOW);
  const auto* module = static_cast<const cuda::Module*>(
      library != nullptr ? ::dlsym(library, cuda::kModuleSymbol) : nullptr);
  if (module == nullptr) {
    const std::string why = ::dlerror();
    return {.survey = {.obstacle = fmt::format("the CUDA back end cannot be loaded ({})", why),
                       .remedy = remedy_for(why)}};
  }
  if (std::string_view(module->build) != CONVOY_COMMIT) {
    return {.survey = {.obstacle = fmt::format("{} is of commit {}, and the program of {}",
                                               path.string(), module->build, CONVOY_COMMIT),
                       .remedy = "build and install the two together"}};
  }
  return {module, module->survey()};
}

const cuda::Module& loaded_module() {
  const Loaded loaded = load();
  if (loaded.survey.count == 0) {
    throw Error("{}", loaded.survey.obstacle);
  }
  return *loaded.module;
}

}  // namespace

GpuSurvey survey_gpus() { return load().survey; }

Gpu describe_gpu(int index) { return loaded_module().describe(index); }

void open_gpu(const Gpu& gpu) { loaded_module().open(gpu); }

std::unique_ptr<Backend> make_cuda_backend(World& world, const Gpu& gpu,
                                           const CudaOptions& options) {
  return loaded_module().make_backend(world, gpu, options);
}

}  // namespace convoy
