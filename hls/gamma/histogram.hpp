// The energy-duration matrix, in two banks: one counts while the other is read out and cleared.
//
// In:   a `segment` a beat; a credit for each bin that has left `matrix`.
// Out:  after a frame's last beat, every bin, durations innermost; and the frame's segments, with
//       those that were out of range, found their bin full, or looked like a lone pulse.
// Rate: a segment a clock, on any bins. Read-out takes a clock a bin and needs no further input.
//       It waits for credits, so a slow reader never stops the counting.
//       A frame that ends before the previous one is out holds up the input; nothing is lost.
//       After reset both banks are swept clear, a bin a clock, before the first segment is taken.
// Cost: two RAMs of C::energy_bins x C::duration_bins counts.
// C:    bin_t and its `most`; energy_bins, duration_bins; min_duration, max_duration and
//       duration_shift; noise_bins and single_samples, which bound a lone pulse; `credits`, the
//       bins that `matrix` has room for.
#ifndef PG_GAMMA_HISTOGRAM_HPP
#define PG_GAMMA_HISTOGRAM_HPP
#include "beats.hpp"

namespace pg {

template <class C> struct histogram {
  static const int bins = C::energy_bins * C::duration_bins;
  typedef typename C::bin_t bin_t;
  typedef ap_uint<bits_for(bins - 1)> address_t;
  typedef forwarding_ram<bin_t, bins> bank_t;
  typedef ap_int<bits_for(C::credits) + 1> credit_t;
  static_assert(C::credits >= 1, "the read-out needs a credit to start with");

  bank_t even, odd;
  bool filling_odd = false;
  bool cleared = false;  // since reset
  bool draining = true;
  bool ended = false;  // the bank being filled holds a whole frame
  bool holding = false;
  segment::beat_t held = 0;  // read in an earlier step, which keeps the loops short
  cycle<bins> sweep;
  credit_t spare = C::credits - 1;  // below zero when there is no room for another bin

  count_t segments = 0, out_of_range = 0, saturated = 0, isolated = 0;

  bool step(hls::stream<segment::beat_t>& in, hls::stream<ap_uint<1> >& credits,
            hls::stream<bin_t>& matrix, hls::stream<count_t>& segments_out,
            hls::stream<count_t>& out_of_range_out, hls::stream<count_t>& saturated_out,
            hls::stream<count_t>& isolated_out) {
#pragma HLS INLINE
    const bool swap = ended && !draining;
    const bool counts = holding && !(ended && draining);
    const bool take = cleared && !(holding && ended && draining) && !in.empty();
    const bool send = cleared && draining && (!in_hardware || !spare[credit_t::width - 1]);
    const bool wipe = send || !cleared;
    const bool freed = !credits.empty();
    if (!swap && !counts && !take && !wipe && !freed) return false;
    if (freed) credits.read();
    const credit_t less = spare - 1, more = spare + 1;
    if (send != freed) spare = send ? less : more;

    const segment found = segment::unpack(counts ? held : segment::beat_t(0));
    const bool ends = counts && segment::unpack(held).last;
    if (take) held = in.read();
    holding = take || (holding && !counts);
    const bool present = found.duration != 0;
    const bool hit = found.whole && found.duration >= C::min_duration &&
                     found.duration <= C::max_duration && found.energy >= 0 &&
                     found.energy < C::energy_bins;
    const address_t bin = found.energy * C::duration_bins +
                          ((found.duration - C::min_duration) >> C::duration_shift);

    filling_odd = filling_odd != swap;
    const bin_t in_even = visit(even, cleared && !filling_odd, hit, bin, wipe);
    const bin_t in_odd = visit(odd, cleared && filling_odd, hit, bin, wipe);
    if (send) matrix.write(filling_odd ? in_even : in_odd);

    segments += present;
    out_of_range += present && !hit;
    saturated += hit && is_full(filling_odd ? in_odd : in_even);
    isolated += hit && found.energy >= C::noise_bins && found.duration <= C::single_samples;
    if (ends) {
      segments_out.write(segments);
      out_of_range_out.write(out_of_range);
      saturated_out.write(saturated);
      isolated_out.write(isolated);
      segments = out_of_range = saturated = isolated = 0;
    }

    const bool swept = wipe && sweep.advance();
    cleared = cleared || swept;
    draining = swap || (draining && !swept);
    ended = ends || (ended && !swap);
    return true;
  }

  // Counts a hit if this bank is being filled, else wipes the swept bin. Returns the old count.
  bin_t visit(bank_t& bank, bool filling, bool hit, address_t bin, bool wipe) {
#pragma HLS INLINE
    const address_t address = filling ? bin : sweep.index;
    bin_t count = 0;
    if (filling ? hit : wipe) {
      count = bank.read(address);
      const bin_t raised = is_full(count) ? count : bin_t(count + 1);
      bank.write(address, filling ? raised : bin_t(0));
    }
    return count;
  }

  static bool is_full(bin_t count) {
#pragma HLS INLINE
    return count == C::most;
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
