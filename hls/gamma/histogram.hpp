// The energy-duration matrix, in two banks: one counts while the other is read out and cleared.
//
// A RAM takes one segment a clock. So if a beat can hold several, each slot has its own copy of the
// banks, and the read-out adds the copies up. It then makes one pass more, to find what a full bin
// has cost before the frame's counters leave.
//
// In:   `segments`; a credit for each bin that has left `matrix`.
// Out:  after a frame's last beat, every bin, durations innermost; and the frame's segments, with
//       those that were out of range, found their bin full, or looked like a lone pulse.
// Rate: a beat a clock, on any bins. Read-out takes a clock a bin and needs no further input.
//       It waits for credits, so a slow reader never stops the counting.
//       A frame that ends before the previous one is out holds up the input; nothing is lost.
//       After reset both banks are swept clear, a bin a clock, before the first segment is taken.
// Cost: for each copy, two RAMs of C::energy_bins x C::duration_bins counts.
// C:    lanes and slots, of the segmenter; `copies`, which is `slots` in hardware; bin_t and its
//       `most`; energy_bins, duration_bins; min_duration, max_duration and duration_shift;
//       noise_bins and single_samples, which bound a lone pulse; `credits`, the bins that `matrix`
//       has room for.
#ifndef PG_GAMMA_HISTOGRAM_HPP
#define PG_GAMMA_HISTOGRAM_HPP
#include "sample_beats.hpp"

namespace pg {

template <class C> struct histogram {
  static const int bins = C::energy_bins * C::duration_bins;
  static const bool copied = C::copies > 1;
  typedef segments<C::lanes, C::slots> segments_t;
  typedef typename C::bin_t bin_t;
  typedef ap_uint<bin_t::width + bits_for(C::copies) - 1 + copied> bins_t;
  typedef ap_uint<bits_for(bins - 1)> address_t;
  typedef forwarding_ram<bin_t, bins> bank_t;
  typedef ap_int<bits_for(C::credits) + 1> credit_t;
  static_assert(C::credits >= 1, "the read-out needs a credit to start with");
  static_assert(C::copies == C::slots || !in_hardware, "a RAM takes one segment a clock");

  struct counts {
    ap_uint<bits_for(C::slots)> listed, hits, saturated, isolated;
  };

  bank_t even[C::copies], odd[C::copies];
  bool filling_odd = false;
  bool cleared = false;  // since reset
  bool draining = true;
  bool surveying = false;  // the pass before the read-out, if there are copies
  bool ended = false;      // the bank being filled holds a whole frame
  bool holding = false;
  segments_t held = {};  // read in an earlier step, which keeps the loops short
  cycle<bins> sweep;
  credit_t spare = C::credits - 1;  // below zero when there is no room for another bin

  count_t all = 0, out_of_range = 0, saturated = 0, isolated = 0, hits = 0;

  bool step(hls::stream<typename segments_t::beat_t>& in, hls::stream<ap_uint<1> >& credits,
            hls::stream<bin_t>& matrix, hls::stream<count_t>& segments_out,
            hls::stream<count_t>& out_of_range_out, hls::stream<count_t>& saturated_out,
            hls::stream<count_t>& isolated_out) {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=even complete
#pragma HLS ARRAY_PARTITION variable=odd complete
    const bool swap = ended && !draining;
    const bool counting = holding && !(ended && draining);
    const bool take = cleared && !(holding && ended && draining) && !in.empty();
    const bool room = !in_hardware || !spare[credit_t::width - 1];
    const bool send = cleared && draining && !surveying && room;
    const bool wipe = send || !cleared, sweeps = wipe || surveying;
    const bool freed = !credits.empty();
    if (!swap && !counting && !take && !sweeps && !freed) return false;
    if (freed) credits.read();
    const credit_t less = spare - 1, more = spare + 1;
    if (send != freed) spare = send ? less : more;

    filling_odd = filling_odd != swap;
    counts found = {0, 0, 0, 0};
    bins_t swept_count = 0;
    for (int slot = 0; slot < C::slots; ++slot) {
      const segment one = segment::unpack(counting ? held.slots[slot] : ap_uint<31>(0));
      const bool own = slot < C::copies;
      if (!own && one.duration == 0) break;
      swept_count += add(one, slot % C::copies, own && sweeps, wipe, found);
    }
    const bin_t swept_bin = clamp<bin_t, 0, C::most>(swept_count);
    if (send) matrix.write(swept_bin);

    const typename segments_t::count_t unlisted =
        counting && C::lanes > 1 ? held.unlisted.to_int() : 0;
    const bool ends = counting && segment::unpack(held.slots[0]).last;
    if (take) held = receive<segments_t>(in);
    holding = take || (holding && !counting);
    const bool swept = sweeps && sweep.advance();

    accumulate(all, found.listed + unlisted);
    accumulate(out_of_range, found.listed + unlisted - found.hits);
    accumulate(isolated, found.isolated);
    if (copied) {
      saturated = swap ? hits : count_t(saturated - (surveying ? swept_bin : bin_t(0)));
      hits = (swap ? count_t(0) : hits) + found.hits;
    } else {
      accumulate(saturated, found.saturated);
    }
    if (copied ? surveying && swept : ends) saturated_out.write(saturated);
    if (ends) {
      segments_out.write(all);
      out_of_range_out.write(out_of_range);
      isolated_out.write(isolated);
      all = out_of_range = isolated = 0;
      if (!copied) saturated = 0;
    }

    cleared = cleared || swept;
    draining = swap || (draining && (!swept || surveying));
    surveying = copied && (swap || (surveying && !swept));
    ended = ends || (ended && !swap);
    return true;
  }

  // Counts a segment in one bank of a copy, and returns the other's count of the swept bin.
  bin_t add(segment one, int copy, bool sweeps, bool wipe, counts& found) {
#pragma HLS INLINE
    const bool hit = one.whole & (one.duration >= C::min_duration) &
                     (one.duration <= C::max_duration) & (one.energy >= 0) &
                     (one.energy < C::energy_bins);
    const address_t bin =
        one.energy * C::duration_bins + ((one.duration - C::min_duration) >> C::duration_shift);
    const bin_t in_even = visit(even[copy], cleared && !filling_odd, hit, bin, sweeps, wipe);
    const bin_t in_odd = visit(odd[copy], cleared && filling_odd, hit, bin, sweeps, wipe);
    accumulate(found.listed, one.duration != 0);
    accumulate(found.hits, hit);
    accumulate(found.saturated, hit & is_full(filling_odd ? in_odd : in_even));
    accumulate(found.isolated,
               hit & (one.energy >= C::noise_bins) & (one.duration <= C::single_samples));
    return filling_odd ? in_even : in_odd;
  }

  // Counts a hit if this bank is being filled, else visits the swept bin. Returns the old count.
  bin_t visit(bank_t& bank, bool filling, bool hit, address_t bin, bool sweeps, bool wipe) {
#pragma HLS INLINE
    const address_t address = filling ? bin : sweep.index;
    bin_t count = 0;
    // A CPU is quicker to add nothing to a bin than to guess whether there is a hit.
    if (filling ? hit || !in_hardware : sweeps) {
      count = bank.read(address);
      const bin_t raised = choose(is_full(count) | !(hit || in_hardware), count, bin_t(count + 1));
      if (filling || wipe) bank.write(address, filling ? raised : bin_t(0));
    }
    return count;
  }

  static bool is_full(bin_t count) {
#pragma HLS INLINE
    return count == C::most;
  }
};

// Counts a frame's segments, in a core that has no use for their matrix. A beat a clock.
struct segment_counter {
  count_t all = 0;

  bool step(hls::stream<segment::beat_t>& in, hls::stream<count_t>& out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    const segment one = segment::unpack(in.read());
    const count_t sum = all + (one.duration != 0);
    if (one.last) out.write(sum);
    all = one.last ? count_t(0) : sum;
    return true;
  }
};

// Passes each bin on, and returns a credit for it. A beat a clock.
template <class T> struct bin_relay {
  bool step(hls::stream<T>& in, hls::stream<T>& out, hls::stream<ap_uint<1> >& credits) {
#pragma HLS INLINE
    if (in.empty()) return false;
    out.write(in.read());
    credits.write(1);
    return true;
  }
};

}  // namespace pg
#endif
