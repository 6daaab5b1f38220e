#include "run/report/diagnosis_file.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/text.h"

namespace convoy {

NLOHMANN_JSON_SERIALIZE_ENUM(Task, {{Task::classes, name_of(Task::classes)},
                                    {Task::multi_label, name_of(Task::multi_label)},
                                    {Task::regression, name_of(Task::regression)}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Mistake, name, label, predicted, probability, png,
                                                truth, gravity)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Trace, output, roc, precision_by_recall,
                                                predicted_by_true)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Diagnosis, step, epoch, task, samples, classes,
                                                outputs, confusion, traces, mistakes)

namespace {

constexpr std::string_view kBase64 =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";

std::string base64(std::string_view bytes) {
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view own = bytes.substr(at, 3);
    unsigned bits = 0;
    for (std::size_t i = 0; i < 3; ++i) {
      bits = bits << 8 | (i < own.size() ? static_cast<unsigned char>(own[i]) : 0);
    }
    for (std::size_t i = 0; i < 4; ++i) {
      text += i <= own.size() ? kBase64[bits >> (18 - 6 * i) & 63] : '=';
    }
  }
  return text;
}

Path file_of_step(const Path& run, std::int64_t step, const char* extension) {
  return run / kEvaluationsFolder / fmt::format("best-{}.{}", step, extension);
}

bool is_sound(const Diagnosis& diagnosis) {
  const auto is_class = [&](std::int64_t index) {
    return index >= 0 && index < std::ssize(diagnosis.classes);
  };
  const auto is_column = [&](const auto& column) {
    return column.second.size() == diagnosis.classes.size();
  };
  return !diagnosis.classes.empty() && std::ranges::all_of(diagnosis.outputs, is_column) &&
         std::ranges::all_of(diagnosis.traces, is_class, &Trace::output) &&
         std::ranges::all_of(diagnosis.confusion,
                             [&](const auto& entry) {
                               return is_class(entry[0]) && is_class(entry[1]) && entry[2] > 0;
                             }) &&
         std::ranges::all_of(diagnosis.mistakes, [&](const Mistake& own) {
           return is_class(own.label) && is_class(own.predicted) &&
                  own.png.find_first_not_of(kBase64) == std::string::npos;
         });
}

std::optional<Diagnosis> read_one(const Path& path) try {
  nlohmann::json json = nlohmann::json::parse(read_text_if_any(path));
  for (nlohmann::json& column : json.emplace("outputs", nlohmann::json::object()).first.value()) {
    std::ranges::replace(column.get_ref<nlohmann::json::array_t&>(), nlohmann::json(),
                         nlohmann::json(kUnmeasured));
  }
  auto diagnosis = json.get<Diagnosis>();
  if (!is_sound(diagnosis)) {
    return std::nullopt;
  }
  if (diagnosis.task == Task::classes && !(diagnosis.outputs.contains(Diagnosis::kSamples) &&
                                           diagnosis.outputs.contains(Diagnosis::kCorrect))) {
    diagnosis.count_confusion();
  }
  return diagnosis;
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

}  // namespace

Path predictions_file(const Path& run, std::int64_t step) { return file_of_step(run, step, "csv"); }

void write_diagnosis(const Path& run, Diagnosis diagnosis, bool is_best,
                     const std::function<void()>& guard) {
  for (Mistake& mistake : diagnosis.mistakes) {
    mistake.png = base64(mistake.png);
  }
  const std::string text = as_json(diagnosis);
  write_file(run / kDiagnosisFile, text, guard);
  if (is_best) {
    write_file(file_of_step(run, diagnosis.step, "json"), text, guard);
  }
}

std::optional<Diagnosis> read_diagnosis(const Path& run, std::int64_t best_step) {
  std::optional<Diagnosis> best = read_one(file_of_step(run, best_step, "json"));
  return best ? best : read_one(run / kDiagnosisFile);
}

void prune_evaluations(const Path& run, std::int64_t best_step) {
  std::error_code ignored;
  for (const Path& path : list_folder(run / kEvaluationsFolder, ignored)) {
    const std::vector<std::string> parts = split(path.filename().string(), "-.");
    const std::int64_t step =
        parse_number<std::int64_t>(parts.size() == 3 ? parts[1] : "").value_or(best_step);
    if (step < best_step &&
        (path == file_of_step(run, step, "json") || path == predictions_file(run, step))) {
      std::filesystem::remove(path, ignored);
    }
  }
}

}  // namespace convoy
