#include "report/journal.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "report/log_file.h"

namespace convoy {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(JobRecord, started, step, steps, steps_per_epoch,
                                                global_batch, version, commit, slurm_job, device,
                                                driver, libraries, dataset_checksum, hosts,
                                                settings, val_is_test, outcome, message)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Mistake, name, label, predicted, probability, png)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Diagnosis, step, epoch, classes, confusion, mistakes)

namespace {

constexpr const char* kJobsFile = "jobs.jsonl";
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

template <class Record>
std::optional<Record> parse_record(const std::string& text) {
  try {
    return nlohmann::json::parse(text).get<Record>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace

void record_job(const Path& run, const JobRecord& job) {
  File file = File::append(run / kJobsFile);
  cut_back(file, [](std::string_view /*line*/) { return true; });
  file.write(as_json(job) + "\n");
}

std::vector<JobRecord> read_jobs(const Path& run) {
  std::vector<JobRecord> jobs;
  for (const std::string& line : split(read_text_if_any(run / kJobsFile), "\n")) {
    if (const auto job = parse_record<JobRecord>(line); job && job->steps_per_epoch > 0) {
      (job->outcome.empty() || jobs.empty() ? jobs.emplace_back() : jobs.back()) = *job;
    }
  }
  return jobs;
}

void close_killed_job(const Path& run) {
  if (std::vector<JobRecord> jobs = read_jobs(run);
      !jobs.empty() && jobs.back().outcome != "finished") {
    jobs.back().outcome = "finished";
    record_job(run, jobs.back());
  }
}

void write_diagnosis(const Path& run, Diagnosis diagnosis) {
  for (Mistake& mistake : diagnosis.mistakes) {
    mistake.png = base64(mistake.png);
  }
  write_file(run / kDiagnosisFile, as_json(diagnosis));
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
