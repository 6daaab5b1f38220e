#include "data/pack/intake.h"

#include <algorithm>

#include "base/in_order.h"
#include "base/text.h"

namespace convoy {
namespace {

constexpr std::size_t kTaskSamples = 128;
constexpr std::size_t kTaskBytes = std::size_t{4} << 20;

std::size_t bytes_held(const SourceSample& sample) {
  const auto* file = std::get_if<Bytes>(&sample.content);
  const auto* image = std::get_if<Image>(&sample.content);
  return file != nullptr ? file->size() : image != nullptr ? image->pixels.size() : 0;
}

}  // namespace

Intake::Intake(const Source& source, const Path& folder, const PackOptions& options,
               const PackListener& listener, std::span<const Label> known)
    : spool_(folder, options, options.part.has_value()),
      lists_{SpooledList(folder), SpooledList(folder), SpooledList(folder)},
      labels_(options, known),
      pixels_(options) {
  std::optional<Journal> journal;
  if (options.part) {
    journal.emplace(folder, spool_, options.audience).replay([&](Prepared& prepared) {
      accept(prepared, listener);
    });
    if (seen_ > 0) {
      listener.note(fmt::format("going on after the {} sample(s) that an earlier attempt read",
                                with_commas(seen_)));
    }
  }
  decode(source, options, listener, journal ? &*journal : nullptr);
  if (journal) {
    journal->commit();
  }
  require_good_samples(labels(), bad_, seen_, options, listener);
}

void Intake::decode(const Source& source, const PackOptions& options, const PackListener& listener,
                    Journal* journal) {
  InOrder<std::vector<Prepared>> tasks(options.threads, [&](std::vector<Prepared> results) {
    for (Prepared& prepared : results) {
      // The next attempt begins with the first bad sample, which may have been mended by then.
      if (journal != nullptr && (options.skip_bad || (bad_ == 0 && prepared.fault.empty()))) {
        journal->add(prepared);
      }
      accept(prepared, listener);
    }
    listener.progress("reading", seen_, source.expected);
  });
  std::vector<SourceSample> task;
  std::size_t bytes = 0;
  const auto submit = [&] {
    tasks.add([&, samples = std::exchange(task, {})]() mutable {
      std::vector<Prepared> results;
      results.reserve(samples.size());
      for (Image buffer; SourceSample& sample : samples) {
        results.push_back(prepare_sample(std::move(sample), source, options, spool_, buffer));
      }
      return results;
    });
    bytes = 0;
  };
  std::int64_t known = seen_;
  source.scan([&](SourceSample sample) {
    if (known-- > 0) {
      return;
    }
    bytes += bytes_held(task.emplace_back(std::move(sample)));
    // A file on disk may be a large photograph, and a few hundred of them should use all cores.
    const bool on_disk = std::holds_alternative<Blob>(task.back().content);
    if (task.size() >= kTaskSamples / (on_disk ? 8 : 1) || bytes >= kTaskBytes) {
      submit();
    }
  });
  submit();
  tasks.finish();
}

void Intake::accept(Prepared& prepared, const PackListener& listener) {
  if (prepared.where.empty()) {
    prepared.where = fmt::format("sample {}", seen_);
  }
  ++seen_;
  if (!prepared.fault.empty()) {
    ++bad_;
    listener.bad_file(printable(fmt::format("{}: {}", prepared.where, prepared.fault)));
    return;
  }
  prepared.sample.facts.label = labels_.add(prepared.label, prepared.split, prepared.sample.name);
  if (!says_unknown(prepared.group)) {
    // Two spellings had better be one group than lie apart, and spreadsheets drop leading zeros.
    prepared.group.erase(0, prepared.group.find_first_not_of('0'));
    prepared.sample.facts.group =
        groups_.try_emplace(lower_case(prepared.group), groups_.size()).first->second;
  }
  pixels_.add(prepared);
  spool_.hold(prepared.sample.facts);
  list(prepared.split).add(prepared.sample);
}

void require_good_samples(std::span<const Label> labels, std::int64_t bad, std::int64_t seen,
                          const PackOptions& options, const PackListener& listener) {
  if (bad > 0 && !options.skip_bad) {
    throw InputError(
        "{} of the {} samples are bad, as listed above; mend or remove them, or pass --skip-bad",
        with_commas(bad), with_commas(seen));
  }
  if (!options.part &&
      std::ranges::none_of(labels, [](const Label& label) { return label.samples.front() > 0; })) {
    throw InputError(
        "the source has no good training samples; check the path, and that one of its "
        "files or folders has 'train' in its name");
  }
  if (bad > 0) {
    listener.note(fmt::format("left out {} bad sample(s)", with_commas(bad)));
  }
}

}  // namespace convoy
