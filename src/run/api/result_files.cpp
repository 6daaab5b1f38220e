#include "run/api/result_files.h"

#include "base/overwriting.h"
#include "base/text.h"
#include "base/unicode.h"

namespace convoy {
namespace {

bool holds_saved_outputs(const Path& path) try {
  std::vector<std::string> arrays = Hdf5File::open(path, path).list_arrays();
  std::erase(arrays, "features");
  std::erase(arrays, "targets");
  return arrays == std::vector<std::string>{"classes", "label_names", "labels", "logits", "names"};
} catch (const InputError&) {
  return false;
}

Path claim_result(const Option<Path>& option, std::span<const Path> inputs,
                  const IsEarlierOutput& is_earlier, const char* example) {
  const std::string remedy =
      fmt::format("give --{} another file, such as {}", option.key(), example);
  Path target = claim_for_writing(*option, inputs, is_earlier, remedy);
  if (ShardName::parse(target.filename())) {
    throw InputError("{} would be taken for a shard; {}", option.text(), remedy);
  }
  make_writable_folder(std::filesystem::absolute(target).parent_path(),
                       "choose another --" + option.key());
  return target;
}

}  // namespace

ResultFiles::ResultFiles(const ResultOptions& options, std::span<const Path> inputs,
                         bool has_truth) {
  if (options.csv.given() && options.save.given() &&
      real_path(*options.csv) == real_path(*options.save)) {
    throw InputError("--csv and --save are both {}; give each its own file", options.csv.text());
  }
  if (options.csv.given()) {
    csv_target_ = std::make_unique<Target>(claim_result(
        options.csv, inputs, starting_with(PredictionTable::start(false, has_truth) + ","),
        "predictions.csv"));
  }
  if (options.save.given()) {
    saved_target_ = std::make_unique<Target>(
        claim_result(options.save, inputs, holds_saved_outputs, "outputs.h5"));
  }
}

void ResultFiles::narrow(const std::function<void(Audience&)>& by) {
  for (Target* target : {csv_target_.get(), saved_target_.get()}) {
    if (target != nullptr) {
      by(target->audience);
    }
  }
}

void ResultFiles::open(PredictionTable table, std::size_t features) {
  table_ = std::move(table);
  features_ = features;
  if (csv_target_) {
    const PrivateWriting privately(csv_target_->audience);
    csv_ = std::make_unique<File>(
        File::create(csv_target_->pending.emplace(csv_target_->path).temporary()));
    csv_->write(table_.header());
  }
  if (saved_target_) {
    const PrivateWriting privately(saved_target_->audience);
    // NOLINTNEXTLINE(modernize-make-unique): it cannot be moved
    saved_.reset(new Hdf5File(
        Hdf5File::create(saved_target_->pending.emplace(saved_target_->path).temporary())));
    saved_->write_strings("label_names", table_.labels);
    saved_->write_strings("classes", table_.outputs);
  }
}

void ResultFiles::append(const ResultRows& rows) {
  const std::size_t count = rows.names.size();
  if (csv_) {
    std::string text;
    for (std::size_t row = 0; row < count; ++row) {
      text += table_.row(rows.names[row], rows.truth(row), rows.logits(row));
    }
    csv_->write(text);
  }
  if (!saved_) {
    return;
  }
  std::vector<std::string> names(count);
  std::ranges::transform(rows.names, names.begin(), as_utf8);
  saved_->append("names", names);
  const bool has_labels = !rows.labels.empty() && rows.targets.empty();
  saved_->append("labels", DType::i32, count, std::nullopt,
                 (has_labels ? rows.labels : std::vector(count, kNoLabel)).data());
  const std::vector<float> logits(rows.outputs.logits.begin(), rows.outputs.logits.end());
  saved_->append("logits", DType::f32, count, table_.outputs.size(), logits.data());
  if (!rows.targets.empty()) {
    saved_->append("targets", DType::f32, count, table_.labels.size(), rows.targets.data());
  }
  if (features_ > 0) {
    saved_->append("features", DType::f32, count, features_, rows.outputs.features.data());
  }
}

void ResultFiles::finish() {
  if (saved_) {
    saved_->close();
  }
  for (Target* target : {csv_target_.get(), saved_target_.get()}) {
    if (target != nullptr && target->pending) {
      target->pending->publish();
    }
  }
}

}  // namespace convoy
