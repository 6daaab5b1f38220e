#include "run/launch/gpu_grant.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace convoy {
namespace {

// In "gres:gpu:2", "gres/gpu:a100=2", "cpu=4,gres/shard=1" or "gres:mps", as Slurm's versions vary.
bool names_gpus(const std::string& resource) {
  const std::vector<std::string> words = split(resource, ":/=");
  const auto is_gpu = [](const std::string& word) {
    return word == "gpu" || word == "shard" || word == "mps";
  };
  return std::ranges::any_of(words, is_gpu) && words.back() != "0";
}

std::optional<std::string> gpus_among(const std::string& resources) {
  const std::vector<std::string> all = split(resources, ",;| \n");
  const auto found = std::ranges::find_if(all, names_gpus);
  return found == all.end() ? std::nullopt : std::optional(*found);
}

// Empty where Slurm's programs are absent, as in a container, or do not answer.
std::string ask_slurm(const std::string& command) {
  const std::string quiet = "exec 2>/dev/null; timeout -s KILL 10 " + command;
  // NOLINTNEXTLINE(bugprone-command-processor): a number is all that varies
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> pipe(::popen(quiet.c_str(), "re"),
                                                             ::pclose);
  std::array<char, 4096> text{};
  return {text.data(), pipe ? std::fread(text.data(), 1, text.size(), pipe.get()) : 0};
}

std::string resources_of_job(std::int64_t job) {
  return ask_slurm(fmt::format(
      "squeue --noheader --jobs={} "
      "--Format='tres-per-job:|,tres-per-node:|,tres-per-socket:|,tres-per-task:|,tres-alloc:|'",
      job));
}

// Such as "0-1,3", from the job's line for this node: Nodes=n[1-2] ... GRES=gpu:a100:3(IDX:0-1,3).
// An array's id shows all of its jobs.
std::string gpus_of_job_on_node(std::int64_t job) {
  return ask_slurm(fmt::format(
      R"(scontrol --details show job {0} | sed -n '/^JobId={0} /,/^$/s/^ *Nodes=//p' |
         while read -r nodes rest; do
           scontrol show hostnames "$nodes" | grep -qxF "$SLURMD_NODENAME" && echo "$rest"
         done | grep -oE 'gpu[^(,]*[(]IDX:[0-9,-]+' | sed 's/.*://')",
      job));
}

// Empty unless all are numbers below `count`.
std::vector<int> numbers_in(const std::string& ranges, int count) {
  std::vector<int> numbers;
  for (const std::string& range : split(ranges, ",\n")) {
    const auto first = parse_number<int>(range.substr(0, range.find('-')));
    const auto last = parse_number<int>(range.substr(range.find('-') + 1));
    if (!first || !last || *last >= count) {
      return {};
    }
    for (int number = *first; number <= *last; ++number) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

class Signs {
 public:
  explicit Signs(const Environment& environment) : environment_(environment) {}

  // A list of GPUs, in which 0 is one of them.
  std::optional<std::string> listed(const char* name) const {
    const std::string value = environment_.text(name);
    return value.empty() ? std::nullopt : std::optional(fmt::format("{}={}", name, value));
  }

  // The first that is a count above zero, perhaps after a type: 2, or a100:2.
  std::optional<std::string> counted(std::initializer_list<const char*> names) const {
    for (const char* name : names) {
      const std::string value = environment_.text(name);
      if (parse_number<int>(value.substr(value.rfind(':') + 1)) > 0) {
        return listed(name);
      }
    }
    return std::nullopt;
  }

  // With --gpu-bind=none, and for shards, some versions of Slurm set only a count.
  std::optional<std::string> of_task() const {
    for (const char* name : {"CUDA_VISIBLE_DEVICES", "SLURM_STEP_GPUS"}) {
      if (auto sign = listed(name)) {
        return sign;
      }
    }
    return counted({"SLURM_GPUS_ON_NODE", "SLURM_SHARDS_ON_NODE"});
  }

  // sbatch and salloc repeat their options in these, all but --gres.
  std::optional<std::string> of_job() const {
    if (auto sign = listed("SLURM_JOB_GPUS")) {
      return sign;
    }
    if (!environment_.has("SLURM_JOB_ID")) {
      return std::nullopt;
    }
    if (gpus_among(environment_.text("SLURM_TRES_PER_TASK"))) {
      return listed("SLURM_TRES_PER_TASK");
    }
    return counted({"SLURM_GPUS", "SLURM_GPUS_PER_NODE", "SLURM_GPUS_PER_SOCKET",
                    "SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_GPU"});
  }

 private:
  const Environment& environment_;
};

}  // namespace

std::optional<GpuGrant> find_gpu_grant(const Environment& environment, bool may_ask_slurm) {
  const std::optional<std::string> visible = environment.get("CUDA_VISIBLE_DEVICES");
  if (visible == "" || visible == "-1" || visible == "NoDevFiles") {
    return std::nullopt;
  }
  const Signs signs(environment);
  if (const std::optional<std::string> sign = signs.of_task()) {
    return GpuGrant{*sign};
  }
  std::optional<std::string> sign = signs.of_job();
  const auto job = parse_number<std::int64_t>(environment.text("SLURM_JOB_ID"));
  if (!sign && may_ask_slurm && job && environment.has("SLURM_JOB_NODELIST")) {
    sign = gpus_among(resources_of_job(*job));
  }
  return sign ? std::optional(GpuGrant{*sign, false}) : std::nullopt;
}

std::vector<int> own_gpus(int visible, const Environment& environment) {
  const std::optional<int> held = environment.integer("SLURM_GPUS_ON_NODE");
  if (environment.get("CUDA_VISIBLE_DEVICES") || !held || *held == 0 || *held >= visible) {
    return numbers_in(fmt::format("0-{}", visible - 1), visible);
  }
  std::string list = environment.text("SLURM_STEP_GPUS");
  if (list.empty() && environment.text("SLURM_JOB_NUM_NODES") == "1") {
    list = environment.text("SLURM_JOB_GPUS");  // which is of the first node
  }
  if (const auto job = parse_number<std::int64_t>(environment.text("SLURM_JOB_ID"));
      list.empty() && job) {
    list = gpus_of_job_on_node(*job);
  }
  std::vector<int> numbers = numbers_in(list, visible);
  if (numbers.empty()) {
    throw InputError(
        "this step holds {} of the {} GPUs that it sees, and Slurm does not say which; leave out "
        "--gpu-bind=none, which costs nothing where no cgroup hides GPUs",
        *held, visible);
  }
  return numbers;
}

}  // namespace convoy
