#include "run/checkpoint/checkpoint.h"

#include <fmt/ranges.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace convoy {

// A field that an earlier release did not write takes its initial value, which must therefore say
// what that release did. The checksum, not the parser, is what notices damage.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Platform, ranks, threads, processor, precision,
                                                repeatable, transport, fusion, sums_in_bf16,
                                                version, libraries, instruction_set, graph)

void to_json(nlohmann::json& json, const Progress& own) {
  json = {{"step", own.step},           {"steps_per_epoch", own.steps_per_epoch},
          {"horizon", own.horizon},     {"evaluated", own.evaluated},
          {"result", own.result},       {"best_step", own.best_step},
          {"best_by", own.best_by},     {"best_" + own.best_by, own.best_value},
          {"best_loss", own.best_loss}, {"since_best", own.since_best},
          {"reached", own.reached},     {"reached_value", own.reached_value}};
}

// JSON has null for what is not a number.
void from_json(const nlohmann::json& json, Progress& own) {
  const auto number = [&](const std::string& key) {
    return json.contains(key) && json[key].is_number() ? json[key].get<double>() : NAN;
  };
  const std::string best_by = json.value("best_by", own.best_by);
  own = {json.value("step", own.step),
         json.value("steps_per_epoch", own.steps_per_epoch),
         json.value("horizon", own.horizon),
         json.value("evaluated", own.evaluated),
         json.value("result", own.result),
         json.value("best_step", own.best_step),
         best_by,
         number("best_" + best_by),
         number("best_loss"),
         json.value("since_best", own.since_best),
         json.value("reached", own.reached),
         number("reached_value")};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RunRecord, settings, data, parent, platform,
                                                progress, loss_scale, clean_steps, updates, kept,
                                                init, source, cache, average_warms_up)

namespace {

constexpr int kFormat = 1;
constexpr const char* kFormatKey = "convoy_format";
constexpr const char* kRecordKey = "run";
constexpr const char* kChecksumKey = "checksum";
constexpr std::string_view kMomentPrefix = "optimizer.";
constexpr std::string_view kAveragePrefix = "ema.";

// A chain of XXH3 hashes, each the seed of the next.
std::string checksum(const Metadata& metadata, const TensorList& tensors) {
  std::uint64_t hash = 0;
  const auto add = [&](const auto& bytes) {
    hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash);
  };
  for (const auto& [key, value] : metadata) {
    add(key);
    add(value);
  }
  for (const auto& [name, tensor] : tensors) {
    add(fmt::format("{} {} {}", name, name_of(tensor->type), fmt::join(tensor->dims, ",")));
    add(tensor->bytes);
  }
  return fmt::format("{:016x}", hash);
}

std::string take(Metadata& metadata, const char* key) {
  auto entry = metadata.extract(key);
  if (!entry) {
    throw Damage("its header has no '{}'", key);
  }
  return std::move(entry.mapped());
}

RunRecord take_record(Metadata& metadata) {
  try {
    return nlohmann::json::parse(take(metadata, kRecordKey)).get<RunRecord>();
  } catch (const nlohmann::json::exception&) {
    throw Damage("its record of the run cannot be read");
  }
}

// This comes before the checksum, which a later format may compute differently.
void check_format(const Metadata& metadata, const Path& path) {
  const auto found = metadata.find(kFormatKey);
  const int format = found == metadata.end() ? 0 : parse_number<int>(found->second).value_or(0);
  if (format > kFormat) {
    throw InputError(
        "{} has format {}, and this Convoy reads up to format {}; use the newer release that wrote "
        "it",
        path.string(), format, kFormat);
  }
}

}  // namespace

bool is_checkpoint(const Metadata& metadata) {
  return metadata.contains(kRecordKey) || metadata.contains(kChecksumKey);
}

void write_checkpoint(const Path& path, const Checkpoint& checkpoint,
                      const std::function<void()>& guard) {
  TensorList tensors = list_of(checkpoint.weights);
  for (const auto& [name, tensor] : checkpoint.moments) {
    tensors[std::string(kMomentPrefix) + name] = &tensor;
  }
  for (const auto& [name, tensor] : checkpoint.averages) {
    tensors[std::string(kAveragePrefix) + name] = &tensor;
  }
  Metadata metadata = checkpoint.description;
  metadata[kFormatKey] = std::to_string(kFormat);
  metadata[kRecordKey] = as_json(checkpoint.record);
  metadata[kChecksumKey] = checksum(metadata, tensors);
  write_safetensors(path, tensors, metadata, guard);
}

Checkpoint parse_checkpoint(std::span<const std::byte> file, const Path& path) {
  Checkpoint checkpoint{.description = parse_metadata(file)};
  check_format(checkpoint.description, path);
  NamedTensors tensors = parse_tensors(file);
  const std::string expected = take(checkpoint.description, kChecksumKey);
  if (checksum(checkpoint.description, list_of(tensors)) != expected) {
    throw Damage("its checksum does not match its contents");
  }
  checkpoint.record = take_record(checkpoint.description);
  for (auto& [name, tensor] : tensors) {
    if (name.starts_with(kMomentPrefix)) {
      checkpoint.moments[name.substr(kMomentPrefix.size())] = std::move(tensor);
    } else if (name.starts_with(kAveragePrefix)) {
      checkpoint.averages[name.substr(kAveragePrefix.size())] = std::move(tensor);
    } else {
      checkpoint.weights[name] = std::move(tensor);
    }
  }
  return checkpoint;
}

RunRecord read_record(const Path& path) {
  Metadata metadata = read_metadata(path);
  return take_record(metadata);
}

}  // namespace convoy
