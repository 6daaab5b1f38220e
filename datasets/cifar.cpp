// CIFAR-10 and CIFAR-100, as pickles or as binary records.
#include <algorithm>

#include "base/error.h"
#include "base/pickle.h"
#include "base/text.h"
#include "data/image/codec.h"
#include "data/shards/shard.h"
#include "datasets/account.h"

namespace convoy {
namespace {

constexpr Shape kCifarImage{1, 32, 32, 3};
constexpr std::size_t kCifarBytes = 3072;

bool wants_coarse(const Findings& found) { return found.options.label_key.starts_with("coarse"); }

template <class Read>
void read_cifar_file(const Blob& blob, Read read) {
  try {
    const Bytes file = blob.read_all(kLargestRecord);
    if (looks_like_web_page(file) && !blob.name().ends_with(".bin")) {
      throw Damage("it is a web page");
    }
    read(file);
  } catch (const Damage& damage) {
    throw InputError("{} is no whole CIFAR file: {}; download it again", blob.name(),
                     damage.what());
  }
}

const Pickle::Node& require_key(const Pickle& pickle,
                                std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const Pickle::Node* node = pickle.find(key)) {
      return *node;
    }
  }
  throw Damage("it has no '{}'", *keys.begin());
}

void scan_pickle(const Findings& found, ByteSpan file, SplitName split, const Emit& emit) {
  const Pickle pickle(file);
  const std::string pixels = pickle.bytes(require_key(pickle, {"data"}));
  const std::vector<std::int64_t> labels =
      pickle.integers(wants_coarse(found) ? require_key(pickle, {"coarse_labels"})
                                          : require_key(pickle, {"labels", "fine_labels"}));
  const Pickle::Node* files = pickle.find("filenames");
  std::vector<std::string> names =
      files != nullptr ? pickle.strings(*files) : std::vector<std::string>();
  names.resize(labels.size());
  if (pixels.size() != labels.size() * kCifarBytes) {
    throw Damage("it does not have {} bytes for each of its {} labels", kCifarBytes, labels.size());
  }
  for (std::size_t i = 0; i < labels.size(); ++i) {
    emit({split, names[i], std::to_string(labels[i]),
          image_of_planes(reinterpret_cast<const std::uint8_t*>(&pixels[i * kCifarBytes]),
                          kCifarImage)});
  }
}

// CIFAR-100 has two label bytes, and files that are not called batches.
void scan_records(const Findings& found, ByteSpan file, bool hundred, SplitName split,
                  const Emit& emit) {
  const std::size_t labels = hundred && file.size() % (kCifarBytes + 2) == 0 ? 2 : 1;
  if (file.empty() || file.size() % (kCifarBytes + labels) != 0) {
    throw Damage("it ends within a record");
  }
  for (; !file.empty(); file = file.subspan(labels + kCifarBytes)) {
    emit({split, "", std::to_string(file[wants_coarse(found) ? 0 : labels - 1]),
          image_of_planes(&file[labels], kCifarImage)});
  }
}

std::vector<std::string> cifar_classes(const Findings& found, const std::string& folder,
                                       Account& account) {
  const std::string grain = wants_coarse(found) ? "coarse" : "fine";
  std::vector<std::string> names;
  for (const std::string& name : {std::string("batches.meta"), std::string("meta"),
                                  std::string("batches.meta.txt"), grain + "_label_names.txt"}) {
    if (names.empty() && found.tree.has_file(below(folder, name))) {
      account.explain(below(folder, name));
      read_cifar_file(found.tree.blob(below(folder, name)), [&](ByteSpan file) {
        if (name.ends_with(".txt")) {
          names = split(as_text(file), "\r\n");
        } else {
          const Pickle pickle(file);
          names = pickle.strings(require_key(pickle, {grain + "_label_names", "label_names"}));
        }
      });
    }
  }
  return names;
}

}  // namespace

Source import_cifar(const Found& found) {
  const std::span files = found->survey.files(FileKind::cifar);
  if (files.empty()) {
    throw InputError("{} has no CIFAR files; leave out --format", found->tree.name());
  }
  int batches = 0;
  for (const std::string& path : files) {
    if (folder_of(path) != folder_of(files.front()) ||
        path.ends_with(".bin") != files.front().ends_with(".bin")) {
      throw InputError(
          "{} and {} belong to two copies of CIFAR; give a folder that holds one dataset",
          found->tree.name(files.front()), found->tree.name(path));
    }
    const std::string wanted = fmt::format("data_batch_{}", batches + 1);
    if (base_name(path).starts_with("data_batch_") && ++batches <= 5 &&
        !base_name(path).starts_with(wanted)) {
      throw InputError("{} is missing; download it again",
                       found->tree.name(below(folder_of(path), wanted)));
    }
  }
  Source source{.kind = "CIFAR", .has_files = false, .used = {"encoding"}};
  Account account(*found, source);
  account.explain_all(FileKind::cifar);
  source.classes = cifar_classes(*found, folder_of(files.front()), account);
  source.reading.push_back(fmt::format("{} CIFAR file(s), such as {}, with splits from their names",
                                       files.size(), found->tree.name(files.front())));
  if (batches == 0 && (wants_coarse(*found) || found->options.label_key.starts_with("fine"))) {
    source.used.insert("label-key");
  }
  source.scan = [found, files](const Emit& emit) {
    for (const std::string& path : files) {
      const std::string name = base_name(path);
      const SplitName split = split_in(name).value_or(SplitName::train);
      read_cifar_file(found->tree.blob(path), [&](ByteSpan file) {
        name.ends_with(".bin")
            ? scan_records(*found, file, name.find("batch") == std::string::npos, split, emit)
            : scan_pickle(*found, file, split, emit);
      });
    }
  };
  if (batches > 0 && batches < 5) {
    source.reading.push_back(fmt::format("only {} of CIFAR-10's five training batches", batches));
  }
  account.leave_out_images();
  account.close();
  return source;
}

}  // namespace convoy
