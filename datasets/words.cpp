#include "datasets/words.h"

#include <algorithm>

#include "base/text.h"

namespace convoy {
namespace {

std::string_view without_number(std::string_view word) {
  return word.substr(0, word.find_last_not_of("0123456789") + 1);  // train2017
}

std::optional<SplitName> split_of_word(std::string_view numbered) {
  const std::string_view word = without_number(numbered);
  if (is_one_of(word, {"train", "training", "trainset", "trainval"})) {
    return SplitName::train;
  }
  if (is_one_of(word, {"test", "testing", "testset", "t10k"})) {
    return SplitName::test;
  }
  return is_one_of(word, {"val", "valid", "validation", "valset", "dev", "eval"})
             ? std::optional(SplitName::val)
             : std::nullopt;
}

bool is_filler(std::string_view word) {
  return is_one_of(without_number(word), {"", "image", "images", "img", "imgs", "jpeg", "jpg",
                                          "png", "jpegimages", "photos", "pictures", "pics", "data",
                                          "dataset", "set", "split", "files", "all"});
}

}  // namespace

std::vector<std::string> words_of(std::string_view text) {
  std::string spaced;
  for (char before = ' '; const char letter : text) {
    const auto is = [](int (*test)(int), char c) {
      return test(static_cast<unsigned char>(c)) != 0;
    };
    if (is(::islower, before) && is(::isupper, letter)) {
      spaced += ' ';
    }
    spaced += is(::isalnum, letter) || !is(::isascii, letter) ? letter : ' ';
    before = letter;
  }
  return split(lower_case(spaced), " ");
}

bool is_among(std::string_view text, Words names) {
  return is_one_of(join(words_of(text), ""), names);
}

bool has_word(std::string_view text, Words words) {
  return std::ranges::any_of(words_of(text), [&](const std::string& word) {
    return is_one_of(without_number(word), words);
  });
}

std::optional<SplitName> split_in(std::string_view path) {
  std::optional<SplitName> last;
  for (const std::string& word : words_of(path)) {
    last = split_of_word(word) ? split_of_word(word) : last;
  }
  return last;
}

std::set<SplitName> splits_in(std::string_view text) {
  std::set<SplitName> splits;
  for (const std::string& word : words_of(text)) {
    if (const std::optional<SplitName> split = split_of_word(word)) {
      splits.insert(*split);
    }
  }
  return splits;
}

std::optional<SplitName> plain_split(std::string_view name) {
  std::vector<std::string> words = words_of(name);
  std::erase_if(words, is_filler);
  return words.size() == 1 ? split_of_word(words.front()) : std::nullopt;
}

std::optional<SplitName> split_above(std::string_view path) {
  const std::vector<std::string> parts = split(path, "/");
  for (std::size_t i = parts.size(); i-- > 1;) {
    if (const std::optional<SplitName> found = plain_split(parts[i - 1])) {
      return found;
    }
  }
  return std::nullopt;
}

std::string without_split_word(const std::string& name) {
  std::string rest = name;
  for (const std::string& word : words_of(name)) {
    if (const std::size_t at = lower_case(rest).find(word);
        split_of_word(word) && at != std::string::npos) {
      rest.erase(at, word.size());
    }
  }
  rest.erase(rest.find_last_not_of("_-. ") + 1);
  return rest.substr(std::min(rest.find_first_not_of("_-. "), rest.size()));
}

std::optional<SplitName> short_split(std::string_view cell) {
  const std::string word = cell.size() <= 3 ? lower_case(std::string(cell)) : "";
  return is_one_of(word, {"tr", "trn"})         ? std::optional(SplitName::train)
         : is_one_of(word, {"va", "vl"})        ? std::optional(SplitName::val)
         : is_one_of(word, {"te", "ts", "tst"}) ? std::optional(SplitName::test)
                                                : std::nullopt;
}

bool only_says_images(std::string_view name) {
  return std::ranges::all_of(words_of(name), is_filler) &&
         has_word(name, {"image", "images", "img", "imgs", "jpegimages", "jpg", "jpeg", "png"});
}

bool names_a_batch(std::string_view name) {
  return name.find_first_of("0123456789") != std::string_view::npos &&
         has_word(name, {"batch", "part", "fold", "chunk", "shard", "upload", "images", "split"});
}

bool heads_paths(std::string_view heading) {
  return is_among(heading, {"path", "paths", "file", "filename", "filenames", "filepath",
                            "filepaths", "image", "images", "imagepath", "imageid", "imagename",
                            "imagefile", "img", "imgpath", "id", "name", "key"});
}

int rank_as_label(std::string_view heading) {
  if (is_among(heading, {"label", "labels", "class", "classname", "classid", "category", "target",
                         "y", "predictionstring", "noisylabels0"})) {
    return 2;
  }
  const bool tells = has_word(heading, {"label", "labels", "class", "cls", "category", "target"});
  return tells && !has_word(heading, {"path", "file", "confidence", "score", "source", "count"})
             ? 1
             : 0;
}

bool heads_no_label(std::string_view heading) {
  return is_among(heading, {"", "unnamed0", "index", "idx", "id", "no", "text", "x", "w", "h", "n",
                            "total"}) ||
         has_word(
             heading,
             {"width",   "height",      "bytes",        "filesize", "url",  "date",  "timestamp",
              "caption", "description", "comment",      "comments", "note", "notes", "license",
              "licence", "author",      "photographer", "md",       "sha",  "hash",  "checksum",
              "count",   "fold",        "kfold",        "patient",  "bbox", "xmin",  "xmax",
              "ymin",    "ymax",        "path",         "filename"});
}

bool heads_splits(std::string_view heading) {
  const std::vector<std::string> words = words_of(heading);
  return !words.empty() && (is_one_of(words.back(), {"split", "subset", "partition"}) ||
                            (words.front() == "is" && split_in(heading)));
}

}  // namespace convoy
