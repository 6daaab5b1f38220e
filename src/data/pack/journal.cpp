#include "data/pack/journal.h"

#include <xxhash.h>

#include "data/pack/flat_record.h"

namespace convoy {
namespace {

constexpr std::size_t kLargestJournalBlock = std::size_t{64} << 20;

struct BlockHead {
  std::uint64_t size = 0;
  std::uint64_t mask = 0;
  std::uint64_t checksum = 0;
};

void visit_prepared(auto& flat, auto& prepared) {
  flat.value(prepared.split);
  for (auto* text : {&prepared.label, &prepared.where, &prepared.fault, &prepared.group}) {
    flat.list(*text);
  }
  Spooled::visit(flat, prepared.sample);
  flat.value(prepared.values);
  flat.value(prepared.alpha);
  flat.value(prepared.rotated);
  flat.value(prepared.rescaled);
}

}  // namespace

Journal::Journal(const Path& folder, const Spool& spool, Audience* audience)
    : file_(File::append(folder / "journal")), spool_(spool), audience_(audience) {}

void Journal::replay(const std::function<void(Prepared&)>& use) {
  const std::uint64_t size = file_.size();
  std::uint64_t at = 0;
  std::vector<std::byte> block;
  for (BlockHead head; size - at >= sizeof head; at += sizeof head + head.size) {
    file_.read_at(at, std::as_writable_bytes(std::span(&head, 1)));
    if (head.size > std::min(size - at - sizeof head, 2 * kLargestJournalBlock)) {
      break;
    }
    block.resize(head.size);
    file_.read_at(at + sizeof head, block);
    if (XXH3_64bits_withSeed(block.data(), block.size(), head.mask) != head.checksum) {
      break;
    }
    if (audience_ != nullptr) {
      audience_->withhold(head.mask);
    }
    for (FlatReader reader(block); !reader.empty();) {
      Prepared prepared{};
      visit_prepared(reader, prepared);
      use(prepared);
    }
  }
  file_.truncate(at);
}

void Journal::add(const Prepared& prepared) {
  FlatWriter writer(pending_);
  visit_prepared(writer, prepared);
  if (since_commit_.seconds() >= patience_ || pending_.size() >= kLargestJournalBlock) {
    commit();
  }
}

void Journal::commit() {
  constexpr double kLongestPatience = 60;
  if (pending_.empty()) {
    return;
  }
  since_commit_.lap();
  spool_.sync();
  const mode_t mask = audience_ != nullptr ? audience_->mask() : 0;
  const BlockHead head{pending_.size(), mask,
                       XXH3_64bits_withSeed(pending_.data(), pending_.size(), mask)};
  file_.write(std::as_bytes(std::span(&head, 1)));
  file_.write(pending_);
  file_.sync();
  pending_.clear();
  patience_ = std::clamp(20 * since_commit_.lap(), 0.25, kLongestPatience);
}

}  // namespace convoy
