// The sampling rules, stated a second time. Runs can be repeated only while these stay as they are.
#include <bit>
#include <utility>

#include "compiler/backend/reference/reference_ops.h"

namespace convoy::reference {
namespace {

using Word = std::uint64_t;

// SplitMix64's state after `counter + 1` steps from `seed`, put through its output function.
Word split_mix(Word seed, Word counter) {
  Word state = seed + (counter + 1) * 0x9e3779b97f4a7c15;
  state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9;
  state = (state ^ state >> 27) * 0x94d049bb133111eb;
  return state ^ state >> 31;
}

Word key_for(const Cursor& cursor, Word purpose) {
  return split_mix(split_mix(split_mix(0, cursor.seed), purpose), cursor.epoch);
}

// Eight Feistel rounds on two halves, repeated until the result is a sample.
Word shuffled(Word place, const Cursor& cursor) {
  const Word count = cursor.samples;
  const Word key = key_for(cursor, 1);
  const Word base = Word{1} << std::max<Word>((std::bit_width(count - 1) + 1) / 2, 4);
  Word high = place / base;
  Word low = place % base;
  for (Word round = 0; round < 8; ++round) {
    high = std::exchange(low, (high ^ split_mix(key, 8 * low + round)) % base);
  }
  const Word result = high * base + low;
  return result < count ? result : shuffled(result, cursor);
}

Pick augmented(Word sample, const Cursor& cursor) {
  const auto draw = [&](Word number, int choices) {
    const Word upper_half = split_mix(key_for(cursor, 2), 64 * sample + number) >> 32;
    return static_cast<int>(static_cast<double>(upper_half) / 0x1p32 * choices);
  };
  constexpr int kShifts = 2 * kCropPadding + 1;
  const auto flip = [&](Word number) {
    return draw(number, kAlways) + cursor.flips >= kAlways ? 1 : 0;
  };
  return cursor.shifts == 0
             ? Pick{.flip = flip(0)}
             : Pick{0, draw(0, kShifts) - kCropPadding, draw(1, kShifts) - kCropPadding, flip(2)};
}

}  // namespace

void run(const Sample& op, const Memory& memory) {
  const Cursor cursor = memory.record<Cursor>(op.cursor);
  for (int position = 0; position < op.labels.shape.n; ++position) {
    Pick pick;
    std::int32_t label = kNoLabel;
    std::int64_t place = cursor.place + position;
    if (cursor.wraps != 0) {
      place %= cursor.samples;
    }
    if (place < cursor.samples) {
      const Word sample = cursor.shuffle != 0 ? shuffled(place, cursor) : place;
      pick = augmented(sample, cursor);
      pick.row = static_cast<std::int32_t>(cursor.first_row + sample);
      label = memory.record<std::int32_t>(op.all_labels, pick.row);
    }
    memory.record<Pick>(op.picks, position) = pick;
    memory.record<std::int32_t>(op.labels, position) = label;
  }
}

// Each element of the epoch's activations has 16 bits of one long sequence. A whole sample has
// the lowest 16 of a word.
void run(const DrawMask& op, const Memory& memory) {
  Cursor cursor = memory.record<Cursor>(op.cursor);
  cursor.epoch = cursor.epoch * 65536 + op.layer;
  const Word key = key_for(cursor, 4);
  const Word each = 8 * op.mask.elements() / op.mask.shape.n;
  const Word first = (cursor.place + op.first_position) * each;
  Values mask(op.mask.elements());
  for (Word i = 0; i < 8 * mask.size(); ++i) {
    const auto draw = static_cast<std::uint16_t>(
        op.whole_samples ? split_mix(key, (first + i) / each)
                         : split_mix(key, (first + i) / 4) >> 16 * (i % 4));
    mask[i / 8] += draw / 65536.0 >= op.probability ? 1 << (i % 8) : 0;
  }
  memory.write(op.mask, mask);
}

}  // namespace convoy::reference
