#include "run/report/diagnosis_file.h"

#include <algorithm>

#include "base/json.h"

namespace convoy {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Mistake, name, label, predicted, probability, png)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Diagnosis, step, epoch, classes, confusion,
                                                mistakes)

namespace {

constexpr const char* kDiagnosisFile = "evaluation.json";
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

}  // namespace

void write_diagnosis(const Path& run, Diagnosis diagnosis, const std::function<void()>& guard) {
  for (Mistake& mistake : diagnosis.mistakes) {
    mistake.png = base64(mistake.png);
  }
  write_file(run / kDiagnosisFile, as_json(diagnosis), guard);
}

std::optional<Diagnosis> read_diagnosis(const Path& run) {
  const auto diagnosis = parse_record<Diagnosis>(read_text_if_any(run / kDiagnosisFile));
  const auto is_class = [&](std::int64_t index) {
    return index >= 0 && index < std::ssize(diagnosis->classes);
  };
  const bool sound =
      diagnosis &&
      std::ranges::all_of(diagnosis->confusion,
                          [&](const auto& entry) {
                            return is_class(entry[0]) && is_class(entry[1]) && entry[2] > 0;
                          }) &&
      std::ranges::all_of(diagnosis->mistakes, [&](const Mistake& own) {
        return is_class(own.label) && is_class(own.predicted) &&
               own.png.find_first_not_of(kBase64) == std::string::npos;
      });
  return sound ? diagnosis : std::nullopt;
}

}  // namespace convoy
