// Gathers interleaved blocks into records, and sends each on when the network has room.
//
// A channel holds three slots: for the blocks before the next pulse, for those before the open
// record's, and for the rest of the open record. When that closes, it trades two for spare ones.
// Blocks that a record lacks hold whatever was there. After a reset the RAMs are cleared first.
// In:   pairs of blocks; a credit for each record judged.
// Out:  a record's channel, when it closes; and its 64 means.
// Rate: a beat a clock each way. Cost: a RAM for each of those two kinds of slots.
// C:    CHANNELS; SPLIT; SPARES, the records that can wait, at least 8; IN_FLIGHT, the records that
//       the streams after this hold.
#ifndef PG_TES_QUEUE_HPP
#define PG_TES_QUEUE_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

template <class C> struct queue {
  static const int MOST_WAITING = C::SPARES - 2;  // two more may be closing
  static const int PRE_SLOTS = 2 * C::CHANNELS + C::SPARES, POST_SLOTS = C::CHANNELS + C::SPARES;
  static const int PRE_CELLS = PRE_SLOTS * C::SPLIT, POST_CELLS = POST_SLOTS * (BLOCKS - C::SPLIT);
  static_assert(C::SPARES >= 8, "a spare is not used again while its write is in flight");
  typedef ap_uint<bits_for(PRE_SLOTS - 1)> slot_t;
  typedef ap_uint<2 * slot_t::width> pair_t;  // a record's slots, for before and after the split
  typedef ap_uint<3 * slot_t::width> held_t;

  ram<mean_t, PRE_CELLS> pre_means;
  ram<mean_t, POST_CELLS> post_means;
  forwarding_ram<held_t, C::CHANNELS> held;
  ram<pair_t, C::SPARES, 7> spares;
  ram<pair_t, C::SPARES> closed_slots;  // the same, for a second reader
  cycle<larger(PRE_CELLS, POST_CELLS)> cleared;
  cycle<C::SPARES> closed, oldest;
  cycle<BLOCKS> block;
  ap_uint<bits_for(C::SPARES)> waiting = 0;
  ap_uint<bits_for(C::IN_FLIGHT)> credit = C::IN_FLIGHT;
  bool clearing = true, closing = false, sending = false;
  bool any_waiting = false, room = true, has_credit = true;

  bool step(hls::stream<block_pair::beat_t>& blocks, hls::stream<ap_uint<1> >& credits,
            hls::stream<channel_t>& channels, hls::stream<mean_t>& means) {
#pragma HLS INLINE
    const bool starts = !sending && any_waiting && (has_credit || !in_hardware);
    const bool sends = starts || sending, frees = sending && block.last(), clears = clearing;
    const bool takes = !clears && room && !blocks.empty(), credited = !credits.empty(), closes = closing;

    if (sends) {
      means.write(mean_of(closed_slots.read(oldest.index), block.index));
      sending = !block.advance();
      if (frees) oldest.advance();
    }
    block_pair beat = {0};
    closing = false;
    if (takes) {
      beat.bits = blocks.read();
      closing = apart(ap_uint<1>(beat.closes()));
    }
    if (takes || clears) keep(beat, clears, channels);
    if (clears) clearing = !cleared.advance();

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
    return takes || sends || credited || closes || clears;
  }

  static unsigned pre_cell(slot_t slot, ap_uint<6> at) { return slot * ap_uint<6>(C::SPLIT) + at; }
  static unsigned post_cell(slot_t slot, ap_uint<6> at) {
    return slot * ap_uint<6>(BLOCKS - C::SPLIT) + ap_uint<6>(at - C::SPLIT);
  }
  mean_t mean_of(pair_t slots, ap_uint<6> at) const {
#pragma HLS INLINE
    if (at < C::SPLIT) return pre_means.read(pre_cell(slots >> slot_t::width, at));
    return post_means.read(post_cell(slots, at));
  }

  // A lone channel's record may be cut short, and then the next takes its slots.
  void keep(block_pair beat, bool clears, hls::stream<channel_t>& channels) {
#pragma HLS INLINE
    const unsigned cell = cleared.index;
    const slot_t own = cell;
    const held_t slots = clears ? held_t(0) : held.read(beat.channel());
    slot_t next = slots >> pair_t::width, pre = slots >> slot_t::width, post = slots;
    if (clears ? cell < PRE_CELLS : beat.has_pre())
      pre_means.write(clears ? cell : pre_cell(next, beat.pre_block()), beat.pre_mean());
    if (clears ? cell < POST_CELLS : beat.has_post())
      post_means.write(clears ? cell : post_cell(post, beat.post_block()), beat.post_mean());

    const pair_t left = clears ? concat(own, own) : concat(pre, post);
    if (beat.closes()) {
      const pair_t spare = spares.read(closed.index);
      pre = spare >> slot_t::width;
      post = spare;
      closed_slots.write(closed.index, left);
      channels.write(beat.channel());
    }
    if (clears ? cell < C::SPARES : beat.closes()) spares.write(clears ? cell : unsigned(closed.index), left);
    if (beat.closes()) closed.advance();

    const bool hands_over = beat.pre_block() == C::SPLIT - 1;
    const held_t now = concat(hands_over ? concat(pre, next) : concat(next, pre), post);
    const slot_t first = own + C::SPARES;
    const held_t fresh = concat(concat(slot_t(first + C::CHANNELS), first), first);
    if (!clears || cell < C::CHANNELS) held.write(clears ? cell : unsigned(beat.channel()), clears ? fresh : now);
  }

#ifdef PG_NATIVE
  // The emulator takes and sends in loops of its own.
  long long burst(long long most, hls::stream<block_pair::beat_t>& blocks, hls::stream<ap_uint<1> >&,
                  hls::stream<channel_t>& channels, hls::stream<mean_t>& means) {
    if (clearing || closing || sending || any_waiting) return 0;
    long long steps = 0;
    for (channels.many = true; blocks.next != blocks.end && steps + BLOCKS < most; ++steps) {
      const block_pair beat = {*blocks.next++};
      keep(beat, false, channels);
      if (!beat.closes()) continue;
      const pair_t slots = closed_slots.read(oldest.index);
      oldest.advance();
      for (int at = 0; at < BLOCKS; ++at) *means.next++ = mean_of(slots, at);
      steps += BLOCKS;
    }
    channels.many = false;
    return steps;
  }
#endif
};

}  // namespace tes
}  // namespace pg
#endif
