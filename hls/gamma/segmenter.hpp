// Finds the runs of samples above a threshold, and measures each one's energy and duration.
//
// A segment goes on for `hold` samples after the signal was last above the threshold. With the
// shaper's a, its threshold and the hold all zero, it runs from one zero crossing to the next.
//
// Every other sample can end a segment, but few of those can be long enough for the matrix. So with
// several lanes only those of C::shortest samples or more are measured, and the rest are counted.
//
// In:   `corrected` levels for every beat, and a `shaping` for every frame.
// Out:  `segments` for a beat in which any end, and for a frame's last, which cuts an open one;
//       at a frame's end its idle samples, and its sum of y above the threshold.
// Rate: a beat a clock.
// Cost: the shaper's multipliers, and two a slot; no RAM.
// C:    lanes; cancel_twice; shortest, which is below `lanes`; slots, the most segments of that
//       length that end in a beat; `longest`, beyond which a segment's measures are of no interest.
#ifndef PG_GAMMA_SEGMENTER_HPP
#define PG_GAMMA_SEGMENTER_HPP
#include "flag_history.hpp"
#include "shaper.hpp"

namespace pg {

template <class C> struct segmenter {
  static const int N = C::lanes;
  static_assert(C::shortest < N && C::slots * (C::shortest + 1) >= N, "each needs a slot");
  typedef shaper<C::cancel_twice, N> shaper_t;
  typedef segments<N, C::slots> segments_t;
  static const int overlong_bit = bits_for(larger(C::longest, 2 * N - 1));
  typedef ap_int<shaper_t::summed_t::width + overlong_bit + (N > 1)> sum_t;
  typedef ap_int<shaper_t::summed_t::width + bits_for(N) - 1> partial_t;
  typedef ap_uint<overlong_bit + 1> duration_t;

  bool first = true;
  shaping given = {0, 0, 0, 0};
  shaper_t filters;
  ap_uint<8> holding = 0;  // samples still to hold, from lane 0
  flag_delay<N> was_inside, was_spoilt;
  flag_latch<N> spoiling;
  lately<C::shortest, N> lately_outside;
  // Of the segment that is open. They stop growing once it is overlong, and so never wrap.
  sum_t open_sum = 0;
  duration_t open_duration = 0;
  count_t idle = 0;

  bool step(hls::stream<typename corrected<N>::beat_t>& in,
            hls::stream<shaping::beat_t>& settings_in,
            hls::stream<typename segments_t::beat_t>& out, hls::stream<count_t>& idle_out,
            hls::stream<counter_t>& total_energy_out) {
#pragma HLS INLINE
    if (in.empty() || (first && settings_in.empty())) return false;
    if (first) given = shaping::unpack(settings_in.read());
    const corrected<N> beat = receive<corrected<N> >(in);
    const typename shaper_t::shaped signal = filters.filter(beat, given);
    const bool last = beat.x.last;

    const flags<N> present = ~beat.x.absent, inside = held(signal.above) & present;
    const flags<N> outside = ~inside, closes = was_inside.filter(inside) & outside & present;
    const flags<N> cut = inside & ~(present >> 1) & everywhere<N>(last), ends = closes | cut;
    // A segment that is open from the frame's start is not whole either.
    const flags<N> spoils = inside & (beat.x.clipped | ap_uint<1>(first));
    const flags<N> whole = closes & ~was_spoilt.filter(spoiling.filter(spoils, inside));
    const flags<N> long_enough = closes & ~lately_outside.filter(outside);
    flags<N> listed = N == 1 ? ends : long_enough;
    const lanes<partial_t, N> sums =
        partial_sums<partial_t>(without<typename shaper_t::summed_t, N>(outside, signal.summed));

    segments_t found = {};
    found.unlisted = count<N>(ends & ~listed);
    for (int slot = 0; slot < C::slots && !skips<N>(listed == 0); ++slot) {
      const flags<N> end = oldest<N>(listed);
      const lane_t<N> lane = lane_of<N>(end);
      const flags<N> gaps = N == 1 ? flags<N>(0) : flags<N>(outside & (end - 1));
      const sum_t total = sum_since(gaps, sums, sums.select(lane));
      const duration_t duration = duration_since(gaps, lane + (N == 1 && inside));
      const ap_int<16> energy = saturate<ap_int<16> >(rounded<24>(total * given.gain));
      const segment one = {energy, duration, (whole & end) != 0, false};
      found.slots[slot] = N == 1 || end != 0 ? one.pack() : segment::beat_t(0);
      listed ^= end;
    }
    found.slots[0] |= ap_uint<31>(segment{0, 0, false, last}.pack());
    if (ends != 0 || last) send(out, found);

    open_sum = sum_since(outside, sums, sums[N - 1]);
    open_duration = duration_since(outside, N);
    accumulate(idle, count<N>(outside & present));
    first = last;
    if (last) {
      idle_out.write(idle);
      total_energy_out.write(filters.total_energy);
      filters = shaper_t();
      was_inside = flag_delay<N>();
      open_sum = 0;
      open_duration = 0;
      idle = 0;
      holding = 0;
    }
    return true;
  }

  // True where `above` is, and for the hold after.
  flags<N> held(flags<N> above) {
#pragma HLS INLINE
    const int hold = given.hold;
    flags<N> inside = above;
    for (int span = 1; span < N; span *= 2)
      inside |= inside << smaller(span, larger(0, hold + 1 - span));
    inside |= first_lanes<N>(holding);
    const ap_uint<8> renewed = larger(0, hold - (N - 1 - lane_of<N>(above).to_int()));
    const ap_uint<8> left = holding > N ? ap_uint<8>(holding - N) : ap_uint<8>(0);
    holding = choose(above != 0, renewed, left);
    return inside;
  }

  // A segment starts after the last of the `gaps` before its end, or else in an earlier beat.
  sum_t sum_since(flags<N> gaps, const lanes<partial_t, N>& sums, partial_t reached) const {
#pragma HLS INLINE
    const sum_t fresh = reached - sums.select(lane_of<N>(gaps));
    const sum_t grown = known<sum_t>(open_sum + apart(reached));
    return choose(gaps != 0, fresh, choose(open_duration[overlong_bit], open_sum, grown));
  }
  duration_t duration_since(flags<N> gaps, int stop) const {
#pragma HLS INLINE
    const duration_t fresh = known<duration_t>(stop - 1 - lane_of<N>(gaps));
    const duration_t grown = known<duration_t>(open_duration + stop);
    return choose(gaps != 0, fresh, choose(open_duration[overlong_bit], open_duration, grown));
  }
};

}  // namespace pg
#endif
