// Samples that the Python package writes to standard input. docs/formats.md describes the stream.
#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "data/shards/shard.h"
#include "datasets/array_images.h"
#include "datasets/importers.h"

namespace convoy {
namespace {

using Content = decltype(SourceSample::content);

[[noreturn]] void refuse_stream(const char* fault) {
  throw InputError("the stream on standard input {}; write it with Python's convoy.pack", fault);
}

nlohmann::json read_line() {
  std::string line;
  for (int letter = 0; (letter = ::getchar_unlocked()) != '\n'; line += static_cast<char>(letter)) {
    if (letter == EOF || line.size() > kLargestRecord) {
      refuse_stream("is cut short");
    }
  }
  return nlohmann::json::parse(line);
}

Bytes read_payload(std::uint64_t size) {
  if (size > kLargestRecord) {
    throw InputError("a sample has {} bytes, and the limit is {}; shrink it", size, kLargestRecord);
  }
  Bytes bytes(size);
  if (std::fread(bytes.data(), 1, size, stdin) != size) {
    refuse_stream("is cut short");
  }
  return bytes;
}

Content read_content(const nlohmann::json& record, const ImportOptions& options) {
  if (record.contains("fault")) {
    return Fault{record.at("fault")};
  }
  Bytes bytes = read_payload(record.at("bytes"));
  if (!record.contains("shape")) {
    return bytes;
  }
  const DType type = pixel_type_called(record.at("type"));
  ImportOptions own{.layout = options.layout, .image_shape = options.image_shape};
  own.layout = record.value("interleaved", false) ? ImportOptions::Layout::nhwc : own.layout;
  Source unheard;
  const auto [image, planar] = ArrayLayout::of(record.at("shape"), type, "a sample", own, unheard);
  if (bytes.size() != image.elements() * size_of(type)) {
    refuse_stream("has a sample whose bytes do not fit its shape");
  }
  return planar ? image_of_planes(bytes.data(), image, type) : Image{image, std::move(bytes), type};
}

void scan_stream(const ImportOptions& options, const Emit& emit) try {
  for (nlohmann::json record; !(record = read_line()).contains("end");) {
    const auto* const split = std::ranges::find(kSplitNames, record.at("split").get<std::string>());
    if (split == kSplitNames.end()) {
      refuse_stream("has an unknown split");
    }
    SourceSample sample{static_cast<SplitName>(split - kSplitNames.begin()),
                        record.value("name", ""), record.value("label", ""),
                        read_content(record, options), record.value("group", "")};
    if (lacks_group(sample, !options.group_key.empty())) {
      sample.content = Fault{kNoGroup};
    }
    emit(std::move(sample));
  }
} catch (const nlohmann::json::exception&) {
  refuse_stream("has a record that cannot be read");
}

}  // namespace

Source import_stream(const ImportOptions& options) try {
  const nlohmann::json header = read_line();
  Source source{.kind = header.at("kind"),
                .scan = [options](const Emit& emit) { scan_stream(options, emit); },
                .classes = header.at("classes"),
                .label_columns = header.at("label_columns"),
                .expected = header.at("samples"),
                .reading = header.at("reading"),
                .left_out = header.at("left_out"),
                .used = {"layout", "image-shape", "group-key"}};
  for (const std::string& file : header.at("files").get<std::vector<std::string>>()) {
    if (options.on_open) {
      (*options.on_open)(file);
    }
  }
  return source;
} catch (const nlohmann::json::exception&) {
  refuse_stream("has no header");
}

}  // namespace convoy
