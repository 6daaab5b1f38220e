#include "data/pack/intake.h"

#include "base/error.h"
#include "base/in_order.h"
#include "base/text.h"
#include "base/unicode.h"
#include "data/image/codec.h"
#include "data/image/resize.h"

namespace convoy {
namespace {

constexpr std::size_t kTaskSamples = 128;
constexpr std::size_t kTaskBytes = std::size_t{4} << 20;
// Up to here, equal images are stored as pixels: decoding one would cost more than reading it.
constexpr int kSmallPixels = 128 * 128;

std::size_t bytes_held(const SourceSample& sample) {
  const auto* file = std::get_if<Bytes>(&sample.content);
  const auto* image = std::get_if<Image>(&sample.content);
  return file != nullptr ? file->size() : image != nullptr ? image->pixels.size() : 0;
}

// Empty for a sample that is pixels.
Bytes take_file(SourceSample& sample) {
  if (const auto* fault = std::get_if<Fault>(&sample.content)) {
    throw Damage("{}", fault->reason);
  }
  if (const auto* blob = std::get_if<Blob>(&sample.content)) {
    try {
      return blob->read_all(kLargestRecord);
    } catch (const InputError& error) {
      throw Damage("{}", error.what());
    }
  }
  auto* file = std::get_if<Bytes>(&sample.content);
  return file != nullptr ? std::move(*file) : Bytes();
}

Image shrunk_to(const ImageView& view, int short_side) {
  const Shape shape = with_short_side(view.shape, short_side);
  Image image;
  image.reshape(shape.h, shape.w, shape.c);
  Resizer().resize(view, {0, 0, 1.0 * view.shape.h, 1.0 * view.shape.w}, shape.h, shape.w,
                   image.pixels.data());
  return image;
}

}  // namespace

Intake::Intake(const Source& source, const Path& folder, const PackOptions& options,
               const PackListener& listener)
    : options_(options),
      listener_(listener),
      spool_(folder),
      lists_{SpooledList(folder), SpooledList(folder), SpooledList(folder)} {
  InOrder<std::vector<Prepared>> tasks(options.threads, [&](std::vector<Prepared> results) {
    for (Prepared& prepared : results) {
      accept(prepared);
    }
    listener.progress("reading", seen_, source.expected);
  });
  std::vector<SourceSample> task;
  std::size_t bytes = 0;
  const auto submit = [&] {
    tasks.add([this, samples = std::exchange(task, {})]() mutable {
      return prepare(std::move(samples));
    });
    bytes = 0;
  };
  source.scan([&](SourceSample sample) {
    bytes += bytes_held(task.emplace_back(std::move(sample)));
    // A file on disk may be a large photograph, and a few hundred of them should use all cores.
    const bool on_disk = std::holds_alternative<Blob>(task.back().content);
    if (task.size() >= kTaskSamples / (on_disk ? 8 : 1) || bytes >= kTaskBytes) {
      submit();
    }
  });
  submit();
  tasks.finish();
  conclude();
}

std::vector<Intake::Prepared> Intake::prepare(std::vector<SourceSample> samples) {
  std::vector<Prepared> results;
  Image buffer;
  for (SourceSample& sample : samples) {
    Prepared& result =
        results.emplace_back(sample.split, decode_name(sample.label, options_.encoding));
    result.sample.name = as_utf8(decode_name(sample.name, options_.encoding));
    try {
      prepare(sample, buffer, result);
    } catch (const Damage& damage) {
      const auto* blob = std::get_if<Blob>(&sample.content);
      result.fault = printable(
          fmt::format("{}: {}", blob != nullptr ? blob->name() : sample.name, damage.what()));
    }
  }
  return results;
}

void Intake::prepare(SourceSample& sample, Image& buffer, Prepared& result) {
  Bytes file = take_file(sample);
  const auto* given = std::get_if<Image>(&sample.content);
  ImageView view = given != nullptr ? given->view() : decode_image(file, buffer);
  const bool was_jpeg = image_format(file) == ImageFormat::jpeg;
  const int orientation = exif_orientation(file);
  result.rotated = orientation != 1;

  Image changed;
  const auto change_to = [&](Image image) { view = (changed = std::move(image)).view(); };
  if (result.rotated && options_.apply_exif) {
    change_to(upright(copy_of(view, view.shape.c), orientation));
  }
  const bool shrinks =
      options_.short_side > 0 && std::min(view.shape.h, view.shape.w) > options_.short_side;
  if (shrinks) {
    change_to(shrunk_to(view, options_.short_side));
  }
  const bool file_is_stale = !changed.pixels.empty();
  if (options_.channels > 0 && view.shape.c > options_.channels) {
    change_to(copy_of(view, options_.channels));  // the loader does the same to a file that is kept
  }

  const Store store = options_.store;
  const bool as_jpeg = store == Store::jpeg || (store == Store::automatic && was_jpeg && shrinks);
  const bool as_pixels = store == Store::raw || (store == Store::automatic && given != nullptr);
  if (as_jpeg && view.shape.c != 1 && view.shape.c != 3) {
    throw InputError("a JPEG cannot hold {} channels; leave out --store jpeg", view.shape.c);
  }
  if (as_jpeg && (file_is_stale || !was_jpeg)) {
    file = encode_jpeg(view, options_.quality);
  } else if (!as_pixels && file_is_stale) {
    file = encode_png(view);
  }
  Spooled::Facts& facts = result.sample.facts;
  facts.shape = view.shape;
  result.sample.moments = PixelMoments(view);
  if (!as_pixels) {
    facts.file = spool_.put(file);
  }
  if (as_pixels || (store == Store::automatic && view.shape.h * view.shape.w <= kSmallPixels)) {
    facts.pixels = spool_.put({view.pixels, static_cast<std::size_t>(view.shape.elements())});
  }
}

void Intake::accept(Prepared& prepared) {
  ++seen_;
  if (!prepared.fault.empty()) {
    ++bad_;
    listener_.bad_file(prepared.fault);
    return;
  }
  const auto [entry, is_new] = label_numbers_.try_emplace(prepared.label, labels_.size());
  if (is_new) {
    labels_.push_back({prepared.label});
  }
  if (std::ssize(labels_) > kMostClasses) {
    throw InputError("the source has more than {} classes; choose other labels with --label-key",
                     kMostClasses);
  }
  ++labels_[entry->second].samples[static_cast<int>(prepared.split)];
  Spooled::Facts& facts = prepared.sample.facts;
  facts.label = entry->second;
  const Shape& shape = facts.shape;
  least_ = {1, std::min(least_.h, shape.h), std::min(least_.w, shape.w),
            std::min(least_.c, shape.c)};
  greatest_ = {1, std::max(greatest_.h, shape.h), std::max(greatest_.w, shape.w),
               std::max(greatest_.c, shape.c)};
  all_have_pixels_ =
      all_have_pixels_ && facts.pixels.size > 0 && is_supported_image(shape.h, shape.w, 3);
  rotated_ += prepared.rotated ? 1 : 0;
  list(prepared.split).add(prepared.sample);
}

void Intake::conclude() const {
  if (bad_ > 0 && !options_.skip_bad) {
    throw InputError(
        "{} of the {} samples are bad, as listed above; mend or remove them, or pass "
        "--skip-bad",
        with_commas(bad_), with_commas(seen_));
  }
  if (lists_.front().size() == 0) {
    throw InputError(
        "the source has no good training samples; check the path, and that one of its "
        "files or folders has 'train' in its name");
  }
  if (bad_ > 0) {
    listener_.note(fmt::format("left out {} bad sample(s)", with_commas(bad_)));
  }
  if (rotated_ > 0) {
    listener_.note(fmt::format(
        "{} image(s) carry an EXIF rotation, which is {}", with_commas(rotated_),
        options_.apply_exif ? "applied"
                            : "ignored, as torchvision does; --exif apply turns them upright"));
  }
}

}  // namespace convoy
