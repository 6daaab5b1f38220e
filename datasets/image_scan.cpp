#include "datasets/image_scan.h"

#include "base/container.h"
#include "datasets/array_images.h"

namespace convoy {
namespace {

class ImageScan {
 public:
  ImageScan(const ImageSet& set, const Emit& emit, bool reads)
      : set_(set), tree_(set.found->tree), emit_(emit), reads_(reads) {}

  void by_files() const {
    for (const Side side : {Side::train, Side::val, Side::test}) {
      for (ImageId image = 0; image < std::ssize(set_.sides); ++image) {
        if (set_.sides[image] == side) {
          const Place* place = set_.layout.place_of(image);
          const std::size_t skipped = place == nullptr ? 0 : below(place->root, "").size();
          send(image, set_.finder.path(image).substr(skipped), "nothing gives it a label");
        }
      }
    }
  }

  void by_rows() const {
    for (const ImageList& list : set_.lists) {
      const bool has_labels = !list.labels.columns.empty();
      for (std::size_t row = 0; row < list.size(); ++row) {
        const ImageId image = list.images[row];
        const std::string name(list.paths.at(row));
        if (image == kNoImage) {
          if (has_labels && set_.found->survey.ignored == 0 && list.side_at(row) != Side::none) {
            emit_({split_of(list.side_at(row)), name, "",
                   Fault{list.where(row) + " names no one file that exists" +
                         mount_hint(tree_.name(name))}});
          }
        } else if (set_.sides[image] < Side::none && set_.rows[image].list == &list &&
                   (list.labels.task != Task::multi_label || set_.rows[image].row == row)) {
          send(image, name, set_.labels[image] == nullptr ? list.where(row) + " has no label" : "");
        }
      }
    }
  }

 private:
  void send(ImageId image, std::string name, const std::string& excuse) const {
    const std::string& path = set_.finder.path(image);
    SourceSample sample{split_of(set_.sides[image]), std::move(name)};
    if (set_.folders_are_groups) {
      sample.group = base_name(folder_of(path));
    } else if (!set_.groups.empty() && set_.groups[image].list != nullptr) {
      sample.group = set_.groups[image].list->group_at(set_.groups[image].row);
    }
    if (set_.labels[image] == nullptr) {
      sample.content = Fault{excuse};
    } else if (lacks_group(sample, !set_.groups.empty())) {
      sample.content = Fault{kNoGroup};
    } else if (sample.label = *set_.labels[image]; !reads_ || !is_named_as_array(path)) {
      sample.content = tree_.blob(path);
    } else {
      try {
        sample.content = read_array_image(tree_.blob(path), set_.found->options.layout);
      } catch (const Ambiguity&) {
        throw;
      } catch (const InputError& error) {
        sample.content = Fault{error.what()};
      }
    }
    emit_(std::move(sample));
  }

  const ImageSet& set_;
  const Tree& tree_;
  const Emit& emit_;
  bool reads_;
};

}  // namespace

void add_scans(const std::shared_ptr<const ImageSet>& set, Source& source) {
  for (const bool reads : {true, false}) {
    (reads ? source.scan : source.list) = [set, reads](const Emit& emit) {
      const ImageScan scan(*set, emit, reads);
      set->rows.empty() ? scan.by_files() : scan.by_rows();
    };
  }
}

}  // namespace convoy
