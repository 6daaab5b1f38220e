// Keeps track of which of a source's files have been explained, and tells of the rest.
#pragma once

#include "datasets/image_list.h"
#include "datasets/importers.h"

namespace convoy {

class Account {
 public:
  Account(const Findings& found, Source& source) : found_(found), source_(source) {}

  void explain(const std::string& path) { explained_.insert(path); }
  void explain_all(FileKind kind);
  // For a table that names no images. `rows` is negative if it could not be read at all.
  void describe(const std::string& path, std::int64_t rows, const std::string& fault);
  void describe(const Sheet& sheet);

  // Gives the source its file of class names, if just one list is titled so. `spare` are the
  // tables that name no images.
  void find_class_file(std::span<const Sheet> spare);

  // Throws if a file that is not explained is titled as a split that the reading lacks, or as
  // labels where nothing else confirms those, or is a picture in a format that is not read.
  void require_no_evidence(const SplitCounts& samples, bool labels_confirmed) const;

  // `what` is as "image(s) in test". Counts of the same thing add up.
  void leave_out(std::int64_t count, const std::string& what, const std::string& why);
  // For a source whose pixels are elsewhere.
  void leave_out_images() { leave_out(std::ssize(found_.survey.images), "image file(s)", ""); }
  // Tells the source of those.
  void tell_what_is_left_out();
  // Likewise, and of every other file that has not been explained.
  void close();

 private:
  struct Unread {
    std::int64_t rows = 0;
    std::string fault;
    bool has_labels = false;  // by a heading
  };

  void require_no_foreign_images() const;

  const Findings& found_;
  Source& source_;
  std::set<std::string> explained_;
  std::map<std::string, Unread> unread_;
  std::map<std::string, std::int64_t> left_out_;
};

}  // namespace convoy
