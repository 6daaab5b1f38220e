#include "data/pack/pack.h"

#include "data/pack/folder_claim.h"
#include "data/pack/layout.h"
#include "data/pack/publish.h"
#include "data/pack/target_table.h"

namespace convoy {

PackOutcome pack(const Source& source, const Path& folder, const PackOptions& options,
                 const PackListener& listener) {
  FolderClaim claim(folder);
  if (path_exists(folder / kPartsFolder) && !path_exists(folder / kManifestFile)) {
    throw InputError("{} is being packed in parts; finish that with --merge, or remove {}",
                     folder.string(), (folder / kPartsFolder).string());
  }
  raise_open_file_limit();  // each thread may have files of the source open
  Intake intake(with_lots(source), folder, options, listener);
  const ClassTable classes = make_target_table(source, intake.labels(), options, listener);
  Layout layout(intake, classes, options, listener);
  const PixelMoments moments = layout.measure();
  layout.header().normalisation = moments.normalisation();
  layout.header().measured_pixels = moments.pixels;

  std::optional<PrivateWriting> privately;
  if (options.audience != nullptr) {
    privately.emplace(*options.audience);
  }
  PendingDataset pending{{layout.header()}};
  Manifest& manifest = pending.manifest;
  layout.write(folder, {}, [&](const ShardEntry& entry, PendingFile file) {
    manifest.shards.push_back(entry);
    pending.files.emplace(entry.name, std::move(file));
  });
  sort_shards(manifest);
  add_censuses(manifest, [&](const ShardName& name) { return pending.files.at(name).temporary(); });
  PackOutcome outcome{.header = manifest.header, .samples = count_samples(manifest)};
  claim.confirm();
  outcome.written = publish_shards(folder, std::move(pending));
  return outcome;
}

}  // namespace convoy
