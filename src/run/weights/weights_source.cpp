#include "run/weights/weights_source.h"

#include <xxhash.h>

namespace convoy {

Path WeightsSource::file_in(const Path& path) {
  if (!is_folder(path)) {
    return path;
  }
  const Path usual = path / "model.safetensors";
  const Path pickled = path / "pytorch_model.bin";
  return !path_exists(usual) && path_exists(pickled) ? pickled : usual;
}

WeightsSource WeightsSource::read(const Path& path) {
  WeightsSource source;
  source.path = file_in(path);
  const auto beside = [&](const char* name) {
    const Path file = source.path.parent_path() / name;
    require_live_link(file);
    return read_text_if_any(file);
  };
  source.config = beside(kConfigFile);
  source.preprocessor = beside(kPreprocessorFile);
  source.bytes = read_file(source.path);
  return source;
}

std::uint64_t WeightsSource::hash() const { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace convoy
