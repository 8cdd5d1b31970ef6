// Cuts one channel's delayed codes into records that may overlap. This is a part of `trigger`.
//
// A code lies after one pulse and before the next, so two sums serve any rate: one for the next
// record's blocks before the pulse, and one for the open record's from the pulse on. Where the first
// ends, it hands over to the second, and the open record closes early.
// C: SAMPLES; HISTORY, the codes' delay; what `block_pair` needs; for the emulator, block_end(block).
#ifndef PG_TES_CUTTER_HPP
#define PG_TES_CUTTER_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

// Frames since an event, up to 65,535. All zeros stands for long ago.
struct age {
  typedef ap_uint<17> state_t;
  static const int JUST_NOW = 1 << 16;
  state_t bits;
  gap_t frames() const { return bits[16] ? gap_t(bits) : gap_t(0xffff); }
  state_t older() const { return bits + ap_uint<1>(bits[16]); }
};

// The pulses that have triggered and have not yet come out of the delay, the earliest first.
template <class C> struct pending_pulses {
  static const int MOST = 8;
  typedef ap_uint<bits_for(2 * C::HISTORY) + 1> time_t;
  typedef ap_int<time_t::width> wait_t;
  typedef ap_uint<time_t::width + 1> entry_t;  // the frame of its hand-over, and whether it is noise
  typedef ap_uint<MOST * entry_t::width + MOST + 1> state_t;
  ap_uint<MOST * entry_t::width> entries;
  ap_uint<MOST> used;
  bool hands_over;  // in this frame; it was worked out in the last

  explicit pending_pulses(state_t bits) : entries(bits >> (MOST + 1)), used(bits >> 1), hands_over(bits[0]) {
#pragma HLS INLINE
  }
  state_t pack() const { return concat(entries, concat(used, ap_uint<1>(hands_over))); }
  bool any() const { return used[0]; }
  bool full() const { return used[MOST - 1]; }
  bool automatic() const { return entries[0]; }
  wait_t wait(time_t now) const { return time_t(entries >> 1) - now; }

  void advance(time_t now, bool adds, time_t handover, bool is_automatic) {
#pragma HLS INLINE
    const bool leaves = hands_over;
    hands_over = any() & !leaves & (wait(apart(time_t(now + 2))) < 0);
    if (leaves) {
      entries >>= entry_t::width;
      used >>= 1;
    }
    if (!adds && !in_hardware) return;
    // Every free place takes the new one, and only the first of them counts.
    decltype(entries) filled = 0;
    for (int place = MOST - 1; place >= 0; --place) {
#pragma HLS UNROLL
      const entry_t own = entries >> (place * entry_t::width);
      filled = concat(filled, used[place] ? own : concat(handover, ap_uint<1>(is_automatic)));
    }
    entries = filled;
    if (adds) used = concat(used, ap_uint<1>(1));
  }
};

// What grows with every code. Each member has a RAM and a feedback loop of its own.
struct tally {
  typedef ap_uint<32> span_t;
  sum_t pre, post;
  age opened, last_pulse;  // a record of noise is no pulse
  extremes codes;

  tally(sum_t pre, sum_t post, age opened, age last_pulse, span_t span)
      : pre(pre), post(post), opened(opened), last_pulse(last_pulse) {
#pragma HLS INLINE
    codes.least = span >> 16;
    codes.greatest = span;
  }
  span_t span() const { return concat(codes.least, codes.greatest); }

  void take(code_t code, bool negative) {
#pragma HLS INLINE
    const code_t positive = code ^ code_t(negative ? 0xffff : 0);
    pre += positive;
    post += positive;
    codes.include(code, opened.bits == age::JUST_NOW);
    opened.bits = opened.older();
    last_pulse.bits = last_pulse.older();
  }
};

// What ends with the code that a tally has just taken.
template <class C> struct cut {
  typedef typename pending_pulses<C>::time_t time_t;
  static const int AFTER_SPLIT = C::SAMPLES - C::SPLIT_AT;
  bool hands_over, ends_pre, ends_post, closes, in_pre;
  ap_uint<6> pre_block, post_block;
  length_t position;  // in the open record

  cut(const tally& so_far, const pending_pulses<C>& next, time_t now) : hands_over(next.hands_over) {
#pragma HLS INLINE
    const typename pending_pulses<C>::wait_t wait = next.wait(now);
    in_pre = next.any() && wait < C::SPLIT_AT && wait > 0;
    const ap_uint<7> before = C::place(in_pre ? length_t(C::SPLIT_AT - 1 - wait) : length_t(0));
    ends_pre = hands_over || (in_pre && before[0]);
    pre_block = hands_over ? ap_uint<6>(C::SPLIT - 1) : ap_uint<6>(before >> 1);

    const bool open = so_far.opened.frames() <= AFTER_SPLIT;
    position = open ? length_t(so_far.opened.frames() + (C::SPLIT_AT - 1)) : length_t(0);
    const ap_uint<7> after = C::place(position);
    closes = open && (hands_over || whole());
    ends_post = closes || (open && after[0]);
    post_block = closes ? ap_uint<6>(BLOCKS - 1) : ap_uint<6>(after >> 1);
  }
  bool whole() const { return position == C::SAMPLES - 1; }
  // The samples of the open record that its sent blocks are sure to hold.
  length_t seen() const { return whole() ? length_t(C::SAMPLES) : position; }

  block_pair::beat_t blocks(channel_t channel, const tally& so_far) const {
#pragma HLS INLINE
    return block_pair::of<C>(channel, ends_pre, pre_block, so_far.pre, ends_post, post_block, so_far.post);
  }
  void restart(tally& so_far, bool automatic) const {
#pragma HLS INLINE
    if (ends_pre || !in_pre) so_far.pre = 0;
    if (ends_post || hands_over) so_far.post = 0;
    if (hands_over) so_far.opened.bits = age::JUST_NOW;
    if (hands_over && !automatic) so_far.last_pulse.bits = age::JUST_NOW;
  }
  // The free frames before the record that takes over. One of noise may have cut its pre-trigger.
  static gap_t gap(const tally& so_far) {
#pragma HLS INLINE
    return so_far.opened.frames() < C::SPLIT_AT ? so_far.opened.frames() : so_far.last_pulse.frames();
  }

#ifdef PG_NATIVE
  // In how many frames something ends next, unless a pulse triggers first.
  static int next_in(const tally& so_far, const pending_pulses<C>& next, time_t now) {
    const auto to_end = [](int position) { return int(C::block_end(C::place(position) >> 1)) - position; };
    const int taken = so_far.opened.frames(), wait = next.wait(now);
    const int post = taken < AFTER_SPLIT ? to_end(C::SPLIT_AT + taken) : 1 << 30;
    if (!next.any()) return post;
    const int pre = wait > C::SPLIT_AT ? wait - C::SPLIT_AT : wait > 1 ? to_end(C::SPLIT_AT - wait) : 1;
    return smaller(post, smaller(pre, larger(wait - 1, 1)));
  }
#endif
};

}  // namespace tes
}  // namespace pg
#endif
