#include "run/api/file_prediction.h"

#include "base/agreement.h"
#include "base/in_order.h"
#include "base/spill.h"
#include "base/text.h"
#include "data/shards/renderer.h"
#include "datasets/array_images.h"
#include "datasets/survey.h"
#include "run/launch/cores.h"

namespace convoy {
namespace {

// Ranks meet after so many batches each, or fewer if their outputs would be more than this.
constexpr std::int64_t kRoundBatches = 16;
constexpr std::int64_t kRoundValues = 1 << 21;
constexpr std::string_view kBetweenNames("\0", 1);

// Where the array's shape does not say which end has the channels, the weights do.
Image read_array_for(const Blob& file, const ModelCard& card) try {
  return read_array_image(file, ImportOptions::Layout::automatic);
} catch (const Ambiguity&) {
  Image image = read_array_image(file, ImportOptions::Layout::nhwc);
  const int channels = card.transform.image.c;
  if ((image.shape.c == channels) == (image.shape.h == channels)) {
    throw Damage("its channels could be first or last");
  }
  return image.shape.c == channels ? image : read_array_image(file, ImportOptions::Layout::nchw);
}

bool is_dataset_file(const Path& path) {
  const FileKind kind = kind_of(path.filename(), Blob(path));
  return kind == FileKind::npz || kind == FileKind::hdf5 || kind == FileKind::archive ||
         path.extension() == ".csv";
}

// As each of the models sees it.
struct Rendering {
  std::vector<Bytes> pixels;
  std::string fault;
};

Rendering render_file(const std::string& path, std::span<const TrainedModel> models) try {
  const Blob file(path);
  const Bytes bytes = is_named_as_array(path) ? Bytes() : file.read_all(kLargestRecord);
  Renderer renderer;
  Rendering all;
  for (const ModelCard* before = nullptr; const TrainedModel& model : models) {
    const ModelCard& card = model.weights.card;
    const auto look = [](const ModelCard& own) {
      const Transform& transform = own.transform;
      return std::tie(transform.image, transform.short_side, transform.fit, transform.interpolation,
                      own.pixels);
    };
    if (before != nullptr && look(*before) == look(card)) {
      all.pixels.push_back(all.pixels.back());
    } else if (std::uint8_t* to = all.pixels.emplace_back(card.transform.bytes()).data();
               is_named_as_array(path)) {
      const std::vector<int>& bands = card.pixels.viewing.bands;
      const Image image = read_array_for(file, card);
      renderer.render((bands.empty() ? image : pick_bands(image.view(), bands)).view(),
                      card.transform, card.pixels, to);
    } else {
      renderer.render(bytes, card.transform, card.pixels, to);
    }
    before = &card;
  }
  return all;
} catch (const Damage& damage) {
  return {{}, printable(fmt::format("cannot decode {}: {}", path, damage.what()))};
} catch (const InputError& error) {
  const std::string_view message = error.what();
  return {{}, printable(message.substr(0, message.rfind("; ")))};
}

class FilePrediction {
 public:
  FilePrediction(const Session& session, const PredictSpec& spec, Inference& inference)
      : world_(session.world()), spec_(spec), inference_(inference) {}

  void list(std::span<const std::string> places) {
    together(world_, [&] {
      for (std::size_t i = 0; i < places.size() && world_.is_root(); ++i) {
        list(places[i]);
      }
    });
    world_.broadcast(std::as_writable_bytes(std::span(&total_, 1)));
  }

  void run(int batch, const Inference::UseRows& use) {
    inference_.start(spec_.device, spec_.input.workers.get(), batch, total_);
    const Ensemble& ensemble = inference_.ensemble();
    const std::int64_t global = std::int64_t{inference_.batch()} * world_.size();
    const auto width = static_cast<std::int64_t>(ensemble.outputs() + ensemble.features());
    const std::int64_t round =
        global * std::clamp<std::int64_t>(kRoundValues / width / global, 1, kRoundBatches);
    const ScopedProgress progress(world_.is_root() && !use ? world_.logger() : silent_logger());
    for (std::int64_t done = 0; done < total_; done += round) {
      or_abort(world_, [&] { run_round(std::min(round, total_ - done), use); });
      progress.show("predicting", std::min(done + round, total_), total_);
    }
    if (bad_ == total_) {
      throw SharedError(kExitBadInput,
                        "none of the images can be decoded, as listed above; mend them");
    }
    if (bad_ > 0 && world_.is_root()) {
      world_.logger().warning(
          fmt::format("left out {} bad file(s) of {}", with_commas(bad_), with_commas(total_)));
    }
  }

 private:
  void list(const std::string& place) {
    const auto add = [&](const Path& path) {
      paths_.append_text(path.string());
      ++total_;
      if (path_exists(path)) {
        inference_.files()->narrow([&](Audience& audience) { audience.narrow_to(path); });
      }
    };
    const std::int64_t before = total_;
    if (is_folder(place)) {
      stream_images(Tree(place), [&](const std::string& path) { add(Path(place) / path); });
    } else if (path_exists(place) && !has_picture_extension(place) && is_dataset_file(place)) {
      throw InputError(
          "{} is a table or a dataset, and no image; give the folder that holds the images, or "
          "shards",
          place);
    } else {
      add(*spec_.input.skip_bad ? Path(place) : File::open(place).path());
    }
    if (total_ == before) {
      throw InputError("{} holds no images; give image files, or a folder of them", place);
    }
  }

  void run_round(std::int64_t count, const Inference::UseRows& use) {
    std::vector<std::string> paths(world_.is_root() ? count : 0);
    std::ranges::generate(paths, [&] { return paths_.read_text(offset_); });
    paths = split(shared_text(world_, join(paths, kBetweenNames)), kBetweenNames);
    const Share share = Share::of(static_cast<int>(count), world_.rank(), world_.size());
    std::vector<std::string> faults;
    ResultRows rows{.outputs = predict(std::span(paths).subspan(share.first, share.count), faults)};
    // A line for each file, which is a space for a good one.
    faults = split(join(world_.gather(join(faults, "\n")), "\n"), "\n");
    for (std::size_t i = 0; i < paths.size(); ++i) {
      if (faults[i] == " ") {
        rows.names.push_back(std::move(paths[i]));
      } else if (!*spec_.input.skip_bad) {
        throw SharedError(kExitBadInput, faults[i] + "; mend it, or pass --skip-bad");
      } else if (++bad_; world_.is_root()) {
        world_.logger().info("bad file: " + faults[i]);
      }
    }
    inference_.hand_on(std::move(rows), use);
  }

  Outputs predict(std::span<const std::string> paths, std::vector<std::string>& faults) {
    Outputs all;
    int filled = 0;
    const auto run_batch = [&] {
      world_.activity().enter(Phase::evaluating);
      inference_.ensemble().submit(0);
      const Outputs own = inference_.ensemble().collect(0, std::exchange(filled, 0));
      all.logits.insert(all.logits.end(), own.logits.begin(), own.logits.end());
      all.features.insert(all.features.end(), own.features.begin(), own.features.end());
    };
    InOrder<Rendering> images(
        spec_.input.workers.given() ? inference_.workers() : count_cpus(),
        [&](const Rendering& image) {
          faults.push_back(image.fault.empty() ? " " : image.fault);
          for (std::size_t model = 0; model < image.pixels.size(); ++model) {
            const HostBatch& slot = inference_.engine(model).batches().front();
            std::ranges::copy(image.pixels[model],
                              &slot.images[filled * image.pixels[model].size()]);
            slot.picks[filled] = {.row = filled};
          }
          if (image.fault.empty() && ++filled == inference_.batch()) {
            run_batch();
          }
        });
    for (const std::string& path : paths) {
      images.add([&] { return render_file(path, inference_.models()); });
    }
    images.finish();
    if (filled > 0) {
      run_batch();
    }
    return all;
  }

  World& world_;
  const PredictSpec& spec_;
  Inference& inference_;
  Spill paths_;  // rank 0's alone
  std::uint64_t offset_ = 0;
  std::int64_t total_ = 0;
  std::int64_t bad_ = 0;
};

}  // namespace

void predict_files(const Session& session, const PredictSpec& spec,
                   std::span<const std::string> places, Inference& inference,
                   const Inference::UseRows& use) {
  inference.open_files({places.begin(), places.end()});
  FilePrediction files(session, spec, inference);
  files.list(places);
  files.run(std::min(*spec.batch_size, kLargestBatch / session.world().size()), use);
}

}  // namespace convoy
