// Gathers interleaved blocks into records, and sends each to the network when that has room.
//
// Records are all of one length, so they end in the order in which they start, and a ring holds
// them. Each is announced when it ends, so a load of weights waits while many records do.
// In:   block sums; a credit for each record judged.
// Out:  a record's channel; its first mean; and twice, its means less that.
// Rate: a beat a clock each way. Cost: a RAM of SLOTS x 64 means.
// C:    CHANNELS; SLOTS, over CHANNELS + 2; IN_FLIGHT, the records that the streams after this
//       hold; shift(block), the logarithm of its length.
#ifndef PG_TES_QUEUE_HPP
#define PG_TES_QUEUE_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

template <class C> struct queue {
  static const int MOST_WAITING = C::SLOTS - C::CHANNELS - 2;  // two more may be closing
  static_assert(MOST_WAITING >= 1, "the ring needs a slot for each channel, and three more");
  typedef ap_uint<bits_for(C::SLOTS - 1)> slot_t;

  ram<mean_t, C::SLOTS * BLOCKS> ring;
  ram<slot_t, C::CHANNELS> open_slots;
  cycle<C::SLOTS> opened, closed, oldest;
  cycle<BLOCKS> block;
  ap_uint<bits_for(C::SLOTS)> waiting = 0;
  ap_uint<bits_for(C::IN_FLIGHT)> credit = C::IN_FLIGHT;
  mean_t first_mean = 0;
  bool closing = false, sending = false;
  bool any_waiting = false, room = true, has_credit = true;

  bool step(hls::stream<block_sum::beat_t>& sums, hls::stream<ap_uint<1> >& credits,
            hls::stream<channel_t>& channels, hls::stream<mean_t>& first_means,
            hls::stream<level_t>& levels, hls::stream<level_t>& held_levels) {
#pragma HLS INLINE
    const bool starts = !sending && any_waiting && (has_credit || !in_hardware);
    const bool sends = starts || sending, frees = sending && block.last();
    const bool takes = room && !sums.empty(), credited = !credits.empty(), closes = closing;

    if (sends) {
      const mean_t mean = ring.read(concat(oldest.index, block.index));
      if (starts) first_means.write(first_mean = mean);
      levels.write(mean - first_mean);
      held_levels.write(mean - first_mean);
      sending = !block.advance();
      if (frees) oldest.advance();
    }
    closing = takes && keep(block_sum{sums.read()}, channels);

    if (closes != frees) {
      any_waiting = closes || waiting != 1;
      room = closes ? waiting < MOST_WAITING - 1 : waiting <= MOST_WAITING;
      waiting += closes ? 1 : -1;
    }
    if (credited) credits.read();
    if (credited != starts) {
      has_credit = credited || credit != 1;
      credit += credited ? 1 : -1;
    }
    return takes || sends || credited || closes;
  }

  // Returns true for a record's last block. A lone channel's record may be cut short, and then the
  // next takes its slot.
  bool keep(block_sum beat, hls::stream<channel_t>& channels) {
#pragma HLS INLINE
    const bool ends = beat.block() == BLOCKS - 1;
    slot_t slot = closed.index;
    if (C::CHANNELS > 1) {
      const bool opens = beat.block() == 0;
      slot = opens ? opened.index : open_slots.read(beat.channel());
      if (opens) {
        open_slots.write(beat.channel(), opened.index);
        opened.advance();
      }
    }
    const ap_uint<4> shift = C::shift(beat.block());
    const mean_t mean = rounded<1>(shl<MEAN_FRACTION + 1>(beat.sum()) >> shift);
    ring.write(concat(slot, beat.block()), mean);
    if (ends) {
      channels.write(beat.channel());
      closed.advance();
    }
    return ends;
  }
};

}  // namespace tes
}  // namespace pg
#endif
