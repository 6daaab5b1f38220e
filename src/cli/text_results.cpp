#include <fmt/ranges.h>

#include "cli/output.h"
#include "cli/results.h"

namespace convoy {

void print_text(const ShardsInfo& info) { write_result(describe(info)); }

void print_text(const WeightsInfo& info) {
  print_result("{:<14}{}\n", "values", with_commas(info.values));
  for (const auto& [key, value] : info.metadata) {
    print_result("{:<14}{}\n", printable(key), printable(value));
  }
}

void print_text(const RunInfo& info) { write_result(describe(info)); }
void print_text(const EvalResult& result) { write_result(describe(result)); }

void print_text(const ImagePrediction& prediction) {
  print_result("{}\n", printable(prediction.image));
  for (const auto& [name, index, value] : prediction.top) {
    prediction.task == Task::regression
        ? print_result("  {:7.6g}  {}\n", value, printable(name))
        : print_result("  {:6.2f}%  {}\n", 100 * value, printable(name));
  }
}

void print_text(const PlanResult& result) { print_result("{}", result.text); }

void print_text(const CheckResult& check) {
  print_result("{:<8}{}\n", check.faults.empty() ? "ok" : "FAILED", check.name);
  for (const std::string& fault : check.faults) {
    print_result("        {}\n", fault);
  }
  flush_results();
}

void print_text(const StepBenchResult& result) {
  print_result("{}", describe_profile(result));
  print_result(
      "{}, batch {} x {} rank(s), {}, {}: {:.1f} images/s; {:.2f} ms a step (quartiles {:.2f} and "
      "{:.2f})\n",
      result.model, result.batch_size, result.ranks, result.precision, result.device,
      result.images_per_s, result.step_ms, result.step_ms_p25, result.step_ms_p75);
}

void print_text(const LoaderBenchResult& result) {
  print_result("{:.0f} images/s of {}, with {} worker(s)\n", result.images_per_s,
               describe_map(result.image), result.workers);
}

void print_text(const AllReduceBenchResult& result) {
  if (!result.settings.empty()) {
    print_result("Use: {} ...\n", result.settings);
  }
}

void print_latest(const AllReduceBenchResult& so_far) {
  if (!so_far.trials.empty()) {
    const auto& [setting, value, ms] = so_far.trials.back();
    print_result("{:<12}{:<8}{:10.2f} ms a step\n", setting, value.empty() ? "unset" : value, ms);
  } else if (!so_far.sizes.empty()) {
    const auto& [bytes, time_us, algorithm, bus] = so_far.sizes.back();
    print_result(
        "{}{:>10} {:10.1f} {:16.3f} {:10.3f}\n",
        so_far.sizes.size() == 1 ? "      size   time, us  algorithm, GB/s  bus, GB/s\n" : "",
        human_bytes(bytes), time_us, algorithm, bus);
  } else {
    print_result("{} ranks over {}\n", so_far.ranks, so_far.transport);
  }
  flush_results();
}

}  // namespace convoy
